"""What a base model learned of stored classes: read back if it is sound, or else learned again from the photos."""

import contextlib
import logging
from collections.abc import Mapping, Sequence

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError

from fscil_demo.errors import FscilError, PhotoError
from fscil_demo.model.checkpoint import pack
from fscil_demo.model.method import Method, TaughtClass, UnlearnableError
from fscil_demo.recognition.recognizer import Recognizer
from fscil_demo.storage.history import History
from fscil_demo.storage.records import StoredClass

log = logging.getLogger(__name__)


def restore(
    method: Method, history: History, classes: Sequence[StoredClass], in_memory: Mapping[int | None, TaughtClass]
) -> Recognizer:
    """Return the recognizer of these versions. Only those that are not ``in_memory``, by id, are read."""
    found = [in_memory.get(stored.id) or _read(method, history, stored) for stored in classes]
    whole = checked(method, [one for one in found if one])
    if whole and all(found):
        return whole
    taught: list[TaughtClass] = []
    for stored, one in zip(classes, found, strict=True):
        sound = one and (whole or checked(method, [one]))
        if not sound and (one := relearn(method, stored, history.photos(stored.photos), taught)):
            with contextlib.suppress(FscilError):  # a history that cannot be written to can still answer
                save_learned(method, history, stored, one)
        taught += [one] if one else []
    return Recognizer(method, taught)


def checked(method: Method, taught: Sequence[TaughtClass]) -> Recognizer | None:
    """Return the recognizer of classes that came from a file, or None if the method cannot score with them."""
    with contextlib.suppress(LookupError, TypeError, ValueError, RuntimeError):
        recognizer, probe = Recognizer(method, taught), method.base.tensors["probes"][:1].float()
        fitting = all(one.features.shape[1:] == probe.shape[1:] for one in taught)
        if fitting and recognizer.classifier.score(probe).probabilities.isfinite().all():
            return recognizer
    return None


def relearn(
    method: Method, stored: StoredClass, jpegs: Sequence[bytes], known: Sequence[TaughtClass]
) -> TaughtClass | None:
    """Return the class as learned from its stored photos, or None if that cannot be done."""
    if len(jpegs) != len(stored.sessions):  # erased meanwhile
        return None
    try:
        support = TaughtClass(stored.name, stored.description, Recognizer(method).embed(jpegs), stored.sessions)
        return method.learn([support], known)[0]
    except (UnlearnableError, PhotoError) as error:
        log.warning('The class "%s" is left out. %s', stored.name, error)
        return None


def save_learned(method: Method, history: History, stored: StoredClass, taught: TaughtClass) -> None:
    """Keep what the method learned of a version."""
    vectors = [row.tobytes() for row in taught.features.numpy().astype("<f4")]
    history.save_learned(stored, method.base.fingerprint, vectors, pack(taught.learned))


def _read(method: Method, history: History, stored: StoredClass) -> TaughtClass | None:
    with contextlib.suppress(SafetensorError, LookupError, TypeError, ValueError):
        vectors, content = history.learned(stored, method.base.fingerprint)
        features = np.frombuffer(b"".join(vectors), "<f4").reshape(len(stored.photos), method.embed([]).shape[1])
        learned = safetensors.torch.load(content)
        if np.isfinite(features).all() and features.any(1).all() and all(t.isfinite().all() for t in learned.values()):
            return TaughtClass(
                stored.name, stored.description, torch.from_numpy(features.copy()), stored.sessions, learned
            )
    return None
