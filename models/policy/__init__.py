"""The built-in policy: its network, training and export."""
