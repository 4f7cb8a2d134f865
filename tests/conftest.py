"""Fixtures: tiny random-weight encoders, a base model trained on them, and a stand-in for Wikipedia."""

import json
import os
import shutil
from pathlib import Path

import open_clip
import pytest
import timm
import torch
from safetensors.torch import save_file

from benchmarks.serving import APP, PUBLIC, chromium, serving
from fscil_demo import Recognizer
from fscil_demo.model.encoders.towers import load_text
from fscil_demo.model.manifest import EncoderNames
from fscil_demo.paths import cache_folder
from tests.helpers import BASE_COLOURS, read_class_folders, write_class_folders
from tests.wikipedia_stand_in import serve_wikipedia
from trainer.config import TrainConfig
from trainer.recipe import BaseSession, train


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, serve_wikipedia() as address:
        patch.setenv("FSCIL_HOME", str(tmp_path_factory.mktemp("home")))
        cache = tmp_path_factory.mktemp("cache")
        if (converted := cache_folder() / "int8").is_dir():  # a minute saved, where the app has already run
            shutil.copytree(converted, cache / "int8")
        patch.setenv("FSCIL_CACHE", str(cache))
        patch.setenv("FSCIL_WIKIPEDIA_API", address)
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FSCIL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("FSCIL_TEST_DATA"):
        pytest.skip("FSCIL_TEST_DATA does not name a folder of real photos (see docs/development.md)")
    return Path(os.environ["FSCIL_TEST_DATA"])


@pytest.fixture(scope="session")
def tiny_names(tmp_path_factory):
    clip, vision = tmp_path_factory.mktemp("clip"), tmp_path_factory.mktemp("vision")
    torch.manual_seed(0)
    shape = {
        "embed_dim": 24,
        "vision_cfg": {"image_size": 224, "layers": 1, "width": 32, "head_width": 16, "patch_size": 56},
        "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 32, "heads": 2, "layers": 2},
    }
    (clip / "open_clip_config.json").write_text(json.dumps({"model_cfg": shape}))
    save_file(open_clip.CLIP(**shape).state_dict(), clip / "open_clip_model.safetensors")

    architecture, arguments = "vit_tiny_patch16_224", {"embed_dim": 16, "depth": 1, "num_heads": 2, "patch_size": 56}
    config = {"architecture": architecture, "num_classes": 0, "model_args": arguments, "pretrained_cfg": {}}
    (vision / "config.json").write_text(json.dumps(config))
    save_file(timm.create_model(architecture, num_classes=0, **arguments).state_dict(), vision / "model.safetensors")
    return EncoderNames(f"local-dir:{clip}", (f"local-dir:{vision}",))


@pytest.fixture(scope="session")
def tiny_options(tiny_names):
    return ["--clip", tiny_names.clip, "--vision", tiny_names.vision[0]]


@pytest.fixture(scope="session")
def tower(tiny_names):
    return load_text(tiny_names.clip)


@pytest.fixture(scope="session")
def base_folders(tmp_path_factory):
    return write_class_folders(tmp_path_factory.mktemp("data"), BASE_COLOURS, photos=15)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, tiny_names, base_folders):
    folder = tmp_path_factory.mktemp("model")
    train(BaseSession(read_class_folders(base_folders), TrainConfig(encoders=tiny_names))).save(folder)
    return folder


@pytest.fixture(scope="session")
def method(tiny_model):
    return Recognizer.load(tiny_model).method


@pytest.fixture
def recognizer(method):
    return Recognizer(method)


@pytest.fixture(scope="session")
def local(tiny_model, tmp_path_factory):
    """The app as its owner runs it."""
    folder = tmp_path_factory.mktemp("local")
    with serving([*APP, "--model", tiny_model], {"FSCIL_HOME": str(folder)}) as server:
        yield server, folder


@pytest.fixture(scope="session")
def public(tiny_model, tmp_path_factory):
    """The app as a Space runs it. Each browser and each client starts with nothing."""
    folder = tmp_path_factory.mktemp("public")
    with serving([*APP, "--model", tiny_model], PUBLIC | {"FSCIL_HOME": str(folder)}) as server:
        yield server, folder


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Its webcam shows a picture that is dark on the left and light on the right."""
    video = tmp_path_factory.mktemp("webcam") / "card.y4m"
    frame = b"FRAME\n" + (b"\x20" * 80 + b"\xe0" * 80) * 120 + b"\x60" * (160 * 120 // 2)
    video.write_bytes(b"YUV4MPEG2 W160 H120 F10:1 Ip A1:1 C420jpeg\n" + frame * 2)
    fakes = ("device-for-media-stream", "ui-for-media-stream")
    with chromium(*(f"--use-fake-{fake}" for fake in fakes), f"--use-file-for-fake-video-capture={video}") as started:
        yield started


@pytest.fixture
def visit(browser):
    contexts, errors = [], []

    def open_page(server, context=None, **options):
        contexts.append(context or browser.new_context(**{"viewport": {"width": 1440, "height": 1000}} | options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        page.locator("#map .point").first.wait_for(timeout=60_000)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def page(visit, public):
    return visit(public[0])
