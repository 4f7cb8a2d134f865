"""Prototype transfer over the text graph: LRT's Eq. 4 and 5, with a closed form for the learned weights."""

import torch
import torch.nn.functional as F
from torch import Tensor

RIDGE = 0.1


class TextGraph:
    """Guesses how a class looks from how the base classes with related words look."""

    def __init__(self, texts: Tensor, offsets: Tensor) -> None:
        """Fit the graph to the base classes.

        Args:
            texts: (base, text dim) text features.
            offsets: (base, dim) class means less their own mean; CLIP's part comes first.
        """
        self._mean_text = texts.mean(0)
        self._nodes = self._centred(texts)
        self._slope = (self._nodes * offsets[:, : texts.shape[1]]).sum(1).mean()
        self._extra_dim = offsets.shape[1] - texts.shape[1]
        self._unexplained = offsets - self._lift(self._nodes)
        self._inverse = torch.linalg.inv(self._nodes @ self._nodes.T + RIDGE * torch.eye(len(texts)))

    def borrowing(self, texts: Tensor) -> Tensor:
        """Return (classes, base): how much each class takes from each base class."""
        return self._centred(texts) @ self._nodes.T @ self._inverse

    def prior(self, texts: Tensor) -> Tensor:
        """Return (classes, dim): the expected offsets of classes known only by these texts."""
        return self._lift(self._centred(texts)) + self.borrowing(texts) @ self._unexplained

    def _centred(self, texts: Tensor) -> Tensor:
        # Uncentred, all of CLIP's text cosines are high and every class would borrow from every other.
        return F.normalize(texts - self._mean_text, dim=-1)

    def _lift(self, nodes: Tensor) -> Tensor:
        """What the words say of CLIP's own image features, directly."""
        return F.pad(self._slope * nodes, (0, self._extra_dim))
