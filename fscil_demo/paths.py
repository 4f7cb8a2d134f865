"""Where the shipped files, the user's data and the caches live."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from fscil_demo.errors import FscilError

_APP = "fscil-demo"
PACKAGE = Path(__file__).parent

# A wheel holds the assets inside the package; a checkout and a Space hold them beside it.
CHECKOUT = None if (PACKAGE / "assets").is_dir() else PACKAGE.parent
ASSETS = (CHECKOUT or PACKAGE) / "assets"
EMBEDDED_MODEL = ASSETS / "base-model"
EXAMPLES = ASSETS / "examples"
EXAMPLE_SCENE = ASSETS / "scene.jpg"  # all the embedded examples in one room


def data_folder() -> Path:
    """Return the folder of the history: ``FSCIL_HOME``, or the system's place for user data."""
    return Path(os.environ.get("FSCIL_HOME") or platformdirs.user_data_dir(_APP, appauthor=False)).expanduser()


def cache_folder() -> Path:
    """Return the folder of what can be computed again: ``FSCIL_CACHE``, or the system's cache."""
    return Path(os.environ.get("FSCIL_CACHE") or platformdirs.user_cache_dir(_APP, appauthor=False)).expanduser()


@contextmanager
def writing(path: Path, atomic: bool = True) -> Iterator[Path]:
    """Give the place to write a file, and turn a failure into a plain error.

    Args:
        atomic: write beside it and rename at the end, so that a file is whole or as it was.
    """
    partial = path.with_name(f".{os.getpid()}-{threading.get_ident()}-{path.name}") if atomic else path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            if atomic:
                with partial.open("ab") as file:  # or a power cut could leave the name without the content
                    os.fsync(file.fileno())
                partial.replace(path)
        finally:
            if atomic:
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise FscilError(f"Cannot write {path}: {error.strerror}. Make room, or choose another place.") from error
