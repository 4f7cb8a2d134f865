"""Photos whose class anyone can tell, even an encoder with random weights: each is one colour, roughly."""

import io
import random

from click.testing import CliRunner
from PIL import Image, ImageDraw

from fscil_demo.model.checkpoint import BaseCheckpoint
from fscil_demo.model.lrt_fast.settings import PARTS
from fscil_demo.model.registry import method_for

BASE_COLOURS = {
    "black": (30, 30, 30),
    "blue": (30, 30, 225),
    "green": (30, 225, 30),
    "red": (225, 30, 30),
    "white": (225, 225, 225),
}
YELLOW, CYAN, PINK = (225, 225, 30), (30, 225, 225), (225, 30, 225)


def photo(colour, seed=0):
    rng = random.Random(f"{colour} {seed}")
    image = Image.new("RGB", (48, 40), tuple(channel + rng.randint(-20, 20) for channel in colour))
    x, y = rng.randint(0, 36), rng.randint(0, 28)
    ImageDraw.Draw(image).rectangle([x, y, x + 12, y + 12], tuple(rng.randint(0, 255) for _ in range(3)))
    return image


def photos(colour, number=3, start=0):
    return [photo(colour, seed) for seed in range(start, start + number)]


def encoded(image, file_format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, file_format, **options)
    return buffer.getvalue()


def write_photos(folder, colour, number=3, start=0):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{seed:03}.png" for seed in range(start, start + number)]
    for path, image in zip(paths, photos(colour, number, start), strict=True):
        image.save(path)
    return paths


def write_class_folders(root, colours, photos, start=0):
    for name, colour in colours.items():
        write_photos(root / name, colour, photos, start)
    return root


def many_colours(number):
    levels = range(25, 231, 41)
    every = [(red, green, blue) for red in levels for green in levels for blue in levels]
    return random.Random(0).sample(every, number)


def with_settings(method, **settings):
    manifest = method.base.manifest
    return method_for(
        BaseCheckpoint(manifest.model_copy(update={"settings": manifest.settings | settings}), method.base.tensors)
    )


def without(method, part):
    return with_settings(method, **dict.fromkeys(PARTS[part], 0.0))


def run(command, *arguments):
    """Run a command. Anything that would be a traceback for a user fails the test."""
    return CliRunner().invoke(command, [str(argument) for argument in arguments], catch_exceptions=False)
