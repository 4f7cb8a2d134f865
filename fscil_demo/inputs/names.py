"""Names and descriptions as people type them."""

import unicodedata
from collections.abc import Sequence

from fscil_demo import limits
from fscil_demo.errors import FscilError


def clean_name(name: str, what: str = "name") -> str:
    """Return the name with its spacing tidied, or refuse it."""
    tidy = _clean(name, what, limits.NAME_CHARACTERS)
    if not any(unicodedata.category(character)[0] in "LNPS" for character in tidy):
        raise FscilError(f'The {what} is empty. Type one, such as "my mug".')
    return tidy


def clean_description(description: str | None) -> str:
    """Return the description with its spacing tidied; "" stands for none."""
    return _clean(description or "", "description", limits.DESCRIPTION_CHARACTERS)


def name_key(name: str) -> str:
    """Return what two spellings of one cleaned name have in common."""
    return unicodedata.normalize("NFKC", name).casefold()


def check_photo_count(name: str, photos: int) -> None:
    """Refuse a class with too many photos."""
    if photos > limits.PHOTOS_PER_CLASS:
        raise FscilError(f'"{name}" would have {photos:,} photos. Use at most {limits.PHOTOS_PER_CLASS} for a class.')


def check_class_count(classes: int) -> None:
    """Refuse a workspace with too many classes."""
    if classes > limits.TAUGHT_CLASSES:
        raise FscilError(f"At most {limits.TAUGHT_CLASSES:,} classes can be taught, and this would make {classes:,}.")


def listed(names: Sequence[str], most: int = 3) -> str:
    """Return "a, b and c", or "a, b, c and 7 more"."""
    *first, last = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names or [""]
    return f"{', '.join(first)} and {last}" if first else last


def count(number: int, noun: str) -> str:
    """Return "1 photo" or "3 photos"."""
    return f"{number:,} {noun if number == 1 else noun + ('es' if noun.endswith('s') else 's')}"


def taught_from(photos: int) -> str:
    """Return "3 photos", or "words alone" for none."""
    return count(photos, "photo") if photos else "words alone"


def _clean(text: str, what: str, limit: int) -> str:
    if not isinstance(text, str):
        raise FscilError(f"The {what} must be text, not {type(text).__name__}.")
    if len(text) > limit:
        raise FscilError(f"The {what} has {len(text):,} characters. Shorten it to {limit:,} or fewer.")
    # Control characters would steer a terminal, and lone surrogates cannot be stored.
    visible = "".join(" " if unicodedata.category(c) in ("Cc", "Cs") or c in "\ufeff\u200b" else c for c in text)
    return " ".join(unicodedata.normalize("NFC", visible).split())
