"""The one place where bytes become a picture."""

import io
import os
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, ImageStat, UnidentifiedImageError

from fscil_demo import limits
from fscil_demo.errors import FscilError


@dataclass(frozen=True)
class PhotoFile:
    """A photo that has a name but no path of that name: an upload, or a file in a zip."""

    name: str
    read: Callable[[], bytes]


PhotoSource = str | os.PathLike[str] | bytes | Image.Image | PhotoFile
Photos = PhotoSource | Iterable[PhotoSource] | None

# Named one by one, since some of Pillow's other readers start outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")
SUFFIXES = tuple(f".{s}" for s in "jpg jpeg jfif mpo png webp avif heic heif hif tif tiff gif bmp".split())

# A little over the encoders' 224 pixels, so that a stored photo can serve another encoder.
_SHORT_SIDE = 256
_LONG_SIDE = 1024
_DECODER_ERRORS = (
    OSError,
    ValueError,
    TypeError,
    ArithmeticError,
    LookupError,
    SyntaxError,
    EOFError,
    RuntimeError,
    struct.error,
)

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


def load_photo(source: PhotoSource, name: str = "the photo") -> Image.Image:
    """Return the photo upright, in sRGB, a little over the encoders' size and with no metadata.

    Args:
        name: what an error calls a photo that has no file name.
    """
    if isinstance(source, str | os.PathLike):
        name, source = photo_name(source), read_file(source)
    elif isinstance(source, PhotoFile):
        name, source = source.name, source.read()
    if not isinstance(source, bytes | Image.Image):
        raise FscilError(f"Cannot read {name}: give a path, bytes or a PIL image, not {type(source).__name__}.")
    try:
        return _plain_rgb(source if isinstance(source, Image.Image) else _open(source, name))
    except Image.DecompressionBombError:
        raise _too_many_pixels(name) from None
    except UnidentifiedImageError:
        raise FscilError(
            f"Cannot read {name}: it is not a photo. Use a JPEG, PNG, HEIC, WebP, AVIF, TIFF, GIF or BMP file."
        ) from None
    except _DECODER_ERRORS as error:
        raise FscilError(
            f"Cannot read {name}: it is damaged or cut off ({error}). Save it again, or use another photo."
        ) from error


def photo_name(source: PhotoSource) -> str:
    """Return the source's file name, or "" if it has none."""
    return Path(source).name if isinstance(source, str | os.PathLike) else getattr(source, "name", "")


def read_file(path: str | os.PathLike[str]) -> bytes:
    """Return a photo file's bytes; of a file over the limit, just enough for ``load_photo`` to refuse it."""
    try:
        with Path(path).open("rb") as file:
            return file.read(limits.PHOTO_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise FscilError(f"Cannot read {path}: {reason}. Give the path of a photo file.") from error


def photo_files(folder: Path) -> list[Path]:
    """Return the photos in a folder by name, without hidden files and other strays."""
    try:
        return sorted(p for p in folder.iterdir() if is_photo_name(p.name))
    except OSError as error:
        raise FscilError(f"Cannot read the folder {folder}: {error.strerror}.") from error


def is_photo_name(name: str) -> bool:
    """Say whether a file in a folder is meant as a photo."""
    return name.lower().endswith(SUFFIXES) and not name.startswith(".")


def is_stray(folder: str) -> bool:
    """Say whether a folder is one that systems and archivers add."""
    return folder.startswith((".", "__"))


def is_stray_path(path: str) -> bool:
    """Say whether a file came along with a dropped folder without being one of its photos."""
    *folders, name = path.split("/")
    return bool(folders) and (not is_photo_name(name) or any(map(is_stray, folders)))


def check_stored(jpeg: bytes, name: str) -> bytes:
    """Return a photo that is said to be a stored one; if it is not just such a JPEG, return what we would store."""
    photo = load_photo(jpeg, name)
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
    photo.save(buffer, "JPEG", quality=92, subsampling=0)
    return buffer.getvalue()


def _open(content: bytes, name: str) -> Image.Image:
    if not content:
        raise FscilError(f"Cannot read {name}: it is empty. Save it again, or use another photo.")
    if len(content) > limits.PHOTO_BYTES:
        raise FscilError(f"Cannot read {name}: it is over {limits.PHOTO_BYTES // 2**20} MB. Use a smaller copy.")
    image = Image.open(io.BytesIO(content), formats=FORMATS)
    if image.width * image.height > limits.PHOTO_PIXELS:
        raise _too_many_pixels(name)
    image.draft(None, (_SHORT_SIDE, _SHORT_SIDE))  # a JPEG decodes far faster at reduced size
    return image


def _too_many_pixels(name: str) -> FscilError:
    return FscilError(f"Cannot read {name}: it is over {limits.PHOTO_PIXELS // 10**6} megapixels. Use a smaller copy.")


def _plain_rgb(image: Image.Image) -> Image.Image:
    image.load()
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(ImageOps.exif_transpose(image))
    if image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    upright = ImageOps.exif_transpose(image)
    scale = min(1, _SHORT_SIDE / min(upright.size), _LONG_SIDE / max(upright.size))
    size = max(1, round(upright.width * scale)), max(1, round(upright.height * scale))
    small = upright.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
    if small.mode == "RGBA":
        small = _on_background(small)
    plain = _to_srgb(small, profile) if profile else small.convert("RGB")
    plain.info = {}
    return plain


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Rescale deep grey, which Pillow's own conversion would clip to white."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32))
    # Scientific cameras put 10 to 14 bits in a 16-bit file, and floats may run to 1.
    white = next((top for top in (1, 255, 1023, 4095, 16383, 65535) if values.max() <= top), values.max())
    return Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))


def _on_background(image: Image.Image) -> Image.Image:
    """Put a transparent picture on white, or on black if it is drawn in white."""
    alpha = image.getchannel("A")
    drawn_in_white = alpha.getbbox() and ImageStat.Stat(image.convert("L"), alpha).mean[0] > 240
    background = Image.new("RGB", image.size, "black" if drawn_in_white else "white")
    background.paste(image, mask=alpha)
    return background


def _to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    try:
        converted = ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError:  # viewers ignore a broken profile too
        converted = None
    return converted or image.convert("RGB")
