"""Photos that have been read once: each as it is stored, with its feature."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor

from fscil_demo.model.encoders import BATCH
from fscil_demo.model.method import Method
from fscil_demo.photos import PhotoSource, load_photos, photo_name, to_jpeg


@dataclass(frozen=True, eq=False)
class Shot:
    """One photo, ready to be taught or asked about."""

    file: str
    jpeg: bytes
    feature: Tensor  # (dim,)


@dataclass(frozen=True)
class Teaching:
    """What one step brings to one class."""

    name: str
    shots: Sequence[Shot] = ()
    description: str | None = None
    source: str = ""  # the article that the description came from


@dataclass(frozen=True)
class Camera:
    """Turns files into shots, with only ``batch`` of them decoded at a time."""

    embed: Callable[[Sequence[Image.Image]], Tensor]
    batch: int = BATCH

    def shots(self, sources: Sequence[PhotoSource]) -> Iterator[Shot]:
        """Yield a shot for each source. The first bad one raises ``FscilError``."""
        for start in range(0, len(sources), self.batch):
            some = sources[start : start + self.batch]
            photos = load_photos(some, first_number=start + 1)
            for source, photo, feature in zip(some, photos, self.embed(photos), strict=True):
                yield Shot(photo_name(source), to_jpeg(photo), feature)


def features_of(shots: Sequence[Shot], method: Method) -> Tensor:
    """Return (shots, dim)."""
    return torch.vstack([method.embed([]), *(shot.feature for shot in shots)])
