"""What is an episode, and how is one read and written?"""
