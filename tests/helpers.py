"""Photos whose class anyone can tell, even an encoder with random weights: each is one colour, roughly."""

import io
import random
import zipfile

from click.testing import CliRunner
from PIL import Image, ImageDraw

from fscil_demo import open_collection
from fscil_demo.inputs.boxes import Box
from fscil_demo.inputs.tree import open_tree
from fscil_demo.model.loading import method_for
from fscil_demo.model.registry import METHODS
from fscil_demo.paths import EXAMPLES
from trainer.recipe import recipe_of

PAPERS = {name: recipe_of(name) for name in METHODS if recipe_of(name).settings}
BASE_COLOURS = {
    "black": (30, 30, 30),
    "blue": (30, 30, 225),
    "green": (30, 225, 30),
    "red": (225, 30, 30),
    "white": (225, 225, 225),
}
YELLOW, CYAN, PINK = (225, 225, 30), (30, 225, 225), (225, 30, 225)
# Where scripts/draw_examples.py puts them.
IN_THE_SCENE = {
    "Quillpod": Box(0.78, 0.12, 0.92, 0.38),
    "Tumblewick": Box(0.6, 0.56, 0.76, 0.93),
    "Zorblet": Box(0.12, 0.57, 0.28, 0.9),
}


def drawn(name):
    return sorted((EXAMPLES / name).iterdir())[:3]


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
    return method_for(method.base.changed(settings=method.base.manifest.settings | settings))


def without(method, part):
    return method.without([part])


def run(command, *arguments):
    """Run a command. Anything that would be a traceback for a user fails the test."""
    return CliRunner().invoke(command, [str(argument) for argument in arguments], catch_exceptions=False)


def read(path):
    with open_collection(path) as collection:
        return collection


def read_class_folders(path):
    return read(path).classes()


def photo_files(folder):
    with open_tree(folder) as tree:
        return tree.photos


def write_zip(path, files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path
