"""Teach an image classifier something new from a few photos, and forget nothing."""

from typing import TYPE_CHECKING

from fscil_demo.errors import FscilError

if TYPE_CHECKING:
    from fscil_demo.recognition.prediction import Prediction
    from fscil_demo.recognition.recognizer import Recognizer

__version__ = "0.3.0"
__all__ = ["FscilError", "Prediction", "Recognizer"]


def __getattr__(name: str) -> object:
    # torch takes seconds to import, and `fscil history` does not need it.
    if name in __all__:
        from fscil_demo.recognition import recognizer

        return getattr(recognizer, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
