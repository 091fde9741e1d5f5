"""Example tables and synthetic sources."""

from artgrove.datasets.examples import load_credit, load_letter
from artgrove.datasets.patterns import Pattern, PatternSource, pattern_task

__all__ = ["Pattern", "PatternSource", "load_credit", "load_letter", "pattern_task"]
