"""A close look at one box of a photo: which patches are the thing, and its colours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from fscil_demo.inputs.boxes import Box
from fscil_demo.model.encoders.towers import ImageTower
from fscil_demo.recognition.finding.grids import likeness, rim_of, scaled

MARGIN = 0.12  # of a box's size, on each side of its cut-out
SMALLEST_SCENE = 128  # pixels on the short side; a smaller photo is a thumbnail of one thing
_SIDE = 12  # patches
_COLOUR_SIDE = 32  # pixels
_CHROMA_STEP, _LIGHT_STEP = 0.2, 0.35  # between the colour histogram's bins


@dataclass(frozen=True, eq=False)
class CutOut:
    """What the patch encoder makes of a part of a photo."""

    COLOURS: ClassVar = (2, 7 * 7 * 3)  # the shape of ``colours``

    frame: Box  # that part
    picture: Image.Image
    feature: Tensor  # (dim,)
    patches: Tensor  # (side, side, dim)

    @cached_property
    def contrast(self) -> Tensor:
        """(side, side): how unlike its surroundings each patch is."""
        rim = rim_of(self.patches.shape)
        return (1 - likeness(self.patches, self.patches[rim])).clamp_min(0) * ~rim

    @cached_property
    def weights(self) -> Tensor:
        """(side, side), summing to 1: the patches that stand out, and the more so near the middle."""
        standing = ((self.contrast / self.contrast.max().clamp_min(1e-6) - 0.25) / 0.35).clamp(0, 1)
        across = torch.linspace(-1, 1, len(standing)).square()
        weights = (standing + 1e-4) * torch.exp(-(across[:, None] + across))
        return weights / weights.sum()

    @cached_property
    def own(self) -> Tensor:
        """(side, side): the patches that count as the thing."""
        return self.weights > 0.2 * self.weights.max()

    @cached_property
    def centre(self) -> Tensor:
        """(dim,): the thing's mean patch. It says what kind of thing it is, and what is left says which one."""
        return self.weights.flatten() @ self.patches.flatten(0, 1)

    @cached_property
    def details(self) -> Tensor:
        """(own patches, dim): the thing's patches without their mean."""
        return F.normalize(self.patches[self.own] - self.centre)

    @cached_property
    def colours(self) -> Tensor:
        """(2, bins) unit vectors: the thing's colours as they are, and with half of the light's tint taken out."""
        small = self.picture.resize((_COLOUR_SIDE, _COLOUR_SIDE), Image.Resampling.BOX)
        pixels = np.asarray(small, np.float32).reshape(-1, 3) + 8
        weights, white = scaled(self.weights, small.size).flatten().numpy(), np.quantile(pixels, 0.95, axis=0)
        both = [_histogram(each, weights) for each in (pixels, pixels / np.sqrt(white))]
        return F.normalize(torch.from_numpy(np.stack(both)).float().sqrt(), dim=1)


def crop(photo: Image.Image, frame: Box) -> Image.Image:
    """Return that part of the photo, at least a pixel of it."""
    left, top, right, bottom = (side * size for side, size in zip(frame, photo.size * 2, strict=True))
    return photo.crop((math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)))


def picture_of(photo: Image.Image, box: Box) -> Image.Image:
    """Return a box with its margin, which is how the encoders are shown a thing."""
    return crop(photo, box.widened(MARGIN))


def cut_outs(tower: ImageTower, places: Sequence[tuple[Image.Image, Box]]) -> list[CutOut]:
    """Look at each box, with its margin."""
    if not places:
        return []
    frames = [box.widened(MARGIN) for _, box in places]
    pictures = [crop(photo, frame) for (photo, _), frame in zip(places, frames, strict=True)]
    return [*map(CutOut, frames, pictures, *tower.look(pictures, _SIDE, _SIDE))]


def _histogram(pixels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each pixel is shared among the nearest bins of red to green, blue to yellow, and dark to light."""
    (red, green, blue), light = np.log(pixels).T, pixels.mean(1)

    def shares(values: np.ndarray, most: int) -> np.ndarray:
        return (1 - abs(values.clip(-most, most)[:, None] - np.arange(-most, most + 1))).clip(0)

    first, second = shares((red - green) / _CHROMA_STEP, 3), shares((blue - (red + green) / 2) / _CHROMA_STEP, 3)
    third = weights[:, None] * shares((light / np.quantile(light, 0.9) - 0.6) / _LIGHT_STEP, 1)
    return (first.T @ (second[:, :, None] * third[:, None]).reshape(len(pixels), -1)).ravel()
