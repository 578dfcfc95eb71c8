"""How far may production be perturbed, and when must that stop?"""
