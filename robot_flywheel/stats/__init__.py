"""How sure is a rate, or a difference between two?"""
