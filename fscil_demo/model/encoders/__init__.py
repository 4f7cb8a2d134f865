"""The frozen image and text encoders, and where they run."""
