"""How is a MuJoCo cell written and run?"""
