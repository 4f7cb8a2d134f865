"""The training photos as one array on disk, and their augmentation on the training device."""

import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from fscil_demo.errors import FscilError
from fscil_demo.inputs.files import File
from fscil_demo.inputs.photos import load_photo
from fscil_demo.model.encoders.towers import to_pixels
from fscil_demo.paths import cache_folder
from trainer.data.classes import MIN_PHOTOS, Classes, report_skipped, require_photos

_TINY_SIDE, _PADDING = 32, 4  # CIFAR's photos get a padded crop, and larger ones a resized crop
_MAX_SIDE = 256
_LOG_ASPECT = math.log(4 / 3)


@dataclass(frozen=True)
class Views:
    """Photos, each with the crop, flip and turn that it gets. Every process draws the same ones."""

    photos: Tensor  # (views,) rows of the array
    transforms: Tensor  # (views, 2, 3) affine maps, from a view's coordinates to its photo's

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, rows: Tensor) -> "Views":
        return Views(self.photos[rows], self.transforms[rows])

    def __add__(self, other: "Views") -> "Views":
        return Views(torch.cat([self.photos, other.photos]), torch.cat([self.transforms, other.transforms]))

    def turned(self, quarters: Tensor) -> "Views":
        """Return each view turned by its number of right angles."""
        cos, sin = (quarters * math.pi / 2).cos().round(), (quarters * math.pi / 2).sin().round()
        turns = torch.stack([cos, -sin, sin, cos], dim=1).view(-1, 2, 2)
        return Views(self.photos, torch.cat([self.transforms[..., :2] @ turns, self.transforms[..., 2:]], dim=2))


@dataclass(frozen=True)
class Fetched:
    """Photos that were read ahead of the step that needs them."""

    rows: Tensor  # (photos,) of the array, in order
    pixels: Tensor  # (photos, side, side, 3) bytes


class Pictures:
    """The base classes' training photos, each decoded once."""

    def __init__(self, pixels: np.ndarray, members: Sequence[Tensor], min_crop: float) -> None:
        """Hold (photos, side, side, 3) bytes, and each class's rows of them."""
        self._pixels, self.members, self._min_crop = pixels, members, min_crop
        self.rows = torch.cat(list(members))
        self._fetched: Fetched | None = None
        self.labels = torch.full((len(pixels),), -1)
        for label, rows in enumerate(members):
            self.labels[rows] = label

    def plain(self, photos: Tensor) -> Views:
        """Return the photos as they are."""
        return Views(photos, torch.eye(2, 3).repeat(len(photos), 1, 1))

    def augmented(self, photos: Tensor, generator: torch.Generator) -> Views:
        """Return a random crop and flip of each photo."""
        side, (area, aspect, x, y, flip) = self._pixels.shape[1], torch.rand(5, len(photos), generator=generator)
        if side <= _TINY_SIDE:
            width = height = torch.ones(len(photos))
            x, y = (2 * ((value * (2 * _PADDING + 1)).floor() - _PADDING) / side for value in (x, y))
        else:
            area, aspect = self._min_crop + (1 - self._min_crop) * area, ((2 * aspect - 1) * _LOG_ASPECT).exp()
            width, height = (area * aspect).sqrt().clamp(max=1), (area / aspect).sqrt().clamp(max=1)
            x, y = (2 * x - 1) * (1 - width), (2 * y - 1) * (1 - height)
        zero, width = torch.zeros(len(photos)), torch.where(flip < 0.5, -width, width)
        return Views(photos, torch.stack([width, zero, x, zero, height, y], dim=1).view(-1, 2, 3))

    def render(self, views: Views, size: int, device: torch.device) -> Tensor:
        """Return (views, 3, size, size) values from 0 to 255. Only bytes travel to the device."""
        with torch.autocast(device.type, enabled=False):
            pixels = self._bytes(views.photos).to(device).permute(0, 3, 1, 2).float()
            grid = F.affine_grid(views.transforms.to(device), list(pixels.shape), align_corners=False)
            if (side := pixels.shape[-1]) > _TINY_SIDE:  # as padding_mode="border", which MPS lacks before torch 2.13
                grid = grid.clamp(1 / side - 1, 1 - 1 / side)
            pixels = F.grid_sample(pixels, grid, align_corners=False)
            # With antialias, this is the filter that the app's photos go through.
            pixels = F.interpolate(pixels, (size, size), mode="bicubic", antialias=True).clamp(0, 255)
            return pixels.contiguous(memory_format=torch.channels_last)

    def fetch(self, photos: Tensor, device: torch.device) -> Fetched:
        """Read these rows from the disk, into memory that the device copies from quickly. Any thread may do it."""
        rows = photos.unique()
        pixels = torch.from_numpy(self._pixels[rows.numpy()])
        return Fetched(rows, pixels.pin_memory() if device.type == "cuda" else pixels)

    @contextmanager
    def using(self, fetched: Fetched, device: torch.device) -> Iterator[None]:
        """Render from these photos alone, without touching the disk."""
        self._fetched = Fetched(fetched.rows, fetched.pixels.to(device, non_blocking=True))
        try:
            yield
        finally:
            self._fetched = None

    def _bytes(self, photos: Tensor) -> Tensor:
        if self._fetched is None:
            return torch.from_numpy(self._pixels[photos.numpy()])
        places = torch.searchsorted(self._fetched.rows, photos.contiguous())
        assert torch.equal(self._fetched.rows[places], photos), "the step needs a photo that it did not list"
        return self._fetched.pixels[places]


@contextmanager
def decoded(classes: Classes, quiet: bool) -> Iterator[tuple[np.ndarray, dict[File, int]]]:
    """Decode every photo into a temporary file. Gives the array, and the row of each photo that could be read."""
    files = list(dict.fromkeys(file for members in classes.values() for file in members))

    def read(file: File) -> Image.Image | FscilError:
        try:
            return load_photo(file)
        except FscilError as error:
            return error

    sides = [max(photo.size) for photo in map(read, files[:: len(files) // 16 + 1]) if isinstance(photo, Image.Image)]
    side, rows = min(max(sides, default=1), _MAX_SIDE), dict[File, int]()
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache_folder()) as store, ThreadPoolExecutor(torch.get_num_threads()) as pool:
            with tqdm(total=len(files), desc="Decoding", unit="photo", disable=quiet) as bar:
                for start in range(0, len(files), 256):
                    batch = files[start : start + 256]
                    for file, photo in zip(batch, pool.map(read, batch), strict=True):
                        if isinstance(photo, Image.Image):
                            rows[file] = len(rows)
                            store.write(to_pixels([photo], side)[0].permute(1, 2, 0).numpy().tobytes())
                        elif not quiet:
                            tqdm.write(f"Skipped. {photo}", sys.stderr)
                    bar.update(len(batch))
            store.flush()
            readable = {name: [file for file in members if file in rows] for name, members in classes.items()}
            require_photos(readable, MIN_PHOTOS, "readable photo")
            pixels = np.memmap(store, np.uint8, "r", shape=(len(rows), side, side, 3))
    except OSError as error:
        raise FscilError(
            f"Cannot keep the decoded photos in {cache_folder()}: {error.strerror}. Set FSCIL_CACHE to another folder."
        ) from error
    yield pixels, rows
    if not quiet:
        report_skipped(len(files) - len(rows))
