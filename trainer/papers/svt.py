"""SV-T's base training, and then CEC's or LIMIT's stage over the attention block."""

from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fscil_demo.model.baselines import plain_names
from fscil_demo.model.encoders.networks import TIMM_SIZE
from fscil_demo.model.encoders.towers import load_text
from fscil_demo.model.manifest import EncoderNames
from fscil_demo.model.svt.attention import AttentionBlock
from fscil_demo.model.svt.method import VisualEncoder
from trainer.config import CecSettings, LimitSettings
from trainer.papers.episodes import CecEpisodes, Episode, LimitEpisodes
from trainer.papers.learner import Group, Learner, Stage, Step
from trainer.papers.pictures import Pictures, Views


def guided_losses(visual: Tensor, semantic: Tensor, head: nn.Linear, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return L_VCE and L_SCE: (photos, dim) z_v, and (classes, dim) z_s, through the one shared head."""
    return F.cross_entropy(head(visual), labels), F.cross_entropy(head(semantic)[labels], labels)


def episode_loss(block: AttentionBlock, episode: Episode, rows: Tensor, features: Tensor, own: Tensor) -> Tensor:
    """Return the mean over these queries of their phase's cross-entropy, times the number of phases.

    Args:
        features: (rows + support, dim), of those queries and then of the whole support set.
        own: (classes, dim), the vectors that LIMIT's pretend base classes keep.
    """
    queries, support = features[: len(rows)], features[len(rows) :]
    vectors = torch.cat([own[episode.kept], support.view(-1, episode.shots, features.shape[1]).mean(1)])
    visible, labels = episode.visible[rows], episode.labels[rows].to(features.device)
    total = features.new_zeros(())
    for classes in visible.unique().tolist():  # a later phase's classes are not in the block at all
        phase = (visible == classes).to(features.device)
        total = total + F.cross_entropy(block(queries[phase], vectors[:classes]), labels[phase], reduction="sum")
    return total * len(episode.visible.unique()) / len(rows)


class SvtLearner(Learner):
    """The image transformer, the text MLP, their shared head, and the attention block."""

    unit_features = False
    texts: Tensor

    def __init__(
        self, pictures: Pictures, names: Sequence[str], encoders: EncoderNames, settings: CecSettings | LimitSettings
    ) -> None:
        super().__init__(pictures, settings)
        self.settings = settings
        self.encoder = encoder = VisualEncoder(encoders.vision[0], settings.image_size or TIMM_SIZE, pretrained=True)
        self.size, dim = encoder.size, encoder.dim
        self.register_buffer("texts", plain_names(load_text(encoders.clip), names))
        self.text_mlp = nn.Sequential(nn.Linear(self.texts.shape[1], dim), nn.GELU(), nn.Linear(dim, dim))
        self.head = nn.Linear(dim, len(names))
        self.block = AttentionBlock(dim)
        self.vectors = nn.Parameter(torch.ones(len(names), dim))
        self.episodes = (
            CecEpisodes(pictures, settings)
            if isinstance(settings, CecSettings)
            else LimitEpisodes(pictures, settings, self.batch_size)
        )

    def stages(self) -> list[Stage]:
        """Return the base training and the episodes."""
        s, encoder = self.settings, list(self.encoder.parameters())
        rate, heads = s.rate * self.rate_factor, [*self.text_mlp.parameters(), *self.head.parameters()]
        first = [Group(encoder, rate), Group(heads, rate)]
        second = [Group(encoder, s.episode_rate), Group([*self.block.parameters(), self.vectors], s.episode_rate)]

        def halving(epochs: float) -> float:
            return 0.5 ** (epochs // s.halving_epochs)

        name, steps = self.episodes.name, self.episodes.steps
        return [
            Stage("base", s.epochs, self.batch_steps, first, lambda _: 1, self._draw_batches),
            Stage(name, s.episode_epochs, steps, second, halving, self._draw_episodes, self._reset_vectors),
        ]

    def stored(self) -> tuple[dict[str, Tensor], dict[str, float]]:
        """Later sessions use no text, and class means take the head's place."""
        return self.block.state_dict(prefix="block."), {"image_size": self.size}

    def _draw_batches(self, generator: torch.Generator) -> Iterator[Step]:
        return map(self._batch_step, self.batches(generator))

    def _batch_step(self, views: Views) -> Step:
        def losses(rows: Tensor) -> dict[str, Tensor]:
            features, labels = self.encode(self.pixels(views[rows])), self.pictures.labels[views.photos[rows]]
            with self.exactly():
                # At unit length the text's coordinates are far smaller than an image's.
                semantic = self.text_mlp(self.texts * self.texts.shape[1] ** 0.5)
                visual, text = guided_losses(features, semantic, self.head, labels.to(self.device))
            return {"visual": visual, "semantic": self.settings.text_weight * text}

        return Step(len(views), losses, lambda rows: views.photos[rows])

    def _draw_episodes(self, generator: torch.Generator) -> Iterator[Step]:
        return (self._episode_step(self.episodes.draw(generator)) for _ in range(self.episodes.steps))

    def _episode_step(self, episode: Episode) -> Step:
        def losses(rows: Tensor) -> dict[str, Tensor]:
            features = self.encode(self.pixels(episode.queries[rows] + episode.support))
            with self.exactly():
                return {"episode": episode_loss(self.block, episode, rows, features, self.vectors)}

        def photos(rows: Tensor) -> Tensor:
            return (episode.queries[rows] + episode.support).photos

        return Step(len(episode.queries), losses, photos, shared_images=len(episode.support))

    def _reset_vectors(self, _epoch: int) -> None:
        if isinstance(self.episodes, LimitEpisodes):
            self.vectors.data.copy_(self.class_means())
