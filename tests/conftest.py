"""Fixtures: tiny random-weight encoders, a base model trained on them, and a stand-in for Wikipedia."""

import json
import os
from pathlib import Path

import open_clip
import pytest
import timm
import torch
from safetensors.torch import save_file

from fscil_demo import Recognizer
from fscil_demo.manifest import EncoderNames
from fscil_demo.model.encoders import load_encoders
from tests.helpers import BASE_COLOURS, write_class_folders
from tests.wikipedia_stand_in import serve_wikipedia
from trainer.config import TrainConfig
from trainer.folders import read_class_folders
from trainer.train import train


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, serve_wikipedia() as address:
        patch.setenv("FSCIL_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("FSCIL_CACHE", str(tmp_path_factory.mktemp("cache")))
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
    return load_encoders(tiny_names).text


@pytest.fixture(scope="session")
def base_folders(tmp_path_factory):
    return write_class_folders(tmp_path_factory.mktemp("data"), BASE_COLOURS, photos=15)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, tiny_names, base_folders):
    folder = tmp_path_factory.mktemp("model")
    train(read_class_folders(base_folders), TrainConfig(encoders=tiny_names)).save(folder)
    return folder


@pytest.fixture(scope="session")
def method(tiny_model):
    return Recognizer.load(tiny_model).method


@pytest.fixture
def recognizer(method):
    return Recognizer(method)
