"""A place in a photo."""

from typing import NamedTuple


class Box(NamedTuple):
    """Each side is a share of the upright photo's width or height."""

    left: float
    top: float
    right: float
    bottom: float


def turned(box: Box, orientation: int) -> Box:
    """Return where a box on a photo as it is stored ends up, when EXIF's orientation has made the photo upright."""
    left, top, right, bottom = (box.top, box.left, box.bottom, box.right) if orientation > 4 else box
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return Box(left, top, right, bottom)
