"""The Space's folder, its upload to a stand-in for the Hub, ZeroGPU, and the downloaded examples."""

import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import gradio as gr
import pytest
from huggingface_hub import SpaceCard
from playwright.sync_api import expect

from benchmarks.serving import PUBLIC, serving
from fscil_demo.cli import main
from fscil_demo.inputs import examples
from fscil_demo.paths import EXAMPLES
from fscil_demo.sharing import requirements, space
from fscil_demo.ui import launch
from tests.browsing import teach, try_photos, verdict
from tests.helpers import CYAN, YELLOW, encoded, photos, run, write_class_folders


@contextmanager
def loopback(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class DeviceApi(BaseHTTPRequestHandler):
    """ZeroGPU's device API, as spaces/zero/api.py calls it. It has no GPU to lend."""

    calls: list

    def do_POST(self):
        self.calls.append(self.path)
        self.send_response(200 if self.path == "/startup-report" else 503)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def environment(tmp_path):
    """A new one, in the Space's Python if that is on PATH."""
    wanted = shutil.which("python3.12")
    usable = wanted and not subprocess.run([wanted, "-c", "import ensurepip"], capture_output=True).returncode
    subprocess.run([wanted if usable else sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    yield tmp_path / "env" / "bin" / "python"
    shutil.rmtree(tmp_path / "env")  # gigabytes, which pytest would keep


@pytest.mark.weights
@pytest.mark.parametrize("hardware", ["cpu", "zerogpu"])
def test_the_folder_installed_as_the_builder_does_teaches_and_recognises(hardware, environment, visit, home, tmp_path):
    folder, quillpods = tmp_path / "space", sorted(EXAMPLES.glob("Quillpod/*"))
    pack = write_class_folders(tmp_path / "Colours", {"lemon": YELLOW, "lagoon": CYAN}, photos=2)
    run(main, "enroll", "Zorblet", *sorted(EXAMPLES.glob("Zorblet/*"))[:3], "--workspace", "toys")
    options = ["--hardware", hardware, "--workspace", "toys", "--examples", pack]
    assert run(main, "deploy", "someone/demo", "--dry-run", folder, *options).exit_code == 0
    gradio = f"gradio[oauth,mcp]=={SpaceCard.load(folder / 'README.md').data.sdk_version}"
    install = ["install", "--quiet", "--no-compile", "-r", "requirements.txt"]
    added = [gradio, "uvicorn>=0.14.0", "websockets>=10.4", "spaces"]
    subprocess.run([environment, "-m", "pip", *install, *added], cwd=folder, check=True)
    DeviceApi.calls = []

    with loopback(DeviceApi) as address:
        zero_gpu = {"SPACES_ZERO_GPU": "true", "SPACES_ZERO_DEVICE_API_URL": address} if hardware == "zerogpu" else {}
        variables = PUBLIC | zero_gpu | {"FSCIL_HOME": str(tmp_path / "new")}
        with serving([environment, folder / "app.py"], variables, tmp_path) as server:
            page = visit(server)
            teach(page, "Quillpod", quillpods[:3])
            for photo, name in ((quillpods[3], "Quillpod"), (EXAMPLES / "Zorblet" / "zorblet-4.jpg", "Zorblet")):
                try_photos(page, photo)
                verdict(page).to_have_text(name)
            expect(page.locator("#examples")).to_contain_text("lagoon")

    assert DeviceApi.calls == (["/startup-report"] if zero_gpu else [])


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
    assert {"torch==2.11.0", "torchvision==0.26.0"} <= set(pins.split())
    assert not {"pydantic", "spaces"} & {pin.partition("=")[0] for pin in pins.split()}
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


def test_pins_that_the_builder_cannot_install_are_refused_before_anything_is_uploaded(home, monkeypatch):
    monkeypatch.setattr(requirements, "pins", lambda _: "pydantic==1.10.0\n")
    monkeypatch.setattr(space, "HfApi", None)

    result = run(main, "deploy", "someone/demo")

    assert (result.exit_code, result.stdout) == (1, "")
    assert "nothing was uploaded" in result.stderr
    assert "pydantic==1.10.0" in result.stderr


def test_housekeeping_goes_on_after_any_error(monkeypatch):
    monkeypatch.setattr(launch, "_FIRST_ANSWER_SECONDS", 0)
    monkeypatch.setattr(launch, "_TIDY_SECONDS", 0)
    rounds = iter(range(3))

    def third_ends_it():
        if next(rounds) == 2:
            raise SystemExit

    with pytest.raises(SystemExit):
        launch.keep_house([lambda: 1 / 0], [lambda: {}["key"], third_ends_it])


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
