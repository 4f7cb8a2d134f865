"""The attention block that CEC and LIMIT share: class vectors and one query adjust to each other."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SCALE = 16.0


class AttentionBlock(nn.Module):
    """Z' = LayerNorm(Z + softmax(Z Wq (Z Wk)ᵀ / √d) Z Wv Wo + b), where Z stacks the classes and one query."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (
            nn.Parameter(torch.randn(dim, dim) / math.sqrt(dim)) for _ in range(4)
        )
        self.bias = nn.Parameter(torch.zeros(dim))
        self.norm = nn.LayerNorm(dim)

    def forward(self, features: Tensor, classes: Tensor) -> Tensor:
        """Return (photos, classes) logits for (photos, dim) features and (classes, dim) vectors.

        Each photo has its own Z, but the classes' attention to each other is the same in all of
        them. So that is computed once, and each photo enters as one more column of the softmax.
        """
        class_queries, class_keys, class_values = self._projected(classes)
        queries, keys, values = self._projected(features)

        among_classes = class_queries @ class_keys.T
        from_classes = among_classes.softmax(1) @ class_values
        to_photo = torch.sigmoid(keys @ class_queries.T - among_classes.logsumexp(1))[..., None]
        adjusted = classes + from_classes + to_photo * (values[:, None] - from_classes)  # (photos, classes, dim)

        shares = torch.cat([queries @ class_keys.T, (queries * keys).sum(1, keepdim=True)], dim=1).softmax(1)
        photos = features + shares[:, :-1] @ class_values + shares[:, -1:] * values
        return SCALE * F.cosine_similarity(self.norm(photos + self.bias)[:, None], self.norm(adjusted + self.bias), -1)

    def _projected(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return rows @ self.query / math.sqrt(rows.shape[1]), rows @ self.key, rows @ self.value @ self.out
