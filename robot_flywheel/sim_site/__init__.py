"""What would a real site deliver? Simulated robots, annotators and operators."""
