"""A simulated site. It meets the flywheel at the six doors and nowhere else."""
