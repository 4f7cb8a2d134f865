"""Fitting the three small networks by which things are found in scenes."""
