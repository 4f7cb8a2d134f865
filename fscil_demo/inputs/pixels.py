"""From a decoded image of any mode, depth and orientation to a small sRGB one, without full-size copies."""

import contextlib
import io
import math
import struct
from collections.abc import Callable

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageStat

DECODER_ERRORS = (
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
_BAND_PIXELS = 2**20  # converted at a time
_REDUCING_GAP = 3  # whole-number shrinking stops this far above the final size, where nobody can tell
# Floats may run to 1, and scientific cameras put 10 to 14 bits in a 16-bit file.
_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_OVERSHOOT = 0.1  # of such a range, by which filters and calibration may leave it
_NARROW = 0.25  # a picture that fills less of its range is stretched
_STRAY_PERCENT = 0.2  # of the pixels at each end, which may be hot or dead


def plain_rgb(image: Image.Image, scale: float) -> Image.Image:
    """Return the image scaled down, upright, in sRGB and with no metadata."""
    image.load()
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    small = _resized(image, size)
    if small.mode == "RGBA":
        small = _on_background(small)
    profile = image.info.get("icc_profile")
    plain = _to_srgb(small, profile) if profile else small.convert("RGB")
    plain.info = {}
    # Only this tag is passed on: Pillow would fail on any other that a camera wrote with the wrong type.
    plain.getexif()[ExifTags.Base.Orientation] = orientation(image)
    upright = ImageOps.exif_transpose(plain)
    return Image.frombytes("RGB", upright.size, upright.tobytes())


def orientation(image: Image.Image) -> int:
    """Return EXIF's number for how the image is stored. As in a viewer, unreadable EXIF means upright."""
    with contextlib.suppress(*DECODER_ERRORS):
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """An image that must be converted first is converted and shrunk band by band."""
    if image.mode in ("RGB", "L", "CMYK") and not image.has_transparency_data:
        return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=_REDUCING_GAP)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    convert = _grey_levels(image) if image.mode.startswith(("I", "F")) else lambda band: band.convert(mode)
    across, down = (max(1, whole // (part * _REDUCING_GAP)) for whole, part in zip(image.size, size, strict=True))
    rows = down * max(1, _BAND_PIXELS // (image.width * down))
    reduced = Image.new(
        convert(image.crop((0, 0, 1, 1))).mode, (math.ceil(image.width / across), math.ceil(image.height / down))
    )
    for top in range(0, image.height, rows):
        band = convert(image.crop((0, top, image.width, min(top + rows, image.height))))
        reduced.paste(band.reduce((across, down)), (0, top // down))
    return reduced.resize(size, Image.Resampling.BICUBIC, (0, 0, image.width / across, image.height / down))


def _grey_levels(image: Image.Image) -> Callable[[Image.Image], Image.Image]:
    """Return the conversion of deep grey to 8 bits, which Pillow's own would clip."""
    sample = image.resize((min(image.width, 1024), min(image.height, 1024)), Image.Resampling.NEAREST)
    values = np.asarray(sample, dtype=np.float64)
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    low, high = np.percentile(values, [_STRAY_PERCENT, 100 - _STRAY_PERCENT])
    if low == high:  # a few marks on an even ground
        low, high = values.min(), values.max()
    white = next((top for top in _WHITES if high <= top * (1 + _OVERSHOOT)), high)
    if low == high or (low >= -_OVERSHOOT * white and high - low >= _NARROW * white):
        low, high = 0, white

    def convert(band: Image.Image) -> Image.Image:
        levels = np.nan_to_num((np.asarray(band, dtype=np.float64) - low) * (255 / (high - low)))
        return Image.fromarray(levels.clip(0, 255).round().astype(np.uint8))

    return convert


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
