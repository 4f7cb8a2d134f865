"""A base model with taught classes, in memory: its answers, explanations and advice."""
