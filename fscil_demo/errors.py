"""The one error type that users see."""


class FscilError(Exception):
    """Something a user can put right. The message names the cause and the way out."""
