"""Has production changed?"""
