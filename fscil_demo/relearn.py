"""Learning a stored class again, for a base model that has not seen it."""

import logging
from collections.abc import Sequence

from fscil_demo.model.method import Method, Taught, UnlearnableError
from fscil_demo.photos import load_photos
from fscil_demo.records import StoredClass

log = logging.getLogger(__name__)


def relearn(method: Method, stored: StoredClass, jpegs: Sequence[bytes], known: Sequence[Taught]) -> Taught | None:
    """Return the class as learned from its stored photos, or None if that cannot be done."""
    if len(jpegs) != len(stored.sessions):  # erased meanwhile
        return None
    lesson = Taught(stored.name, stored.description, method.embed(load_photos(jpegs)), stored.sessions)
    try:
        return method.learn([lesson], known)[0]
    except UnlearnableError as error:
        log.warning("Left out under this base model: %s", error)
        return None
