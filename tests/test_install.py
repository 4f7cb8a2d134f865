"""The package works outside the checkout. It is installed with no network, beside this environment's dependencies."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from benchmarks.serving import serving
from fscil_demo.paths import EXAMPLES

ROOT = Path(__file__).parent.parent
SHIPPED = ("fscil_demo", "trainer", "assets", "pyproject.toml", "requirements.txt", "README.md", "LICENSE")
PIP = (sys.executable, "-m", "pip", "--quiet")
OFFLINE = ("--no-deps", "--no-build-isolation", "--no-index")

pytestmark = pytest.mark.weights


def call(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def wheel(source):
    call(*PIP, "wheel", *OFFLINE, "--wheel-dir", source / "dist", source)
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for arguments in (("init",), ("add", "."), (*identity, "commit", "-m", "Copy")):
        call("git", *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_enrolls_predicts_and_serves(package, tmp_path, home):
    source, site = tmp_path / "source", tmp_path / "site"
    source.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    call(*PIP, "install", *OFFLINE, "--target", site, package(source))
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    fscil, photos = site / "bin" / "fscil", sorted((EXAMPLES / "Quillpod").iterdir())

    assets = call(sys.executable, "-c", "import fscil_demo.paths as p; print(p.ASSETS)", **elsewhere)
    call(fscil, "enroll", "Quillpod", *photos[:3], **elsewhere)

    assert Path(assets.strip()) == site / "fscil_demo" / "assets"
    assert json.loads(call(fscil, "predict", photos[3], "--json", **elsewhere))["label"] == "Quillpod"
    with serving([fscil, "serve"], elsewhere["env"], tmp_path) as server:
        assert "Teach it something new" in httpx2.get(f"{server.url}/config", timeout=60, trust_env=False).text
