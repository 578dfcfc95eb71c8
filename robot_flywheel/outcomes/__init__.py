"""Did an episode succeed, and how often do they?"""
