"""Files to frames, frames to a matrix, and that matrix to scaled features."""
