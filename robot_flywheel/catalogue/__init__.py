"""What data does a project hold, and where did it come from?"""
