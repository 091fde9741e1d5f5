"""Distributions of a numeric target, and calibrated intervals from them."""
