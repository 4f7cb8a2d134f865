"""The Space's folder, its upload to a stand-in for the Hub, ZeroGPU, and the downloaded examples."""

import functools
import hashlib
import json
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import venv
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import gradio as gr
import pytest
import torch
from huggingface_hub import SpaceCard

from benchmarks.client import Visitor
from benchmarks.serving import PUBLIC, serving
from fscil_demo import examples
from fscil_demo.cli import main
from fscil_demo.paths import EXAMPLES
from tests.helpers import CYAN, YELLOW, encoded, photos, run, write_class_folders


@contextmanager
def loopback(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.weights
def test_the_folder_installed_from_its_own_requirements_serves_a_prediction(home, tmp_path):
    folder, python, zorblets = (
        tmp_path / "space",
        tmp_path / "env" / "bin" / "python",
        sorted(EXAMPLES.glob("Zorblet/*")),
    )
    pack = write_class_folders(tmp_path / "Colours", {"lemon": YELLOW, "lagoon": CYAN}, photos=2)
    run(main, "enroll", "Zorblet", *zorblets[:3], "--workspace", "toys")
    assert (
        run(main, "deploy", "someone/demo", "--dry-run", folder, "--workspace", "toys", "--examples", pack).exit_code
        == 0
    )
    venv.create(tmp_path / "env", with_pip=True)
    install = [python, "-m", "pip", "install", "--quiet", "--no-compile", "-r", "requirements.txt"]
    subprocess.run(install, cwd=folder, check=True)

    with serving([python, folder / "app.py"], PUBLIC | {"FSCIL_HOME": str(tmp_path / "new")}, tmp_path) as server:
        visitor = Visitor(server.url)
        assert visitor.api("predict", visitor.upload(zorblets[3]))[0]["label"] == "Zorblet"
        assert "lagoon" in json.dumps(visitor.config)
    subprocess.run(["rm", "-rf", tmp_path / "env"], check=True)  # gigabytes, which pytest would keep


def test_the_card_and_the_pins_suit_zero_gpu_and_nothing_private_goes_along(home, tmp_path):
    (home / "history.sqlite").parent.mkdir()
    run(main, "workspaces", "private")

    run(main, "deploy", "someone/demo", "--hardware", "zerogpu", "--dry-run", tmp_path / "space")

    card, pins = (
        SpaceCard.load(tmp_path / "space" / "README.md").data,
        (tmp_path / "space" / "requirements.txt").read_text(),
    )
    assert (card.sdk, card.sdk_version, card.python_version, card.app_file) == (
        "gradio",
        gr.__version__,
        "3.12",
        "app.py",
    )
    assert len(card.short_description) <= 60
    assert card["preload_from_hub"][0] == "timm/vit_base_patch32_clip_224.openai open_clip_model.safetensors"
    assert {"torch==2.11.0", "torchvision==0.26.0", "spaces==0.51.3"} <= set(pins.split())
    assert {path.name for path in (tmp_path / "space").iterdir()} == {
        "app.py",
        "README.md",
        "requirements.txt",
        "fscil_demo",
        "assets",
    }
    assert "not empty" in run(main, "deploy", "someone/demo", "--dry-run", tmp_path / "space").stderr
    assert "USER/NAME" in run(main, "deploy", "demo", "--dry-run", tmp_path / "other").stderr


def test_a_model_with_local_encoders_is_refused(home, tiny_model, tmp_path):
    assert (
        "local folder" in run(main, "deploy", "someone/demo", "--model", tiny_model, "--dry-run", tmp_path / "s").stderr
    )


class Hub(BaseHTTPRequestHandler):
    """Knows no Space until one is created, and takes every file inline."""

    calls: list

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.calls.append((self.path, body))
        created = any(path == "/api/repos/create" for path, _ in self.calls)
        reply = {"url": f"http://{self.headers['Host']}/spaces/someone/demo", "id": "someone/demo"}
        if "/preupload/" in self.path:
            reply = {
                "files": [
                    {"path": f["path"], "uploadMode": "regular", "shouldIgnore": False}
                    for f in json.loads(body)["files"]
                ]
            }
        elif "/commit/" in self.path:
            reply = {"commitUrl": reply["url"] + "/commit/" + "a" * 40, "commitOid": "a" * 40}
        elif "/buckets/" in self.path:
            reply = {
                "url": f"http://{self.headers['Host']}/buckets/someone/store",
                "id": "someone/store",
                "private": True,
            }
            reply |= {"createdAt": "2027-01-01T00:00:00.000Z", "size": 0, "totalFiles": 0}
        elif "/tree/" in self.path:
            reply = []
        elif self.path.endswith("/variables"):
            reply = {}
        self.send_response(200 if created else 404)
        self.send_header("X-Error-Code", "" if created else "RepoNotFound")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


def test_deploying_creates_the_space_on_its_hardware_mounts_the_bucket_and_uploads(home):
    Hub.calls = []
    command = [sys.executable, "-c", "from fscil_demo.cli import main; main()", "deploy", "someone/demo"]
    with loopback(Hub) as address:
        environment = os.environ | {"HF_ENDPOINT": address, "HF_TOKEN": "made-up", "HF_HUB_DISABLE_XET": "1"}
        subprocess.run([*command, "--hardware", "zerogpu", "--bucket", "someone/store"], env=environment, check=True)

    def sent(part):
        return b"".join(body for path, body in Hub.calls if part in path)

    assert json.loads(sent("/repos/create")).items() >= {"sdk": "gradio", "hardware": "zero-a10g"}.items()
    assert json.loads(sent("/volumes"))["volumes"][0]["mountPath"] == "/data"
    assert b"FSCIL_HOME" in sent("/variables")
    assert b'"assets/base-model/model.safetensors"' in sent("/commit/")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_only_bulk_embedding_asks_for_the_gpu_in_a_fork_and_the_cpu_steps_in_without_quota(method, monkeypatch):
    requests, quota = [], [1]

    def in_a_fork(function, *arguments):
        requests.append(len(arguments[0]))
        if not quota:
            raise gr.Error("No quota left.")
        quota.pop()
        fork, sent = multiprocessing.get_context("fork"), pickle.dumps(arguments)
        ours, theirs = fork.Pipe()
        fork.Process(target=lambda: theirs.send(function(*pickle.loads(sent))), daemon=True).start()
        assert ours.poll(120)
        return ours.recv()

    monkeypatch.setitem(
        sys.modules, "spaces", SimpleNamespace(GPU=lambda duration: lambda f: functools.partial(in_a_fork, f))
    )
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    from fscil_demo.zero_gpu import bulk_camera

    camera, images = bulk_camera(method), photos(YELLOW, 60)

    for some in (images[:5], images, images):
        features = torch.stack([shot.feature for shot in camera.shots(some)])
        assert torch.cosine_similarity(features, method.embed(some)).min() > 0.999
    assert requests == [60, 60]


def test_examples_are_checked_resumed_credited_and_offered(home, tmp_path, monkeypatch):
    source = write_class_folders(tmp_path / "source", {"lemon_tart": YELLOW}, photos=3)
    sums = {
        f"lemon_tart/{file.name}": hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(source.glob("*/*"))
    }
    (tmp_path / "list.json").write_text(json.dumps({"credit": "Drawn.", "sha256": sums}))
    monkeypatch.setattr(examples, "PINNED_LIST", tmp_path / "list.json")
    last, right = source / "lemon_tart" / "002.png", (source / "lemon_tart" / "002.png").read_bytes()

    with loopback(functools.partial(SimpleHTTPRequestHandler, directory=source)) as address:
        monkeypatch.setenv("FSCIL_EXAMPLES_URL", address)
        last.write_bytes(encoded(photos(CYAN)[0]))
        assert "checksum differs" in run(main, "examples").stderr
        assert len(examples.load_packs()) == 1
        last.write_bytes(right)
        (source / "lemon_tart" / "000.png").unlink()
        assert "Drawn." in run(main, "examples").stdout

    pack = examples.load_packs()[0]
    assert (pack.credit, [(one.name, len(one.photos)) for one in pack.examples]) == ("Drawn.", [("lemon tart", 3)])


def test_the_pinned_list_names_one_commit_and_its_licence():
    pinned = json.loads(Path(examples.PINNED_LIST).read_bytes())

    assert len(pinned["address"].split("/")[-2]) == 40
    assert "CC BY 4.0" in pinned["credit"]
    assert {len(checksum) for checksum in pinned["sha256"].values()} == {64}
