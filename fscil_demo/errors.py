"""The errors that users see, and text that is safe to show them."""

import re
from collections.abc import Mapping

# What would steer a terminal, start a line or turn the text around; and bytes that are not text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return text, such as a file's name, with a question mark for each character that is not fit to be shown."""
    return _UNPRINTABLE.sub("?", text)


class FscilError(Exception):
    """Something a user can put right. The message names the cause and the way out."""

    def __init__(self, *lines: str) -> None:
        super().__init__("\n".join(map(printable, lines)))


class PhotoError(FscilError):
    """A file cannot be read as a photo, and trying again would not help."""


class UnclearError(FscilError):
    """Input can mean several things. Giving one of ``choices`` as ``option`` settles it."""

    def __init__(self, question: str, option: str, choices: Mapping[str, str]) -> None:
        """Each of the choices has a few words on what it leads to."""
        super().__init__(question, *(f"  --{option} {_quoted(value)}: {result}" for value, result in choices.items()))
        self.question, self.option = printable(question), option
        self.choices = {value: printable(result) for value, result in choices.items()}


def _quoted(value: str) -> str:
    return value if re.fullmatch(r"[\w./-]+", value) else f'"{value}"'
