"""PASS, the classifier system of Muruzábal and Muñoz (1994)."""
