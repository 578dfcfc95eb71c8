"""A force-controlled gripper carries cans and boxes over a rail."""
