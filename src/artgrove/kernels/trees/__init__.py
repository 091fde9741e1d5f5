"""Hierarchies of small networks, built, read and extended over flat arrays."""
