"""The map of prototypes."""
