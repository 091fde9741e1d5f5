"""The one tree engine: `Forest` owns the arrays, and `TreeGrower` builds them."""
