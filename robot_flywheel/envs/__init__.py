"""How is a Gymnasium environment run?"""
