"""LRT, as published."""
