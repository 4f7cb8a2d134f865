"""Every limit on input. Each is well above real use; docs/reference.md lists them."""

PHOTO_BYTES = 100 * 2**20
PHOTO_PIXELS = 128_000_000
WEBP_AND_AVIF_PIXELS = 64_000_000  # their decoders need twice the memory
DECODING_BYTES = 1_100 * 2**20  # for all photos that are being decoded at one time
PHOTOS_PER_CLASS = 500
TAUGHT_CLASSES = 2_000
NAME_CHARACTERS = 200
DESCRIPTION_CHARACTERS = 50_000
ZIP_BYTES = 8 * 2**30  # unpacked
ZIP_FILES = 250_000
LABEL_FILE_BYTES = 64 * 2**20
TABLE_CELLS = 10_000_000
PHOTOS_PER_REQUEST = 20_000  # through the page or the HTTP API
REQUEST_BYTES = 8 * 2**20  # of a request that is not an upload
EXPERIMENT_SEEDS = 20

# Only where others can reach the app. The owner's data has no quota and never expires.
VISITOR_UPLOAD_BYTES = 256 * 2**20  # one file
VISITOR_UPLOAD_RATE = 2 * 2**30  # bytes in UPLOAD_MINUTES
VISITOR_PHOTOS_PER_REQUEST = 2_000
VISITOR_STORED_BYTES = 512 * 2**20
VISITOR_ANSWERS = 10_000  # kept in a workspace's history
VISITOR_WORKSPACES = 50
VISITOR_REQUESTS_PER_MINUTE = 1_200
VISITOR_PHOTOS_PER_MINUTE = 4_000
VISITOR_IDLE_DAYS = 30
ALL_STORED_BYTES = 16 * 2**30
ALL_UPLOAD_RATE = 8 * 2**30
ALL_REQUESTS_PER_MINUTE = 30_000
ALL_PHOTOS_PER_MINUTE = 20_000
UPLOAD_MINUTES = 10  # how long an upload or a download may wait on the disk
