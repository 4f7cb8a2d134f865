"""From a base model to the method that made it."""

import os
import pkgutil
from pathlib import Path

from fscil_demo.errors import FscilError
from fscil_demo.inputs.names import name_key
from fscil_demo.model.checkpoint import BaseCheckpoint
from fscil_demo.model.method import Method
from fscil_demo.model.registry import METHODS


def method_class(name: str) -> type[Method]:
    """Return the class of a registered method."""
    return pkgutil.resolve_name(METHODS[name].method)


def load_method(folder: Path) -> Method:
    """Return the method of the base model in this folder."""
    return method_for(BaseCheckpoint.load(Path(os.path.expanduser(folder))))


def method_for(base: BaseCheckpoint) -> Method:
    """Return the method that made this base model, holding it."""
    name = base.manifest.method
    if name not in METHODS:
        raise FscilError(f"This base model needs the method {name!r}; this FSCIL Demo has {', '.join(METHODS)}.")
    try:
        method = method_class(name)(base)
        probes, classes = base.tensors["probes"], base.manifest.classes
        if base.tensors["probe_classes"].shape != probes.shape[:1]:
            raise LookupError("a class for each held-out photo")
        scores = method.classifier(()).score(probes[:1].float()).probabilities
        if not scores.isfinite().all():
            raise LookupError("usable numbers")
        if not scores.shape[1] == len(classes) == len({name_key(name) for name in classes}):
            raise LookupError("a name for each prototype")
    except (LookupError, TypeError, ValueError, ArithmeticError, RuntimeError) as error:
        raise FscilError(f"This base model lacks what {name} needs ({error}). Train it again.") from error
    return method
