"""What ``from fscil_demo import ...`` gives."""

import os
from pathlib import Path

from fscil_demo.inputs.collection.reader import open_collection
from fscil_demo.model.loading import load_method, method_for
from fscil_demo.paths import EMBEDDED_MODEL
from fscil_demo.recognition import recognizer
from fscil_demo.recognition.prediction import Detection, Prediction
from fscil_demo.storage.exports import is_export, read_export

__all__ = ["Detection", "Prediction", "Recognizer", "open_collection"]


class Recognizer(recognizer.Recognizer):
    """Recognises the base classes and whatever it is taught. It changes in place and keeps no history."""

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> "Recognizer":
        """Open the embedded base model, the one in the folder ``path``, or the exported workspace there."""
        place = EMBEDDED_MODEL if path is None else Path(os.path.expanduser(path))
        if not (os.path.isfile(place) or place.suffix.lower() == ".zip" or is_export(place)):
            return cls(load_method(place))
        export = read_export(place)
        method = method_for(export.base) if export.base else load_method(EMBEDDED_MODEL)
        return cls(method, export.taught_for(method))
