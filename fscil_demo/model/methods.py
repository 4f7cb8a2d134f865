"""The methods by name."""

from fscil_demo.errors import FscilError
from fscil_demo.model.base import BaseModel
from fscil_demo.model.baselines import Bimc, Means, ZeroShot
from fscil_demo.model.lrt import Lrt
from fscil_demo.model.lrt_fast import LrtFast
from fscil_demo.model.method import Method
from fscil_demo.model.svt import Svt

METHODS: dict[str, type[Method]] = {
    "lrt-fast": LrtFast,
    "lrt": Lrt,
    "svt-cec": Svt,
    "svt-limit": Svt,
    "means": Means,
    "zero-shot": ZeroShot,
    "bimc": Bimc,
}


def method_for(base: BaseModel) -> Method:
    """Return the method that made this base model, holding it."""
    name = base.manifest.method
    if name not in METHODS:
        raise FscilError(f"This base model needs the method {name!r}; this FSCIL Demo has {', '.join(METHODS)}.")
    try:
        method = METHODS[name](base)
        scores = method.classifier(()).score(base.tensors["probes"][:1].float()).probabilities
        if scores.shape[1] != len(base.manifest.classes):
            raise LookupError("a name for each prototype")
    except (LookupError, TypeError, RuntimeError) as error:
        raise FscilError(f"This base model lacks what {name} needs ({error}). Train it again.") from error
    return method
