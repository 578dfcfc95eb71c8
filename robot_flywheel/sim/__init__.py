"""The cell protocol, randomisation and batched rollouts."""
