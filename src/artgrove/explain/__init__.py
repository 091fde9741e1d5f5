"""Rule lists and per-row reasons, in the user's columns and units."""
