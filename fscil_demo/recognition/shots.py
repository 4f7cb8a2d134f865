"""Photos that have been read once: each as it is stored, with what the encoders make of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fscil_demo.errors import FscilError, printable
from fscil_demo.inputs.boxes import Box
from fscil_demo.inputs.photos import PhotoSource, load_photo, load_scene, photo_name, to_jpeg
from fscil_demo.model.encoders.towers import BATCH
from fscil_demo.model.method import Glimpse, Method
from fscil_demo.recognition.finding.appearance import Views, to_int8

_FILE_CHARACTERS = 1000


@dataclass(frozen=True, eq=False)
class Sighting:
    """What is learned from one photo, once it is known where the thing is."""

    box: Box
    feature: Tensor  # (dim,): the photo's, or the cut-out's where the photo is mostly of something else
    view: Views
    guess: Box  # the box before a close look tightened it


@dataclass(frozen=True, eq=False)
class Shot:
    """One photo, ready to be taught or asked about."""

    file: str
    jpeg: bytes
    feature: Tensor  # (dim,), of the whole photo
    glimpse: Glimpse | None = None  # with its patches in int8
    box: Box | None = None  # where the teacher says that the thing is
    sighting: Sighting | None = None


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

    method: Method

    def shots(
        self, sources: Sequence[PhotoSource], problems: list[str] | None = None, boxes: Sequence[Box | None] = ()
    ) -> Iterator[Shot]:
        """Yield a shot for each source. A bad one raises ``FscilError`` or, given ``problems``, is listed there."""
        for start in range(0, len(sources), BATCH):
            read, photos = [], []
            for place, source in enumerate(sources[start : start + BATCH], start):
                name = f"photo {place + 1}"
                try:
                    photo = load_photo(source, name)
                    jpeg = to_jpeg(load_scene(source, name, photo))
                except FscilError as error:
                    if problems is None:
                        raise
                    problems.append(str(error))
                    continue
                photos.append(photo)
                read.append((shot_name(source) or name, jpeg, boxes[place] if boxes else None))
            for (name, jpeg, box), feature, glimpse in zip(read, *self.method.glimpse(photos), strict=True):
                yield Shot(name, jpeg, feature, glimpse and Glimpse(glimpse.feature, to_int8(glimpse.patches)), box)


def shot_name(source: PhotoSource) -> str:
    """Return a photo's file name as it is shown and recorded."""
    return printable(photo_name(source)[-_FILE_CHARACTERS:])


def features_of(shots: Sequence[Shot], method: Method) -> Tensor:
    """Return (shots, dim): the whole photos' features."""
    return torch.vstack([method.embed([]), *(shot.feature for shot in shots)])


def taught_features(shots: Sequence[Shot], method: Method) -> Tensor:
    """Return (shots, dim): the features that a class would get from them."""
    return torch.vstack([method.embed([]), *((shot.sighting or shot).feature for shot in shots)])
