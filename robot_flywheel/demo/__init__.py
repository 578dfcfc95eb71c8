"""How does the loop run against a simulated site?"""
