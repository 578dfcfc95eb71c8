"""Which episodes does a cycle work on?"""
