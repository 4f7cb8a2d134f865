"""The one place where bytes become a picture."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

import pillow_heif
from PIL import Image, UnidentifiedImageError

from fscil_demo import limits
from fscil_demo.errors import FscilError, PhotoError
from fscil_demo.inputs.budget import Budget
from fscil_demo.inputs.files import File
from fscil_demo.inputs.pixels import DECODER_ERRORS, orientation, plain_rgb

PhotoSource = str | os.PathLike[str] | bytes | Image.Image | File
Photos = PhotoSource | Iterable[PhotoSource] | None

# Named one by one, since some of Pillow's other readers start outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")
SUFFIXES = tuple(f".{s}" for s in "jpg jpeg jpe jfif mpo png webp avif heic heif hif tif tiff gif bmp".split())
# Not worth opening. Cameras' raw files would pass for a TIFF of their thumbnail.
_NEVER_PHOTOS = {f".{s}" for s in "txt xml json csv zip mp4 mov avi npy pt dng cr2 nef arw".split()}

_SHORT_SIDE = 256  # a little over the encoders' 224 pixels
_SCENE_SIDE = 640  # enough to cut a small thing out of it; photos are stored at this size
_MOST_ASPECT = 4  # the long side is at most so many times either of those
# What each decoder holds at its worst, as measured.
_BYTES_PER_PIXEL = {"WEBP": 17, "AVIF": 17, "HEIF": 12, "TIFF": 12, "JPEG": 8, "MPO": 8}
_USUAL_BYTES_PER_PIXEL = 5
# For all threads together. A photo waits for its file's share first, and then for its pixels'.
_FILES = Budget(limits.PHOTO_BYTES * 3 // 2, limits.PHOTO_BYTES)
_PIXELS = Budget(limits.DECODING_BYTES, limits.DECODING_BYTES * 9 // 10)

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # our own limit is checked instead
# Blocks this large go back to the system when freed. Smaller ones would stay in each thread's own heap.
Image.core.set_block_size(64 * 2**20)
pillow_heif.register_heif_opener()


def load_photos(sources: Photos, first_number: int = 1) -> list[Image.Image]:
    """Load every photo, or none: the first bad one raises ``FscilError``."""
    return [load_photo(source, f"photo {i}") for i, source in enumerate(as_list(sources), first_number)]


def as_list(sources: Photos) -> list[PhotoSource]:
    """Accept one photo where several are expected, so that a path is not read letter by letter."""
    if sources is None:
        return []
    if isinstance(sources, str | os.PathLike | bytes | Image.Image | io.IOBase) or not isinstance(sources, Iterable):
        return [cast(PhotoSource, sources)]
    return list(sources)


def load_scene(source: PhotoSource, name: str = "the photo", loaded: Image.Image | None = None) -> Image.Image:
    """Return the photo large enough to search it and to store it. One that was ``loaded`` whole is not read again."""
    if loaded and min(loaded.size) < _SHORT_SIDE and max(loaded.size) < _SHORT_SIDE * _MOST_ASPECT:
        return loaded
    return load_photo(source, name, _SCENE_SIDE)


def load_photo(source: PhotoSource, name: str = "the photo", side: int = _SHORT_SIDE) -> Image.Image:
    """Return the photo upright, in sRGB, a little over the encoders' size and with no metadata.

    Args:
        name: what an error calls a photo that has no file name.
    """
    if isinstance(source, str | os.PathLike):
        source = File.on_disk(source)
    elif isinstance(source, bytes):
        source = File.in_memory(source, name)
    elif not isinstance(source, File | Image.Image):
        raise FscilError(f"Cannot read {name}: give a path, bytes or a PIL image, not {type(source).__name__}.")
    name = source.name if isinstance(source, File) else name
    with _plain_errors(name):
        if isinstance(source, Image.Image):
            return plain_rgb(source, _scale(source, side))
        with _FILES.holding(source.size):
            return _decoded(source.read(), name, side)


@contextlib.contextmanager
def _plain_errors(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise FscilError(f"Cannot read {name}: there is not enough memory. Use a smaller copy.") from None
    except Image.DecompressionBombError:
        raise _too_many_pixels(name, limits.PHOTO_PIXELS) from None
    except UnidentifiedImageError:
        raise PhotoError(
            f"Cannot read {name}: it is not a photo. Use a JPEG, PNG, HEIC, WebP, AVIF, TIFF, GIF or BMP file."
        ) from None
    except DECODER_ERRORS as error:
        raise PhotoError(
            f"Cannot read {name}: it is damaged or cut off ({error}). Save it again, or use another photo."
        ) from error


def photo_name(source: PhotoSource) -> str:
    """Return the source's file name, or "" if it has none."""
    return Path(source).name if isinstance(source, str | os.PathLike) else getattr(source, "name", "")


