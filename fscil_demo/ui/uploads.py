"""Uploaded files, as the browser describes them.

Handlers take these raw, since Gradio's own decoding fails on a bad file with no message.
"""

from pathlib import Path
from typing import Any

from gradio.utils import get_upload_folder

from fscil_demo.errors import FscilError
from fscil_demo.photos import load_photo

Upload = dict[str, Any]

_NOT_FOR_BROWSERS = (".heic", ".heif", ".hif", ".tif", ".tiff", ".mpo")


def uploaded_path(upload: Upload) -> Path:
    """Return where the upload is. Nothing outside the upload folder is ever read."""
    path = Path(upload.get("path") or "").resolve()
    if not path.is_relative_to(Path(get_upload_folder()).resolve()) or not path.is_file():
        raise FscilError("An uploaded photo is no longer on the server. Add it again.")
    return path


def gallery_paths(items: list[Upload] | None) -> list[Path]:
    """Return the files in a gallery."""
    return [uploaded_path(item.get("image") or item.get("video") or {}) for item in items or ()]


def viewable(path: Path) -> Path:
    """Return the file, or a lossless copy of what we read from it if browsers cannot show its format."""
    if path.suffix.lower() not in _NOT_FOR_BROWSERS:
        return path
    copy = path.with_name(path.name + ".png")
    load_photo(path).save(copy)
    return copy
