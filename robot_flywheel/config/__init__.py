"""What can be set in flywheel.yaml?"""
