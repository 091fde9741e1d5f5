"""How strange a row is."""
