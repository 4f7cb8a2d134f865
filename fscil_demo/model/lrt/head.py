"""LRT's score: the text graph, its convolution and the fusion (Eq. 3 to 6). Training and the app share it."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

FUSIONS = ("scores", "prototypes", "text", "visual")  # stored by number: add only at the end
_NEGATIVE_SLOPE = 0.2


def class_relations(texts: Tensor) -> Tensor:
    """Return (classes, classes): the cosine of each pair of (classes, dim) texts (A in Eq. 4)."""
    directions = F.normalize(texts, dim=-1)
    return directions @ directions.T


def propagation(texts: Tensor) -> Tensor:
    """Return (classes, classes): D^-½ (A + I) D^-½ of Eq. 5. A negative cosine is no edge."""
    edges = class_relations(texts).clamp_min(0) + torch.eye(len(texts), device=texts.device)
    scale = edges.sum(1).rsqrt()
    return scale[:, None] * edges * scale


def convolve(nodes: Tensor, texts: Tensor, weights: Tensor) -> Tensor:
    """Return (classes, dim): U of Eq. 5. The ReLU leaks, since half of a feature's coordinates are negative."""
    return F.leaky_relu(propagation(texts) @ nodes @ weights, _NEGATIVE_SLOPE)


def blend_texts(prompted: Tensor, described: Tensor, description_weight: float) -> Tensor:
    """Return (classes, dim) unit texts. A class with no description has zeros for one."""
    return F.normalize(torch.lerp(prompted, described, description_weight * described.any(1, keepdim=True)), dim=-1)


@dataclass(frozen=True)
class Head:
    """Turns unit image features into logits."""

    weights: Tensor  # (dim, dim): W
    tau: Tensor  # ()
    scale: float
    graph: bool
    fusion: str

    @classmethod
    def stored(cls, weights: Tensor, tau: Tensor, settings: Mapping[str, float]) -> "Head":
        """Return the head that a base model's settings describe."""
        return cls(weights, tau, settings["scale"], bool(settings["graph"]), FUSIONS[int(settings["fusion"])])

    def transfer(self, means: Tensor, texts: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (dim,) centre of the (classes, dim) ``means``, and U about it as unit vectors.

        Uncentred, each row of Eq. 5 is nearly the mean of all rows, as CLIP's text cosines are all
        high. A class whose mean is zeros has no photos, and gets only what it borrows.
        """
        pictured = means.any(1, keepdim=True)
        directions = F.normalize(means, dim=-1)
        centre = directions.sum(0) / pictured.sum()
        nodes = pictured * (directions - centre)
        return centre, F.normalize(convolve(nodes, texts, self.weights) if self.graph else nodes, dim=-1)

    def scores(self, features: Tensor, centre: Tensor, transferred: Tensor, texts: Tensor) -> tuple[Tensor, Tensor]:
        """Return the text's and the picture's (photos, classes) share of Eq. 6's logits."""
        if self.fusion == "prototypes":  # Table V's "Proto Add": one cosine, with U + T
            lengths = (transferred + texts).norm(dim=1)
            return self.scale * features @ texts.T / lengths, self.scale * features @ transferred.T / lengths
        text = self.scale * self.tau * features @ texts.T
        picture = self.scale * F.normalize(features - centre, dim=-1) @ transferred.T
        return text * (self.fusion != "visual"), picture * (self.fusion != "text")

    def logits(self, features: Tensor, means: Tensor, texts: Tensor) -> Tensor:
        """Return (photos, classes): Eq. 6 before its softmax."""
        text, picture = self.scores(features, *self.transfer(means, texts), texts)
        return text + picture

    def as_cosines(self, logits: Tensor) -> Tensor:
        """Return the logits as a weighted mean of their cosines, within [-1, 1]."""
        tau = self.tau.abs()
        return logits / self.scale / {"scores": 1 + tau, "text": tau}.get(self.fusion, 1)
