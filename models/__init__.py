"""How is a policy trained? `trainer.py` is the seam, and `trainers/` has one kind a file."""
