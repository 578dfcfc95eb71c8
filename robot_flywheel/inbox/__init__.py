"""What has been delivered, and what does it add to the project?"""
