"""Likeness that discounts the ways in which photos of one class differ."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

SHRINKAGE = 0.3  # share of the covariance that is replaced by its mean variance
BASE_PHOTOS = 60  # how many photos the base covariance counts for, beside the taught photos


class Metric:
    """Whitening by a within-class covariance."""

    def __init__(self, covariance: Tensor) -> None:
        self._covariance = covariance
        variance = covariance.diagonal().mean().clamp_min(1e-8)
        self._factor = torch.linalg.cholesky(
            (1 - SHRINKAGE) * covariance + SHRINKAGE * variance * torch.eye(len(covariance))
        )

    def directions(self, offsets: Tensor) -> Tensor:
        """Whiten (rows, dim) offsets from some centre, and scale them to unit length."""
        return F.normalize(torch.linalg.solve_triangular(self._factor.T, offsets, upper=True, left=False), dim=-1)

    def adapted(self, classes: Sequence[Tensor], means: Tensor) -> "Metric":
        """Return the metric after seeing how these classes' (photos, dim) features spread about their means."""
        deviations = torch.cat([features - mean for features, mean in zip(classes, means, strict=True)])
        freedom = len(deviations) - len(classes)
        if not freedom:
            return self
        adapted = Metric((BASE_PHOTOS * self._covariance + deviations.T @ deviations) / (BASE_PHOTOS + freedom))
        del adapted._covariance  # it is not adapted further, and every open workspace holds one
        return adapted
