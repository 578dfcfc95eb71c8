"""What can the owner do to a project?"""
