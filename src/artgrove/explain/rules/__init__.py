"""A short ordered list of rules, drawn from a classifier's boxes."""
