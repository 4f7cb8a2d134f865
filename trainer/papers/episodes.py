"""Pretend incremental sessions made of base classes, as CEC and LIMIT draw them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from trainer.config import CecSettings, LimitSettings
from trainer.papers.pictures import Pictures, Views

_MIN_EPISODES = 8  # an episode shrinks, where it can, until an epoch has this many


@dataclass(frozen=True)
class Episode:
    """Its classes are numbered: first those in ``kept``, then one for each ``shots`` of the support."""

    kept: Tensor  # base classes that keep their own vectors
    support: Views
    shots: int
    queries: Views
    labels: Tensor  # (queries,)
    visible: Tensor  # (queries,): how many of the classes exist in that query's phase


class CecEpisodes:
    """Some classes, and a turned copy of each that stands for a new class."""

    name = "cec"

    def __init__(self, pictures: Pictures, settings: CecSettings) -> None:
        smallest, photos = min(map(len, pictures.members)), len(pictures.rows)
        self._pictures, self._ways = pictures, min(settings.episode_ways, len(pictures.members))
        self._shots = min(settings.episode_shots, smallest - 1)
        affordable = max(1, photos // (_MIN_EPISODES * 2 * self._ways) - self._shots)
        self._queries = min(settings.episode_queries, smallest - self._shots, affordable)
        images = 2 * self._ways * (self._shots + self._queries)
        self.steps = max(1, min(settings.episodes, round(photos / images)))

    def draw(self, generator: torch.Generator) -> Episode:
        """Return one episode."""
        pictures, ways = self._pictures, self._ways
        classes = torch.randperm(len(pictures.members), generator=generator)[:ways]
        photos = torch.stack([_mixed(pictures.members[c], generator)[: self._shots + self._queries] for c in classes])
        quarters = torch.randint(1, 4, (ways,), generator=generator)

        def with_copies(chosen: Tensor) -> Views:
            views = pictures.augmented(chosen.flatten(), generator)
            return views + views.turned(quarters.repeat_interleave(chosen.shape[1]))

        support, queries = with_copies(photos[:, : self._shots]), with_copies(photos[:, self._shots :])
        labels = torch.arange(2 * ways).repeat_interleave(self._queries)
        return Episode(classes[:0], support, self._shots, queries, labels, torch.full_like(labels, 2 * ways))


class LimitEpisodes:
    """A pretend base session and then several phases, each tested on all the classes so far."""

    name = "limit"

    def __init__(self, pictures: Pictures, settings: LimitSettings, batch_size: int) -> None:
        classes, photos = len(pictures.members), len(pictures.rows)
        self._pictures, self._phases = pictures, min(settings.phases, classes - 1)
        self._ways = min(settings.episode_ways, classes // (self._phases + 1))
        affordable = max(1, photos // (2 * _MIN_EPISODES * self._phases * self._ways))
        self._shots = min(settings.episode_shots, min(map(len, pictures.members)) - 1, affordable)
        self._queries = max(1, batch_size // self._phases)  # in each phase
        self.steps = max(1, round(photos / (self._phases * (self._queries + self._ways * self._shots))))

    def draw(self, generator: torch.Generator) -> Episode:
        """Return one episode."""
        pictures = self._pictures
        order = torch.randperm(len(pictures.members), generator=generator)
        kept = len(order) - self._phases * self._ways
        members = [_mixed(pictures.members[c], generator) for c in order]
        support = torch.cat([rows[: self._shots] for rows in members[kept:]])
        pools = members[:kept] + [rows[self._shots :] for rows in members[kept:]]
        sizes = [kept + phase * self._ways for phase in range(1, self._phases + 1)]
        phases = [_mixed(torch.cat(pools[:size]), generator)[: self._queries] for size in sizes]
        queries = torch.cat(phases)
        return Episode(
            order[:kept],
            pictures.augmented(support, generator),
            self._shots,
            pictures.augmented(queries, generator),
            order.argsort()[pictures.labels[queries]],
            torch.tensor(sizes).repeat_interleave(torch.tensor([len(phase) for phase in phases])),
        )


def _mixed(rows: Tensor, generator: torch.Generator) -> Tensor:
    return rows[torch.randperm(len(rows), generator=generator)]
