"""What does a cycle's report say?"""
