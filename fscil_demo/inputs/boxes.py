"""A place in a photo."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fscil_demo.errors import FscilError

_ROUNDING = 1e-6
_THINNEST = 0.002  # about a pixel of a stored photo


class Box(NamedTuple):
    """Each side is a share of the upright photo's width or height."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def area(self) -> float:
        """Its share of the photo."""
        return max(0, self.right - self.left) * max(0, self.bottom - self.top)

    @property
    def is_empty(self) -> bool:
        """Whether it is too thin to hold anything, or its sides are the wrong way round."""
        return min(self.right - self.left, self.bottom - self.top) < _THINNEST

    def common(self, other: "Box") -> float:
        """Return the area that the two share."""
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:])).area

    def iou(self, other: "Box") -> float:
        """Return that area as a share of their union."""
        return self.common(other) / (self.area + other.area - self.common(other))

    def widened(self, share: float) -> "Box":
        """Return it with a margin of this share of its size on each side, as far as the photo goes."""
        across, down = share * (self.right - self.left), share * (self.bottom - self.top)
        return Box(
            max(0.0, self.left - across),
            max(0.0, self.top - down),
            min(1.0, self.right + across),
            min(1.0, self.bottom + down),
        )

    def within(self, frame: "Box") -> "Box":
        """Return where this box on a cut-out is in the photo, given where the cut-out is."""
        width, height = frame.right - frame.left, frame.bottom - frame.top
        return Box(
            *(start + side * size for side, start, size in zip(self, frame[:2] * 2, (width, height) * 2, strict=True))
        )

    def seen_from(self, frame: "Box") -> "Box":
        """Return where this box is on the cut-out of ``frame``."""
        width, height = frame.right - frame.left, frame.bottom - frame.top
        return Box(
            *((side - start) / size for side, start, size in zip(self, frame[:2] * 2, (width, height) * 2, strict=True))
        )


WHOLE = Box(0.0, 0.0, 1.0, 1.0)


def clean_boxes(boxes: object, photos: int) -> list[Box | None]:
    """Return a box or None for each photo, or refuse them all."""
    if boxes is None:
        return [None] * photos
    if isinstance(boxes, str | bytes | Mapping) or not isinstance(boxes, Iterable):
        raise FscilError("Give the boxes as a list, with a box or None for each photo.")
    if len(listed := list(boxes)) != photos:
        raise FscilError(f"The boxes number {len(listed)} and the photos {photos}. Give a box or None for each photo.")
    return [None if box is None else clean_box(box) for box in listed]


def clean_box(box: Any) -> Box:
    """Return a box that a user gave, or say what is wrong with it."""
    try:
        sides = Box(*map(float, box.split(",") if isinstance(box, str) else box))
    except (TypeError, ValueError, OverflowError):
        raise FscilError(f"A box is four numbers: left, top, right and bottom. This is {box!r:.80}.") from None
    shown = ", ".join(f"{side:g}" for side in sides)
    if not all(-_ROUNDING <= side <= 1 + _ROUNDING for side in sides):
        raise FscilError(
            f"The box ({shown}) is outside the photo. Give its sides as shares, from 0 to 1, not as pixels."
        )
    if sides.is_empty:
        raise FscilError(f"The box ({shown}) is empty. Its order is left, top, right, bottom.")
    return Box(*(min(1.0, max(0.0, side)) for side in sides))


def turned(box: Box, orientation: int) -> Box:
    """Return where a box on a photo as it is stored ends up, when EXIF's orientation has made the photo upright."""
    left, top, right, bottom = (box.top, box.left, box.bottom, box.right) if orientation > 4 else box
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return Box(left, top, right, bottom)
