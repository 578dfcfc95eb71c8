"""What does a cycle ask people to label and correct?"""
