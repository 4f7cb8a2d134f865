"""Teach an image classifier something new from a few photos, and forget nothing."""

from typing import TYPE_CHECKING

from fscil_demo.errors import FscilError
from fscil_demo.version import __version__

if TYPE_CHECKING:
    from fscil_demo.public import Detection, Prediction, Recognizer, open_collection

__all__ = ["Detection", "FscilError", "Prediction", "Recognizer", "__version__", "open_collection"]


def __getattr__(name: str) -> object:
    # torch takes seconds to import, and `fscil history` does not need it.
    if name in __all__:
        import fscil_demo.public

        return getattr(fscil_demo.public, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
