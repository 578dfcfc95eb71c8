"""How do the stages run, with Prefect or without it?"""
