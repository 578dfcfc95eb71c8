"""How likely is an episode to succeed from each of its frames, and how soon?"""
