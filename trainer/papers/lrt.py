"""LRT's base session (Eq. 12 and the first half of Algorithm 1)."""

from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fscil_demo.model.encoders.networks import clip_image_encoder
from fscil_demo.model.encoders.prompts import encode_prompts, initial_prompts
from fscil_demo.model.encoders.towers import load_text
from fscil_demo.model.encoders.words import encode_descriptions
from fscil_demo.model.lrt.head import FUSIONS, Head, blend_texts
from fscil_demo.model.lrt.method import DESCRIPTION_SENTENCES
from fscil_demo.model.manifest import EncoderNames
from trainer.config import LrtSettings
from trainer.papers.learner import Group, Learner, Stage, Step
from trainer.papers.lrt_losses import cut_mix, draw_boxes, imagined_loss, joined_prompt, margin_loss
from trainer.papers.pictures import Pictures, Views

_MILESTONES = (40, 70)  # of every 100 epochs


class LrtLearner(Learner):
    """The image encoder, the prompts, the visual prototypes V, the graph's W and the fusion's τ."""

    unit_features = True
    described: Tensor

    def __init__(
        self,
        pictures: Pictures,
        names: Sequence[str],
        descriptions: Sequence[str],
        encoders: EncoderNames,
        settings: LrtSettings,
    ) -> None:
        super().__init__(pictures, settings)
        self.names, self.settings, self.tower = names, settings, load_text(encoders.clip, settings.precision == "fp32")
        self.encoder = encoder = clip_image_encoder(encoders.clip, settings.image_size)
        self.size = encoder.size
        encoder.requires_grad_(settings.encoder_rate > 0)
        prompts = initial_prompts(self.tower, len(names), settings.prompt_length)
        self.prompts = nn.Parameter(prompts, settings.tune_prompts)
        # V starts at the class means and W at the identity, not at random, so that a short run is already usable.
        self.means = nn.Parameter(torch.ones(len(names), self.tower.dim))
        self.weights = nn.Parameter(torch.eye(self.tower.dim))
        self.tau = nn.Parameter(torch.tensor(settings.tau), settings.learn_tau)
        words = list(zip(names, descriptions, strict=True))
        self.register_buffer("described", encode_descriptions(self.tower, words, DESCRIPTION_SENTENCES))

    def stages(self) -> list[Stage]:
        """Return the one stage."""
        s = self.settings
        groups = [
            Group([*self.encoder.parameters()], s.encoder_rate * self.rate_factor, s.encoder_optimiser),
            Group([self.prompts, self.means, self.weights, self.tau], s.rate * self.rate_factor),
        ]

        def decay(epochs: float) -> float:
            return 0.1 ** sum(100 * epochs >= milestone * s.epochs for milestone in _MILESTONES)

        return [Stage("base", s.epochs, self.batch_steps, groups, decay, self._draw, self._start_prototypes)]

    @torch.no_grad()
    def stored(self) -> tuple[dict[str, Tensor], dict[str, float]]:
        """The trained V is not kept: class means take its place, as they do for later classes."""
        s = self.settings
        tensors = {"texts": self.texts(), "prompts": self.prompts, "graph_weights": self.weights, "tau": self.tau}
        kept = s.model_dump(include={"scale", "graph", "prompt_length", "description_weight", "session_rate"})
        return tensors, kept | {
            "image_size": self.size,
            "fusion": FUSIONS.index(s.fusion),
            # With no text in the score and none in the graph, a prompt has nothing to change.
            "session_steps": s.session_steps * (s.tune_prompts and (s.graph or s.fusion != "visual")),
            "session_rehearsal": s.session_rehearsal,
            "session_fused": s.session_loss == "fused",
        }

    def texts(self) -> Tensor:
        """Return (classes, dim): T."""
        prompted = encode_prompts(self.tower, self.names, self.prompts)
        return blend_texts(prompted, self.described, self.settings.description_weight)

    def step(self, views: Views, generator: torch.Generator, imagine: bool) -> Step:
        """Return the step on one batch."""
        s, labels = self.settings, self.pictures.labels[views.photos]
        partners, boxes = torch.randperm(len(views), generator=generator), draw_boxes(len(views), generator)
        # A pair is the same in either order, and one that comes twice must not be its own negative.
        pairs, own_pair = (
            torch.stack([labels, labels[partners]], dim=1).sort(1).values.unique(dim=0, return_inverse=True)
        )

        def losses(rows: Tensor) -> dict[str, Tensor]:
            pixels, texts, targets = self.pixels(views[rows]), self.texts(), labels[rows].to(self.device)
            if imagine:
                pixels = torch.cat([pixels, cut_mix(pixels, self.pixels(views[partners[rows]]), boxes[rows])])
                tokens = [joined_prompt(self.tower, self.names, pair, s.prompt_length) for pair in pairs.tolist()]
                joined = self.tower.encode_with(tokens, self.prompts.flatten(0, 1))
            features = self.encode(pixels)
            with self.exactly():
                head = Head(self.weights, self.tau, s.scale, s.graph, s.fusion)
                logits = head.logits(features[: len(rows)], self.means, texts)
                terms = {
                    "cross_entropy": s.cross_entropy_weight * F.cross_entropy(logits, targets),
                    "margin": s.margin_weight * margin_loss(head.as_cosines(logits), targets, s.margin, s.margin_scale),
                }
                if imagine:
                    loss = imagined_loss(features[len(rows) :], joined, own_pair[rows].to(self.device), s.scale)
                    terms["imagined"] = s.imagined_weight * s.imagined_every * loss
                return terms

        def photos(rows: Tensor) -> Tensor:
            return views.photos[torch.cat([rows, partners[rows]]) if imagine else rows]

        return Step(len(views), losses, photos, images_per_row=1 + imagine)

    def _draw(self, generator: torch.Generator) -> Iterator[Step]:
        s = self.settings
        for number, views in enumerate(self.batches(generator)):
            yield self.step(views, generator, imagine=s.imagined_weight > 0 and number % s.imagined_every == 0)

    def _start_prototypes(self, epoch: int) -> None:
        if not epoch:
            self.means.data.copy_(self.class_means())
