"""Draws the example photos in ``assets/examples``: made-up objects, seen a little differently each time."""

import math
import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from fscil_demo.paths import EXAMPLE_SCENE, EXAMPLES

PHOTOS = 6
_CANVAS = 900
_SIZE = 320
_ROOMS = (
    ("#e8eef2", "#c9a97e"),
    ("#f4ead9", "#8d9aa5"),
    ("#dde8dc", "#e6dccb"),
    ("#e9e1ee", "#a8815a"),
    ("#cfdcea", "#d8d8d2"),
    ("#f2dfd6", "#7f8f7a"),
)


def ball(layer: Image.Image, x: float, y: float, width: float, height: float, colour: str) -> None:
    """Draw an ellipsoid lit from the upper left."""
    across, down = np.meshgrid(np.linspace(-1, 1, int(2 * width)), np.linspace(-1, 1, int(2 * height)))
    depth = np.sqrt((1 - across**2 - down**2).clip(0))
    light = (-0.4 * across - 0.5 * down + 0.77 * depth).clip(0)
    paint = np.asarray(Image.new("RGB", (1, 1), colour), dtype=float)
    pixels = paint * (0.5 + 0.55 * light[..., None]) + 110 * light[..., None] ** 40
    sprite = np.dstack([pixels.clip(0, 255), 255 * (depth > 0)]).astype(np.uint8)
    layer.alpha_composite(Image.fromarray(sprite), (int(x - width), int(y - height)))


def zorblet(layer: Image.Image, rng: random.Random) -> None:
    """A round violet creature with three eyes on stalks."""
    for side in (-1, 1):
        ball(layer, 450 + 110 * side, 735, 85, 42, "#ffb400")
    for place in (-1, 0, 1):
        x, y = 450 + 165 * place + rng.uniform(-25, 25), 215 + 55 * abs(place) + rng.uniform(-20, 20)
        ImageDraw.Draw(layer).line([450 + 60 * place, 450, x, y], "#6a35b8", 30)
        ball(layer, x, y, 62, 62, "#ffffff")
        ball(layer, x + rng.uniform(-16, 16), y + 6, 26, 26, "#15151f")
    ball(layer, 450, 560, 220, 185, "#9450f0")
    ImageDraw.Draw(layer).chord([360, 490, 540, 650], 0, 180, "#2c0f52")
    for x in (400, 470):
        ImageDraw.Draw(layer).polygon([x, 570, x + 32, 570, x + 16, 604], "white")


def quillpod(layer: Image.Image, rng: random.Random) -> None:
    """A teal pod on three legs, with orange-tipped quills and a porthole."""
    draw = ImageDraw.Draw(layer)
    for place in (-1, 0, 1):
        draw.line([450 + 50 * place, 560, 450 + 150 * place, 755], "#39424e", 20)
        ball(layer, 450 + 150 * place, 755, 36, 20, "#56616f")
    for quill in range(11):
        angle = math.radians(165 + 21 * quill + rng.uniform(-4, 4))
        x, y = 450 + 265 * math.cos(angle), 450 + 300 * math.sin(angle)
        draw.line([450, 450, x, y], "#0b6b66", 12)
        ball(layer, x, y, 24, 24, "#ff7a1a")
    ball(layer, 450, 460, 150, 195, "#19c2b4")
    ball(layer, 450, 450, 76, 76, "#d7dde4")
    ball(layer, 450, 450, 56, 56, "#ffd83d")


def tumblewick(layer: Image.Image, rng: random.Random) -> None:
    """A leaning stack of red and cream rings on two wheels, with a pennant."""
    draw, lean = ImageDraw.Draw(layer), rng.uniform(-12, 12)
    top = 450 + 5 * lean
    draw.line([top, 330, top, 130], "#39424e", 12)
    draw.polygon([top, 130, top + 150, 175, top, 220], "#1f6fe0")
    for ring in range(6):
        ball(layer, 450 + lean * ring, 650 - 66 * ring, 220 - 29 * ring, 58, "#fff3d6" if ring % 2 else "#ee2f3c")
    for side in (-1, 1):
        ball(layer, 450 + 135 * side, 712, 66, 66, "#30343c")
        ball(layer, 450 + 135 * side, 712, 26, 26, "#ffd83d")


