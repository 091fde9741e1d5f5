"""The compiled code of PASS."""
