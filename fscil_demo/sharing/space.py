"""The folder of a Hugging Face Space, and its upload."""

import functools
import importlib.metadata
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import httpx2
from huggingface_hub import HfApi, SpaceCard, SpaceCardData, SpaceHardware, Volume
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalTokenNotFoundError
from huggingface_hub.utils import validate_repo_id

from fscil_demo.errors import FscilError
from fscil_demo.inputs.examples import CREDIT_FILE, Pack
from fscil_demo.inputs.photos import load_scene, to_jpeg
from fscil_demo.model.checkpoint import BaseCheckpoint
from fscil_demo.model.encoders.networks import clip_repository
from fscil_demo.model.manifest import LOCAL
from fscil_demo.paths import ASSETS, EMBEDDED_MODEL, EXAMPLES, PACKAGE, writing
from fscil_demo.sharing import requirements
from fscil_demo.storage.exports import Export

_HARDWARE = {"cpu": SpaceHardware.CPU_BASIC, "zerogpu": SpaceHardware.ZERO_A10G}
_GRADIO_VERSION = importlib.metadata.version("gradio")
_MOUNT = "/data"
_APP = '''"""Launches the page. Written by `fscil deploy`."""

import os

from fscil_demo.cli import serve

if __name__ == "__main__":
    os.chdir(os.path.dirname(os.path.abspath(__file__)))
    serve(default_map={options!r})
'''
_CARD = """
# FSCIL Demo

Show it a few photos of something new and give it a name. A moment later it recognises that thing and still knows what
it knew: few-shot class-incremental learning, live. The page says what it keeps of your photos, and for how long.

{credits}
"""


@dataclass(frozen=True)
class Space:
    """What a Space serves."""

    name: str  # USER/NAME
    hardware: str
    model: Path
    packs: Sequence[Pack]
    start: Export | None  # the classes that every visitor starts with

    def __post_init__(self) -> None:
        check_hub_name(self.name, "Space")

    def write(self, folder: Path) -> None:
        """Write the Space's files into a new or empty folder."""
        base = BaseCheckpoint.load(self.model)
        if any(name.startswith(LOCAL) for name in (base.manifest.encoders.clip, *base.manifest.encoders.vision)):
            raise FscilError(f"{self.model} uses encoders from a local folder. A Space needs ones from the Hub.")
        with writing(folder / "app.py", atomic=False) as app:
            if any(folder.iterdir()):
                raise FscilError(f"{folder} is not empty. Give a new folder, or delete this one first.")
            unwanted = shutil.ignore_patterns("__pycache__", "assets", ".*")
            shutil.copytree(PACKAGE, folder / "fscil_demo", ignore=unwanted)
            shutil.copytree(ASSETS, folder / "assets", ignore=unwanted)
            options: dict[str, object] = {"examples": self._write_packs(folder)}
            if self.model.resolve() != EMBEDDED_MODEL.resolve():
                base.save(folder / "model")
                options["model"] = "model"
            if self.start:
                self.start.write(folder / "start.zip")
                options["start_from"] = "start.zip"
            (folder / "requirements.txt").write_text(requirements.pins(self.hardware), "utf-8")
            (folder / "README.md").write_text(self._card(base), "utf-8")
            app.write_text(_APP.format(options=options), "utf-8")

    def upload(self, folder: Path, bucket: str | None, private: bool) -> str:
        """Create or update the Space from a written folder, if that would build. Returns its address."""
        requirements.check_resolves(folder / "requirements.txt", _GRADIO_VERSION)
        api, hardware = HfApi(), _HARDWARE[self.hardware]
        try:
            exists = api.repo_exists(self.name, repo_type="space")
            has = functools.partial(api.file_exists, self.name, repo_type="space")
            if exists and has("app.py") and not has("fscil_demo/cli.py"):
                raise FscilError(f"{self.name} holds another app, which would be overwritten. Choose another name.")
            url = api.create_repo(
                self.name,
                repo_type="space",
                space_sdk="gradio",
                space_hardware=hardware,
                private=private,
                exist_ok=True,
            )
            if exists:
                api.request_space_hardware(self.name, hardware)
                if private:
                    api.update_repo_settings(self.name, private=True, repo_type="space")
            if bucket:
                api.create_bucket(bucket, private=True, exist_ok=True)
                if not api.bucket_info(bucket).private:
                    raise FscilError(f"The bucket {bucket} is public, and would show visitors' photos. Use another.")
                api.set_space_volumes(self.name, [Volume(type="bucket", source=bucket, mount_path=_MOUNT)])
                for variable, value in (("FSCIL_HOME", _MOUNT), ("FSCIL_BUCKET", bucket)):
                    api.add_space_variable(self.name, variable, value)
            ours = ["fscil_demo/*", "assets/*", "packs/*", "model/*", "start.zip"]
            api.upload_folder(repo_id=self.name, repo_type="space", folder_path=folder, delete_patterns=ours)
        except (HfHubHTTPError, LocalTokenNotFoundError, httpx2.HTTPError, OSError) as error:
            raise FscilError(
                *f"Cannot deploy {self.name}: {error}".splitlines(),
                "Log in with `hf auth login` and a token that may write. "
                "A CPU Space needs a paid plan; a free account can use --hardware zerogpu.",
            ) from error
        return str(url)

    def _write_packs(self, folder: Path) -> list[str]:
        """Photos are written as the app stores them: small, and without metadata."""
        written = []
        for number, pack in enumerate(pack for pack in self.packs if pack.folder != EXAMPLES):
            written.append(f"packs/{number + 1}/{pack.title}")
            for example in pack.examples:
                for place, photo in enumerate(example.photos, 1):
                    with writing(folder / written[-1] / example.name / f"{place:03}.jpg", atomic=False) as path:
                        path.write_bytes(to_jpeg(load_scene(photo)))
            (folder / written[-1] / CREDIT_FILE).write_text(pack.credit, "utf-8")
        return written

    def _card(self, base: BaseCheckpoint) -> str:
        encoders = base.manifest.encoders
        weights = [f"{clip_repository(encoders.clip)} open_clip_model.safetensors"]
        weights += [f"timm/{name} model.safetensors" for name in encoders.vision]
        header = SpaceCardData(
            title="FSCIL Demo",
            emoji="🔭",
            colorFrom="red",
            colorTo="blue",
            sdk="gradio",
            sdk_version=_GRADIO_VERSION,
            python_version=requirements.PYTHON,
            app_file="app.py",
            license="mit",
            short_description="Teach it something new from a few photos",
            preload_from_hub=weights,
        )
        credits = "\n\n".join(pack.credit for pack in self.packs if pack.credit)
        return str(SpaceCard(f"---\n{header.to_yaml()}\n---\n{_CARD.format(credits=credits)}"))


def check_hub_name(name: str, what: str) -> None:
    """Refuse anything but USER/NAME."""
    try:
        validate_repo_id(name)
        if "/" in name:
            return
    except HFValidationError:
        pass
    raise FscilError(f"Name the {what} as USER/NAME, with letters, digits, '-', '_' and '.'.")
