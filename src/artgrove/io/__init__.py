"""Table files as people save them, read in batches, and written back with answers."""
