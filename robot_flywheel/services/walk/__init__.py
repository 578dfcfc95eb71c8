"""`flywheel trial`: walking an operator through a plan. Nothing here shows them a version."""
