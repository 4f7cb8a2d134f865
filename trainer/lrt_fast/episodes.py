"""Episodes: few photos, some bad names, some classes with no photos, and strangers."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from fscil_demo.model.lrt_fast.method import LrtFast
from fscil_demo.model.method import TaughtClass
from trainer.data.statistics import stack_classes

# Shots, dealt to the classes in turn, and the kind of names.
RECIPES = (
    ((5,), "real"),
    ((1,), "real"),
    ((1,), "numbered"),
    ((0, 5), "real"),
    ((5,), "numbered"),
    ((1, 3, 12), "real"),
    ((1,), "scrambled"),
    ((5,), "real"),
    ((0,), "real"),
    ((3,), "scrambled"),
    ((1,), "real"),
    ((1, 3, 12), "numbered"),
    ((3, 40), "real"),
    ((5, 0), "real"),
)
_MAX_WAYS = 10
_MAX_QUERIES = 30
_DESCRIBED = 0.5  # share of the sessions with real or scrambled names whose classes come with descriptions


@dataclass(frozen=True)
class Pool:
    """Classes that a method's base model has never seen."""

    method: LrtFast
    classes: Mapping[str, Tensor]
    descriptions: Mapping[str, str]
    favour_new: bool  # whether photos of a taught class are asked about more often than those of a base class
    strangers: Tensor | None  # photos from other domains; without them, the pool's untaught classes serve


@dataclass(frozen=True)
class Episode:
    """Classes as the method learned them, and the questions to put to it."""

    pool: Pool
    taught: list[TaughtClass]
    queries: Tensor  # (photos, dim) of the taught classes
    answers: Tensor  # (photos,), counted from the first taught class
    strangers: Tensor


def draw_episodes(pool: Pool, number: int, rng: random.Random) -> Iterator[Episode]:
    """Teach ``number`` sessions from the pool, prompt tuning included."""
    most_ways = min(_MAX_WAYS, len(pool.classes) if pool.strangers is not None else max(1, len(pool.classes) * 2 // 3))
    for index in range(number):
        shots, naming = RECIPES[index % len(RECIPES)]
        chosen = rng.sample(list(pool.classes), rng.choice([min(3, most_ways), most_ways, most_ways]))
        described = naming != "numbered" and rng.random() < _DESCRIBED
        names = {
            "real": chosen,
            "numbered": [f"class {place}" for place in range(1, len(chosen) + 1)],
            "scrambled": [_scrambled(name, rng) for name in chosen],
        }[naming]
        supports, queries = [], []
        for place, (real_name, name) in enumerate(zip(chosen, names, strict=True)):
            features = pool.classes[real_name]
            features = features[rng.sample(range(len(features)), len(features))]
            photos = min(shots[place % len(shots)], len(features) * 2 // 3)
            description = pool.descriptions.get(real_name, "") if described else ""
            supports.append(TaughtClass(name, description, features[:photos], (1,) * photos))
            queries.append(features[photos:][:_MAX_QUERIES])
        strangers = pool.strangers
        if strangers is None:
            strangers = torch.cat([features for name, features in pool.classes.items() if name not in chosen])
        yield Episode(pool, pool.method.learn(supports), *stack_classes(queries), strangers)


def _scrambled(name: str, rng: random.Random) -> str:
    """Return the name's letters in another order: a word that means nothing, or the wrong thing."""
    return "".join(rng.sample(name, len(name)))
