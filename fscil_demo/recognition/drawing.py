"""A copy of a photo with its detections drawn on it."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from PIL import ImageDraw, ImageFont

from fscil_demo.errors import FscilError
from fscil_demo.inputs.files import File
from fscil_demo.inputs.photos import load_photo
from fscil_demo.recognition.prediction import Detection

_SIDE = 1200
_COLOUR = "#e66100"
_NAME_CHARACTERS = 50  # of a file's name, which even in a wide script then fits the file system


def save_drawn(file: File, detections: Sequence[Detection], folder: Path) -> Path:
    """Write the drawing into the folder, under the photo's name or a numbered one. No file is ever replaced."""
    photo = load_photo(file, side=_SIDE)
    draw, line = ImageDraw.Draw(photo), max(2, min(photo.size) // 200)
    font = ImageFont.load_default(max(12, 7 * line))
    for one in reversed(detections):
        left, top, right, bottom = (side * size for side, size in zip(one.box, photo.size * 2, strict=True))
        draw.rectangle((left, top, right, bottom), outline=_COLOUR, width=line)
        caption = f" {one.label} {one.confidence:.0%} "
        _, _, width, height = draw.textbbox((0, 0), caption, font)
        left, top = max(0, min(left, photo.width - width)), max(0, top - height - line)
        draw.rectangle((left, top, left + width, top + height + line), _COLOUR)
        draw.text((left, top), caption, "white", font)
    stem = file.path.stem[:_NAME_CHARACTERS]
    paths = (folder / f"{stem}{f'-{number}' * (number > 1)}.jpg" for number in itertools.count(1))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (path := next(path for path in paths if not path.exists())).open("xb") as target:
            photo.save(target, "JPEG", quality=90)
    except OSError as error:
        raise FscilError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    return path
