"""A Space's ``requirements.txt``, and whether the Space's builder can install it."""

import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

from fscil_demo.errors import FscilError
from fscil_demo.paths import CHECKOUT

PYTHON = "3.12"
_ZERO_GPU_PINS = {"torch": "2.11.0", "torchvision": "0.26.0"}  # the newest torch that ZeroGPU's docs list
# The builder chooses pydantic's version, through Gradio's extras. The app never imports the other two.
_LEFT_OUT = ("pydantic", "accelerate", "uv")


def pins(hardware: str) -> str:
    """Return the file's text. The Space gets the versions that work here."""
    lines = importlib.metadata.requires("fscil-demo") if CHECKOUT is None else _listed(CHECKOUT)
    names = [re.split(r"[^\w-]", line)[0] for line in lines or () if line and "extra ==" not in line]
    versions = {name: importlib.metadata.version(name).partition("+")[0] for name in names if name not in _LEFT_OUT}
    versions |= _ZERO_GPU_PINS if hardware == "zerogpu" else {}
    return "".join(f"{name}=={version}\n" for name, version in versions.items())


def check_resolves(file: Path, gradio_version: str) -> None:
    """Resolve the file for the builder's platform, together with all that the builder adds. Nothing is installed."""
    added = f"gradio[oauth,mcp]=={gradio_version}\nuvicorn>=0.14.0\nwebsockets>=10.4\nspaces\n"
    platform = ("--python-version", PYTHON, "--python-platform", "x86_64-manylinux_2_36", "--python", sys.executable)
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--color", "never", *platform, str(file), "-"]
    result = subprocess.run(command, input=added, capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode:
        raise FscilError(
            "Cannot confirm that the Space would build, so nothing was uploaded.",
            *result.stderr.strip().splitlines(),
            "The Space gets the versions that are installed here. If those conflict, install FSCIL Demo in a new "
            "environment and deploy from there.",
        )


def _listed(checkout: Path) -> list[str]:
    return (checkout / "requirements.txt").read_text("utf-8").splitlines()
