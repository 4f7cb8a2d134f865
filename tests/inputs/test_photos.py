import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from fscil_demo import FscilError, limits
from fscil_demo.inputs.photos import load_photo, to_jpeg
from fscil_demo.model.encoders.towers import to_pixels
from tests.helpers import encoded, photo_files


def corners():
    """Red at the upper left, blue at the upper right, grey elsewhere."""
    image = Image.new("RGB", (96, 64), (128, 128, 128))
    image.paste((220, 20, 20), (0, 0, 32, 32))
    image.paste((20, 20, 220), (64, 0, 96, 32))
    return image


def difference(one, other):
    return np.abs(np.asarray(one, dtype=float) - np.asarray(other, dtype=float)).mean()


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP"])
def test_every_format_gives_the_same_picture(file_format):
    assert difference(load_photo(encoded(corners(), file_format)), corners()) < 4


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, Image.Transpose.FLIP_LEFT_RIGHT),
        (3, Image.Transpose.ROTATE_180),
        (4, Image.Transpose.FLIP_TOP_BOTTOM),
        (5, Image.Transpose.TRANSPOSE),
        (6, Image.Transpose.ROTATE_90),
        (7, Image.Transpose.TRANSVERSE),
        (8, Image.Transpose.ROTATE_270),
    ],
)
@pytest.mark.parametrize("file_format", ["JPEG", "TIFF"])
def test_a_photo_is_turned_upright(orientation, stored, file_format):
    exif = Image.Exif()
    exif[0x0112] = orientation

    assert difference(load_photo(encoded(corners().transpose(stored), file_format, exif=exif)), corners()) < 4


@pytest.mark.parametrize(("ink", "paper"), [((0, 0, 0), (255, 255, 255)), ((255, 255, 255), (0, 0, 0))])
def test_ink_on_a_clear_background_stays_visible(ink, paper):
    drawing = Image.new("RGBA", (20, 20), (*ink, 0))
    ImageDraw.Draw(drawing).rectangle([5, 5, 15, 15], (*ink, 255))

    loaded = load_photo(encoded(drawing))

    assert (loaded.getpixel((10, 10)), loaded.getpixel((0, 0))) == (ink, paper)


def test_sixteen_bit_grey_is_rescaled_not_clipped():
    deep = Image.fromarray(np.array([[0, 128 * 257, 65535]], dtype=np.uint16))

    assert np.asarray(load_photo(encoded(deep)))[0, :, 0].tolist() == [0, 128, 255]


@pytest.mark.parametrize(
    ("lowest", "highest", "kind", "hot"),
    [
        (0, 1.02, np.float32, None),
        (0, 1023, np.uint16, 65535),
        (29_000, 30_000, np.uint16, None),
        (-5, 5, np.float32, np.nan),
    ],
)
def test_scientific_grey_looks_as_a_viewer_shows_it(lowest, highest, kind, hot):
    ramp = np.linspace(0, 1, 100)[None].repeat(100, 0)
    values = (lowest + (highest - lowest) * ramp).astype(kind)
    values[0, 0] = values[0, 0] if hot is None else hot

    assert difference(load_photo(encoded(Image.fromarray(values), "TIFF")).convert("L"), 255 * ramp) < 3


@pytest.mark.parametrize("mode", ["RGBA", "P", "I;16"])
def test_a_large_photo_that_is_converted_in_bands_has_no_seams(mode):
    ramp = Image.linear_gradient("L").resize((2001, 1601))
    large = Image.fromarray(np.asarray(ramp).astype(np.uint16) * 257) if mode == "I;16" else ramp.convert(mode)

    assert np.abs(np.asarray(load_photo(large), int) - np.asarray(load_photo(ramp))).max() <= 2


def test_a_turned_photo_with_a_mistyped_tag_is_read_upright():
    exif = Image.Exif()
    exif[0x0112], exif[0x0131] = 6, "abc"
    content = encoded(corners().transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif)

    mistyped = content.replace(b"\x01\x31\x00\x02", b"\x01\x1a\x00\x02")  # the resolution, as text

    assert mistyped != content
    assert difference(load_photo(mistyped), corners()) < 4


def test_cmyk_keeps_its_colours():
    assert difference(load_photo(encoded(corners().convert("CMYK"), "JPEG")), corners()) < 4


def test_an_object_at_the_edge_of_a_panorama_reaches_the_encoder():
    panorama = Image.new("RGB", (3000, 300), "white")
    panorama.paste((255, 0, 0), (0, 0, 200, 300))

    assert to_pixels([load_photo(panorama)], 224)[0, :, 100, 2].tolist() == [255, 0, 0]


def test_a_stored_photo_is_small_and_has_no_metadata():
    exif = Image.Exif()
    exif[0x010F] = "SecretCam"
    loaded = load_photo(encoded(corners().resize((3000, 2000)), "JPEG", exif=exif, comment="SecretNote"))

    assert loaded.size == (384, 256)
    assert b"Secret" not in to_jpeg(loaded)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (b"hello", "not a photo"), (encoded(corners(), "JPEG")[:-150], "cut off")],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, message):
    (tmp_path / "мой.jpg").write_bytes(content)

    with pytest.raises(FscilError, match=f"мой.jpg.*{message}"):
        load_photo(tmp_path / "мой.jpg")


@pytest.mark.parametrize(("limit", "message"), [("PHOTO_PIXELS", "megapixels"), ("PHOTO_BYTES", "MB")])
def test_a_photo_over_a_limit_is_refused(monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 100)

    with pytest.raises(FscilError, match=message):
        load_photo(encoded(corners()))


def test_a_folder_s_strays_are_not_photos(tmp_path):
    for name in ("a.JPG", "b.heic", "._a.JPG", ".DS_Store", "Thumbs.db", "notes.txt"):
        (tmp_path / name).touch()

    assert [file.name for file in photo_files(tmp_path)] == ["a.JPG", "b.heic"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF"]),
    st.integers(0, 400),
    st.binary(min_size=1, max_size=4),
)
def test_a_damaged_file_gives_a_picture_or_a_plain_error(file_format, place, damage):
    content = encoded(corners(), file_format)

    with contextlib.suppress(FscilError):
        assert load_photo(content[:place] + damage + content[place + len(damage) :]).mode == "RGB"


def test_real_files_from_devices_and_editors_load(real_data):
    loaded = {file.name: load_photo(file) for file in photo_files(real_data / "formats")}

    assert len(loaded) == 17
    assert all(np.asarray(picture).std() > 5 for picture in loaded.values())
    for turned in ("orientation_3.jpg", "orientation_6.jpg", "orientation_8.jpg"):
        assert difference(loaded[turned], loaded["orientation_1.jpg"]) < 4
