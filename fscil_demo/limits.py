"""Every limit on input. Each is well above real use; docs/reference.md lists them."""

PHOTO_BYTES = 100 * 2**20
PHOTO_PIXELS = 128_000_000
PHOTOS_PER_CLASS = 500
TAUGHT_CLASSES = 2_000
NAME_CHARACTERS = 200
DESCRIPTION_CHARACTERS = 50_000
