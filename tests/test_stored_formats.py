"""Files as released versions wrote them. Never regenerate these: add a migration."""

import shutil
from pathlib import Path

import pytest

from fscil_demo import Recognizer
from fscil_demo.history import History
from fscil_demo.paths import EXAMPLES
from fscil_demo.workspace import Workspace

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def history(tmp_path):
    return History(shutil.copy(FIXTURES / "history-1.sqlite", tmp_path / "history.sqlite"))


def test_history_version_1_opens_whole(history):
    classes = [(one.name, one.description, len(one.sessions)) for one in history.classes("default")]

    assert classes == [("Zorblet", "A violet toy with three eyes.", 2), ("zebra", "", 0)]
    assert [event.kind for event in history.events("default")] == ["remove", "predict", "enroll", "enroll", "enroll"]


@pytest.mark.weights
def test_history_version_1_still_recognises_its_classes(history):
    recognizer = Workspace(Recognizer.load().method, history, "default").recognizer()

    assert recognizer.predict(EXAMPLES / "Zorblet" / "zorblet-4.jpg")[0].label == "Zorblet"


def test_base_model_version_1_opens_and_knows_its_held_out_photos():
    recognizer = Recognizer.load(FIXTURES / "base-model-1")

    assert recognizer.classes == ["Quillpod", "Tumblewick", "Zorblet"]
    assert recognizer.base_accuracy() == 1
