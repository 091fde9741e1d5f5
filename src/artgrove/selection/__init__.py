"""Stepwise feature selection."""
