"""What is a stage given, and how does it run?"""
