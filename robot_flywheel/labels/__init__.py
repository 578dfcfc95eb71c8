"""What did annotators say, and how far can it be trusted?"""
