"""Data sets, their features and their statistics."""
