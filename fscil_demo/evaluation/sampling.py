"""Which photos and classes a session gets. The benchmark and the page's experiments draw alike."""

import random
from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


def shuffled(items: Sequence[Item], seed: str) -> list[Item]:
    """Return the items in an order that depends on the seed alone."""
    return random.Random(seed).sample(items, len(items))


def draw_shots(photos: Sequence[Item], name: str, seed: int) -> list[Item]:
    """Return a class's photos, shots first. A seed's first shots are the same however many are taken."""
    return shuffled(photos, f"{seed} {name}")


def in_sessions(classes: Sequence[Item], ways: int) -> list[Sequence[Item]]:
    """Return the classes in order, ``ways`` to a session."""
    return [classes[start : start + ways] for start in range(0, len(classes), ways)]
