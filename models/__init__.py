"""Networks, training and export."""
