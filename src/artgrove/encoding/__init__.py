"""Frames to a matrix, and that matrix to scaled features."""
