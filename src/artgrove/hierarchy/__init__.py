"""Hierarchies of networks."""
