"""One kind of simulator a file. `simulation.cell: KIND:SOURCE` chooses KIND.py."""
