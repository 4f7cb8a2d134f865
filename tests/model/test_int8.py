"""The converted encoders, against the float ones."""

import onnx
import pytest
import torch
from PIL import Image, ImageDraw

from fscil_demo import FscilError, Recognizer
from fscil_demo.inputs.photos import load_photos
from fscil_demo.model.encoders import int8
from fscil_demo.model.encoders.device import DeviceSpec
from fscil_demo.model.encoders.towers import embed, load_towers, to_pixels
from fscil_demo.model.manifest import EncoderNames
from fscil_demo.paths import EXAMPLES

CPU, DINO = torch.device("cpu"), EncoderNames.vision[0]


@pytest.fixture(scope="module")
def images():
    handwriting = Image.new("RGB", (105, 105), "white")
    ImageDraw.Draw(handwriting).line([20, 30, 80, 30, 50, 80], "black", 3)
    return [*load_photos(sorted(EXAMPLES.glob("*/*-5.jpg"))), handwriting]


@pytest.fixture(scope="module")
def exact(images):
    return embed(load_towers(EncoderNames(), DeviceSpec(CPU, torch.float32)), images)


@pytest.mark.weights
def test_int8_features_are_close_to_float_and_do_not_depend_on_batch_mates(images, exact):
    towers = load_towers(EncoderNames(), DeviceSpec(CPU, torch.float32, int8=True))

    together = embed(towers, images)

    assert torch.cosine_similarity(together, exact).min() > 0.992
    assert torch.equal(together, torch.cat([embed(towers, [image]) for image in images]))


@pytest.mark.weights
def test_the_weights_for_a_cpu_without_vnni_cannot_overflow_and_are_still_close(images, exact, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"architecture": "x86_64", "avx2": True})
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")  # as a pipe has it on Windows
    monkeypatch.setenv("FSCIL_CACHE", str(tmp_path / "キャッシュ"))

    path = int8.converted_file("timm", DINO, download=int)

    weights = [onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer]
    assert 2 * 255 * max(abs(each.astype(int)).max() for each in weights if each.dtype == "int8") < 2**15
    size, start = int8.open_session(path)
    assert torch.cosine_similarity(torch.cat([*start(to_pixels(images, size))])[:, 0], exact[:, 512:]).min() > 0.985


@pytest.mark.weights
def test_what_was_taught_at_one_precision_holds_at_another(images, monkeypatch):
    monkeypatch.setenv("FSCIL_PRECISION", "float")
    in_floats = Recognizer.load()
    in_floats.enroll("Zorblet", sorted(EXAMPLES.glob("Zorblet/*[123].jpg")))
    in_floats.enroll("a correction", images[0])
    monkeypatch.delenv("FSCIL_PRECISION")

    answers = Recognizer(Recognizer.load().method, in_floats.taught).predict(images)

    assert (answers[0].label, answers[0].known, answers[2].label) == ("a correction", 1, "Zorblet")


def test_a_failed_conversion_leaves_nothing_and_a_damaged_one_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("FSCIL_CACHE", str(tmp_path))
    with pytest.raises(FscilError, match=r"timm has no weights.*FSCIL_PRECISION=float"):
        int8.converted_file("timm", "unknown", download=int)
    assert list(tmp_path.rglob("*.onnx")) == []

    (tmp_path / "cut.onnx").write_bytes(b"\x08")
    with pytest.raises(FscilError, match="Delete it"):
        int8.open_session(tmp_path / "cut.onnx")
