"""The errors that users see."""


class FscilError(Exception):
    """Something a user can put right. The message names the cause and the way out."""


class PhotoError(FscilError):
    """A file cannot be read as a photo, and trying again would not help."""
