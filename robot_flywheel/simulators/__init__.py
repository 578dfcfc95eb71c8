"""What can a simulator do for the loop? One kind of simulator a file, in `kinds/`."""
