"""How is an operator guided through a plan of trials?"""
