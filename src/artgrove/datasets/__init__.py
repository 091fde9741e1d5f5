"""Example tables and synthetic sources."""

from artgrove.datasets.examples import load_letter

__all__ = ["load_letter"]