def is_photo(file: File) -> bool:
    """Say whether a file in a folder is a photo: by its extension or, if that says nothing, by its content."""
    if (suffix := file.path.suffix.lower()) in SUFFIXES:
        return True
    if suffix in _NEVER_PHOTOS or not 0 < file.size <= limits.PHOTO_BYTES:
        return False
    with _FILES.holding(file.size), contextlib.suppress(FscilError, Image.DecompressionBombError, *DECODER_ERRORS):
        return bool(Image.open(io.BytesIO(file.read()), formats=FORMATS))
    return False


def stored_shape(file: File) -> tuple[tuple[int, int], int]:
    """Return a photo's width and height as it is stored, and EXIF's number for how that is. It is not decoded."""
    with _plain_errors(file.name), _FILES.holding(file.size):
        image = Image.open(io.BytesIO(file.read()), formats=FORMATS)
        return image.size, 1 if image.format == "TIFF" else orientation(image)  # Pillow gives a TIFF's upright size


def check_stored(jpeg: bytes, name: str) -> bytes:
    """Return a photo that is said to be a stored one; if it is not just such a JPEG, return what we would store."""
    photo = load_scene(jpeg, name)
    with Image.open(io.BytesIO(jpeg), formats=FORMATS) as opened:
        plain = opened.format == "JPEG" and opened.size == photo.size and len(getattr(opened, "applist", ())) == 1
    return jpeg if plain else to_jpeg(photo)


def thumbnail(jpeg: bytes, side: int) -> bytes:
    """Return a smaller JPEG of a stored photo."""
    with Image.open(io.BytesIO(jpeg)) as photo:
        photo.thumbnail((side, side), reducing_gap=1)
        buffer = io.BytesIO()
        photo.save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def to_jpeg(photo: Image.Image) -> bytes:
    """Return a loaded photo as it is stored."""
    buffer = io.BytesIO()
    small = min(photo.size) <= _SHORT_SIDE  # the encoders will see every pixel of it
    photo.save(buffer, "JPEG", quality=92 if small else 88, subsampling="4:4:4" if small else "4:2:0")
    return buffer.getvalue()


def _decoded(content: bytes, name: str, side: int) -> Image.Image:
    if not content:
        raise PhotoError(f"Cannot read {name}: it is empty. Save it again, or use another photo.")
    if len(content) > limits.PHOTO_BYTES:
        raise PhotoError(f"Cannot read {name}: it is over {limits.PHOTO_BYTES // 2**20} MB. Use a smaller copy.")
    image = Image.open(io.BytesIO(content), formats=FORMATS)
    pixels, kind = image.width * image.height, image.format or ""
    most = min(limits.PHOTO_PIXELS, limits.WEBP_AND_AVIF_PIXELS) if kind in ("WEBP", "AVIF") else limits.PHOTO_PIXELS
    if pixels > most:
        raise _too_many_pixels(name, most)
    image.draft(None, (side, side))  # a JPEG decodes far faster at reduced size
    with _PIXELS.holding(pixels * _BYTES_PER_PIXEL.get(kind, _USUAL_BYTES_PER_PIXEL)):
        try:
            return plain_rgb(image, _scale(image, side))
        finally:
            image.close()
            del image  # some decoders keep their buffers until then


def _scale(image: Image.Image, side: int) -> float:
    return min(1, side / min(image.size), _MOST_ASPECT * side / max(image.size))


def _too_many_pixels(name: str, most: int) -> PhotoError:
    return PhotoError(f"Cannot read {name}: it is over {most // 10**6} megapixels. Use a smaller copy.")
