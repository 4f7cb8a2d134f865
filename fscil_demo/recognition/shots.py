"""Photos that have been read once: each as it is stored, with its feature."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor

from fscil_demo.errors import FscilError, printable
from fscil_demo.inputs.photos import PhotoSource, load_photo, photo_name, to_jpeg
from fscil_demo.model.encoders.towers import BATCH
from fscil_demo.model.method import Method

_FILE_CHARACTERS = 1000


@dataclass(frozen=True, eq=False)
class Shot:
    """One photo, ready to be taught or asked about."""

    file: str
    jpeg: bytes
    feature: Tensor  # (dim,)


@dataclass(frozen=True)
class Enrollment:
    """What one step brings to one class."""

    name: str
    shots: Sequence[Shot] = ()
    description: str | None = None
    source: str = ""  # the article that the description came from


@dataclass(frozen=True)
class Embedder:
    """Turns files into shots, with only a few of them decoded at a time."""

    embed: Callable[[Sequence[Image.Image]], Tensor]

    def shots(self, sources: Sequence[PhotoSource], problems: list[str] | None = None) -> Iterator[Shot]:
        """Yield a shot for each source. A bad one raises ``FscilError`` or, given ``problems``, is listed there."""
        for start in range(0, len(sources), BATCH):
            names, photos = [], []
            for number, source in enumerate(sources[start : start + BATCH], start + 1):
                try:
                    photos.append(load_photo(source, f"photo {number}"))
                    names.append(printable(photo_name(source)[-_FILE_CHARACTERS:]) or f"photo {number}")
                except FscilError as error:
                    if problems is None:
                        raise
                    problems.append(str(error))
            yield from map(Shot, names, map(to_jpeg, photos), self.embed(photos))


def features_of(shots: Sequence[Shot], method: Method) -> Tensor:
    """Return (shots, dim)."""
    return torch.vstack([method.embed([]), *(shot.feature for shot in shots)])
