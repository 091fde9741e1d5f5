"""Single adaptive resonance networks."""
