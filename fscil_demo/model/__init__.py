"""Tensors only: encoders, prompts, the text graph, each method, and the base-model file."""
