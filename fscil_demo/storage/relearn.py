"""What a base model learned of stored classes: read back if it is sound, or else learned again from the photos."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from fscil_demo.errors import FscilError, PhotoError
from fscil_demo.inputs.boxes import WHOLE, Box, clean_box
from fscil_demo.model.checkpoint import pack
from fscil_demo.model.method import Method, TaughtClass, UnlearnableError
from fscil_demo.recognition.finding.appearance import are_sound
from fscil_demo.recognition.recognizer import Recognizer
from fscil_demo.recognition.shots import Embedder
from fscil_demo.recognition.teaching import support_of
from fscil_demo.storage.history import History
from fscil_demo.storage.records import StoredClass

log = logging.getLogger(__name__)
_FINDING = "finding."


def restore(
    method: Method, history: History, classes: Sequence[StoredClass], in_memory: Mapping[int | None, TaughtClass]
) -> Recognizer:
    """Return the recognizer of these versions. Only those that are not ``in_memory``, by id, are read."""
    found = [in_memory.get(stored.id) or _read(method, history, stored) for stored in classes]
    whole = checked(method, [one for one in found if one])
    if whole and all(one and has_boxes(one) for one in found):
        return whole
    taught: list[TaughtClass] = []
    for stored, one in zip(classes, found, strict=True):
        sound = one and (whole or checked(method, [one]))
        if not (one and sound and has_boxes(one)):
            jpegs = history.photos(stored.photos)
            if one := made_findable(method, one, jpegs) if one and sound else relearn(method, stored, jpegs, taught):
                with contextlib.suppress(FscilError):  # a history that cannot be written to can still answer
                    save_learned(method, history, stored, one)
        taught += [one] if one else []
    return Recognizer(method, taught)


def checked(method: Method, taught: Sequence[TaughtClass]) -> Recognizer | None:
    """Return the recognizer of classes that came from a file, or None if the method cannot score with them."""
    with contextlib.suppress(LookupError, TypeError, ValueError, RuntimeError):
        recognizer, probe = Recognizer(method, taught), method.base.tensors["probes"][:1].float()
        fitting = all(one.features.shape[1:] == probe.shape[1:] for one in taught)
        dims = {one.views["feature"].shape[1] for one in taught if one.views}
        fitting = fitting and all(dim == method.patch_dim for dim in dims)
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
        support = support_of(method, stored.name, [*Embedder(method).shots(jpegs, boxes=stored.boxes)])
        blank = TaughtClass(stored.name, stored.description, support.features, stored.sessions)
        return method.learn([replace(blank, boxes=support.boxes, views=support.views)], known)[0]
    except (UnlearnableError, PhotoError) as error:
        log.warning('The class "%s" is left out. %s', stored.name, error)
        return None


def has_boxes(taught: TaughtClass) -> bool:
    """Say whether its photos have been searched for the thing. Those from history 2 and export 1 have not."""
    return len(taught.boxes) == len(taught.features)


def made_findable(
    method: Method, taught: TaughtClass, jpegs: Sequence[bytes], given: Sequence[Box | None] = ()
) -> TaughtClass:
    """Return a class with the boxes and views that it lacks. All that was learned of it stays as it is."""
    if len(jpegs) == len(taught.features) and method.patch_tower:
        with contextlib.suppress(PhotoError):
            support = support_of(method, taught.name, [*Embedder(method).shots(jpegs, boxes=given)])
            return replace(taught, boxes=support.boxes, views=support.views)
    return replace(taught, boxes=(WHOLE,) * len(taught.features))


def tensors_of(taught: TaughtClass) -> dict[str, Tensor]:
    """Return what is stored of a class beside its features."""
    finding = {"boxes": torch.tensor(taught.boxes, dtype=torch.float64).view(-1, 4), **taught.views}
    return {**taught.learned, **{_FINDING + name: tensor for name, tensor in finding.items()}}


def from_tensors(stored: StoredClass, features: Tensor, tensors: Mapping[str, Tensor]) -> TaughtClass:
    """Return the class that they were stored for. A ``ValueError`` says that they cannot be that."""
    learned = {name: tensor for name, tensor in tensors.items() if not name.startswith(_FINDING)}
    views = {name.removeprefix(_FINDING): tensor for name, tensor in tensors.items() if name not in learned}
    try:
        boxes = tuple(map(clean_box, views.pop("boxes", torch.empty(0, 4)).tolist()))
    except FscilError as error:
        raise ValueError(stored.name) from error
    photos = len(stored.photos)
    plain = all(tensor.dtype == torch.float32 and tensor.isfinite().all() for tensor in (features, *learned.values()))
    if not (plain and features.shape[:-1] == (photos,) and len(boxes) in (0, photos) and are_sound(views, photos)):
        raise ValueError(stored.name)
    return TaughtClass(stored.name, stored.description, features, stored.sessions, learned, boxes, views)


def save_learned(method: Method, history: History, stored: StoredClass, taught: TaughtClass) -> None:
    """Keep what the method learned of a version."""
    vectors = [row.tobytes() for row in taught.features.numpy().astype("<f4")]
    history.save_learned(stored, method.base.fingerprint, vectors, pack(tensors_of(taught)))


def _read(method: Method, history: History, stored: StoredClass) -> TaughtClass | None:
    with contextlib.suppress(SafetensorError, LookupError, TypeError, ValueError):
        vectors, content = history.learned(stored, method.base.fingerprint)
        features = np.frombuffer(b"".join(vectors), "<f4").reshape(len(stored.photos), method.embed([]).shape[1])
        if features.any(1).all():
            return from_tensors(stored, torch.from_numpy(features.copy()), safetensors.torch.load(content))
    return None
