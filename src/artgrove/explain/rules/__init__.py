"""A short ordered list of rules that sums up a model."""
