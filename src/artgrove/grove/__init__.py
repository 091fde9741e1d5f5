"""Many trees that vote: their stacking weights, and how they go on learning."""