def photograph(thing: Callable[[Image.Image, random.Random], None], number: int) -> Image.Image:
    """Return one view of the thing: its own room, place, tilt and size."""
    rng = random.Random(f"{thing.__name__} {number}")
    layer = Image.new("RGBA", (_CANVAS, _CANVAS))
    thing(layer, rng)
    if rng.random() < 0.5:
        layer = layer.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    size = int(_CANVAS * rng.uniform(0.82, 1.0))
    layer = layer.rotate(rng.uniform(-9, 9), Image.Resampling.BICUBIC).resize((size, size))
    x, y = (_CANVAS - size) // 2 + rng.randint(-60, 60), _CANVAS - size

    wall, table = _ROOMS[(number + len(thing.__name__)) % len(_ROOMS)]
    scene = Image.new("RGB", (_CANVAS, _CANVAS), wall)
    left, right = rng.randint(520, 620), rng.randint(520, 620)
    ImageDraw.Draw(scene).polygon([0, left, _CANVAS, right, _CANVAS, _CANVAS, 0, _CANVAS], table)
    shade = Image.new("RGB", scene.size, "white")
    ImageDraw.Draw(shade).ellipse([x + 0.22 * size, y + 0.8 * size, x + 0.82 * size, y + 0.91 * size], "#8a8a8a")
    scene = ImageChops.multiply(scene, shade.filter(ImageFilter.GaussianBlur(22)))
    scene.paste(layer, (x, y), layer)
    return scene.resize((_SIZE, _SIZE), Image.Resampling.LANCZOS)


def room() -> Image.Image:
    """Return all three things in a room that none of their photos shows, among things that are not taught."""
    scene, rng = Image.new("RGBA", (2560, 1600), "#d9e4d4"), random.Random("desk")
    draw = ImageDraw.Draw(scene)
    draw.rectangle([0, 1060, 2560, 1600], "#b07f52")
    draw.rectangle([180, 120, 900, 700], "#bfe0f7", "#fbfbf7", 30)
    draw.line([540, 120, 540, 700], "#fbfbf7", 24)
    draw.rectangle([1400, 600, 2440, 640], "#7a5636")
    for place, colour in enumerate(("#35608d", "#a33d3d", "#e0c068", "#4b7f52", "#55506b")):
        draw.rectangle([1470 + 84 * place, 600 - rng.randint(240, 330), 1544 + 84 * place, 600], colour, "#2a2a2a", 3)
    draw.arc([1130, 1130, 1290, 1280], 270, 90, "#f3f3ee", 26)
    draw.rounded_rectangle([1010, 1080, 1220, 1330], 30, "#f3f3ee", "#bdbdb4", 4)
    ball(scene, 2280, 1370, 105, 105, "#5aa83c")
    for thing, size, left, floor in (
        (zorblet, 760, 130, 1440),
        (tumblewick, 820, 1330, 1480),
        (quillpod, 560, 1900, 606),
    ):
        layer = Image.new("RGBA", (_CANVAS, _CANVAS))
        thing(layer, rng)
        scene.alpha_composite(
            layer.resize((size, size), Image.Resampling.LANCZOS), (left, floor - size * 775 // _CANVAS)
        )
    return scene.convert("RGB").resize((1280, 800), Image.Resampling.LANCZOS)


def main(root: Path = EXAMPLES) -> None:
    """Write one class folder for each thing, and the scene beside those."""
    room().save(root.parent / EXAMPLE_SCENE.name, quality=88)
    for thing in (zorblet, quillpod, tumblewick):
        folder = root / thing.__name__.title()
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(1, PHOTOS + 1):
            photograph(thing, number).save(folder / f"{thing.__name__}-{number}.jpg", quality=88)


if __name__ == "__main__":
    main()
