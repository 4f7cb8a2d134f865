"""Where the trainer's results go."""

from pathlib import Path

from fscil_demo.errors import FscilError
from fscil_demo.model.manifest import MANIFEST_FILE
from fscil_demo.paths import writing

SETTINGS_FILE = "training.json"
CHECKPOINT_FILE = "checkpoint.pt"


def prepare_model_folder(out: Path, resumable: bool) -> None:
    """Make the folder, or refuse one that holds anything but an unfinished run."""
    with writing(out / MANIFEST_FILE, atomic=False):
        unfinished = resumable and (out / SETTINGS_FILE).is_file() and not (out / MANIFEST_FILE).exists()
        if any(out.iterdir()) and not unfinished:
            raise FscilError(f"{out} is not empty. Give --out a new folder, or delete this one first.")
