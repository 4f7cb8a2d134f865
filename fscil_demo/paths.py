"""Where the shipped files, the user's data and the caches live."""

import os
from pathlib import Path

import platformdirs

_APP = "fscil-demo"
_PACKAGE = Path(__file__).parent

# A wheel holds the assets inside the package; a checkout and a Space hold them beside it.
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent / "assets"
EMBEDDED_MODEL = ASSETS / "base-model"
EXAMPLES = ASSETS / "examples"


def data_folder() -> Path:
    """Return the folder of the history: ``FSCIL_HOME``, or the system's place for user data."""
    return Path(os.environ.get("FSCIL_HOME") or platformdirs.user_data_dir(_APP, appauthor=False)).expanduser()


def cache_folder() -> Path:
    """Return the folder of what can be computed again: ``FSCIL_CACHE``, or the system's cache."""
    return Path(os.environ.get("FSCIL_CACHE") or platformdirs.user_cache_dir(_APP, appauthor=False)).expanduser()
