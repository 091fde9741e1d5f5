"""Compiled code that several layers share."""
