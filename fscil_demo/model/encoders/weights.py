"""Finding pretrained weights by name: in a folder, in the cache, or on the Hugging Face Hub."""

import logging
from pathlib import Path

import httpx2
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from fscil_demo.errors import FscilError
from fscil_demo.model.manifest import LOCAL

log = logging.getLogger(__name__)


def weights_file(repository: str, filename: str) -> Path:
    """Return the file, and use the network only if it is not on this machine yet."""
    if repository.startswith(LOCAL):
        path = Path(repository.removeprefix(LOCAL)) / filename
        if not path.is_file():
            raise FscilError(f"The encoder's weights are not at {path}. Put them back, or train the base model again.")
        return path
    cached = try_to_load_from_cache(repository, filename)
    if isinstance(cached, str):
        return Path(cached)
    log.info("Downloading %s. This happens once.", repository)
    try:
        return Path(hf_hub_download(repository, filename))
    except (OSError, RuntimeError, httpx2.HTTPError) as error:
        raise FscilError(
            f"Cannot download the pretrained weights {repository} from huggingface.co "
            f"({str(error.__cause__ or error).partition(chr(10))[0]}). "
            "Check the network and the free disk space, unset HF_HUB_OFFLINE if it is set, and try again. "
            "They are needed only once."
        ) from error
