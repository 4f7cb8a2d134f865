"""Files as released versions wrote them. Never regenerate these: add a migration."""

import shutil
import sqlite3
from pathlib import Path

import pytest
import safetensors.numpy

from fscil_demo import Recognizer
from fscil_demo.paths import EXAMPLE_SCENE, EXAMPLES
from fscil_demo.storage.history import History
from fscil_demo.storage.workspace import Workspace
from fscil_demo.storage.workspace_list import WorkspaceList
from tests.helpers import IN_THE_SCENE

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def history(tmp_path):
    return History(shutil.copy(FIXTURES / "history-1.sqlite", tmp_path / "history.sqlite"))


def test_history_version_1_opens_whole(history):
    classes = [(one.name, one.description, len(one.sessions)) for one in history.classes("default")]

    assert classes == [("Zorblet", "A violet toy with three eyes.", 2), ("zebra", "", 0)]
    assert [event.kind for event in history.events("default")] == ["remove", "predict", "enroll", "enroll", "enroll"]


@pytest.mark.weights
def test_history_version_1_still_recognises_its_classes(history):
    recognizer = Workspace(Recognizer.load().method, WorkspaceList(history)).recognizer()

    assert recognizer.predict(EXAMPLES / "Zorblet" / "zorblet-4.jpg")[0].label == "Zorblet"


def test_migrating_version_1_keeps_every_photo_and_tensor_and_each_visitor_s_own(tmp_path):
    path, visitor = shutil.copy(FIXTURES / "history-1.sqlite", tmp_path / "history.sqlite"), "visitor " + "a" * 64
    with sqlite3.connect(path) as old:
        for table in ("events", "classes"):
            old.execute(f"update {table} set workspace = ?", [visitor])
        jpegs = [jpeg for (jpeg,) in old.execute("select jpeg from photos order by id")]
        model, content = old.execute("select model, tensors from learned order by class_id").fetchone()
    old.close()

    workspaces = WorkspaceList(History(path), visitor)

    zorblet, _ = workspaces.history.classes(workspaces.address(workspaces.current()))
    vectors, tensors = workspaces.history.learned(zorblet, model)
    before, after = safetensors.numpy.load(content), safetensors.numpy.load(tensors)
    assert workspaces.history.photos(zorblet.photos) == jpegs
    assert b"".join(vectors) == before.pop("features").tobytes()
    assert {name: each.tolist() for name, each in after.items()} == {
        name: each.tolist() for name, each in before.items()
    }
    assert WorkspaceList(workspaces.history).names() == ["default"]
    assert workspaces.history.classes("default") == []


@pytest.mark.weights
def test_history_version_2_opens_whole_and_can_be_undone(tmp_path):
    workspaces = WorkspaceList(History(shutil.copy(FIXTURES / "history-2.sqlite", tmp_path / "history.sqlite")))
    workspace = Workspace(Recognizer.load().method, workspaces, workspaces.current())

    assert (workspaces.names(), list(workspace.state().classes)) == (["toys", "default"], ["zorblet"])
    workspace.undo()
    assert workspace.recognizer().predict(EXAMPLES / "Quillpod" / "quillpod-4.jpg")[0].label == "Quillpod"


@pytest.mark.weights
def test_export_version_1_still_recognises_its_classes():
    recognizer = Recognizer.load(FIXTURES / "export-1.zip")

    assert [(one.name, len(one.features)) for one in recognizer.taught] == [("Zorblet", 2), ("Quillpod", 2)]
    assert recognizer.predict(EXAMPLES / "Zorblet" / "zorblet-4.jpg")[0].label == "Zorblet"


def test_base_model_version_1_opens_and_knows_its_held_out_photos():
    recognizer = Recognizer.load(FIXTURES / "base-model-1")

    assert recognizer.classes == ["Quillpod", "Tumblewick", "Zorblet"]
    assert recognizer.base_accuracy() == 1


@pytest.mark.weights
@pytest.mark.parametrize(
    "file", ["history-1.sqlite", "history-2.sqlite", "history-3.sqlite", "export-1.zip", "export-2.zip"]
)
def test_the_classes_of_every_format_can_be_found_in_a_scene(file, tmp_path):
    path = shutil.copy(FIXTURES / file, tmp_path / file)
    if file.endswith(".zip"):
        recognizer = Recognizer.load(path)
    else:
        workspaces = WorkspaceList(History(path))
        recognizer = Workspace(Recognizer.load().method, workspaces, workspaces.current()).recognizer()

    found = {one.label: one.box for one in recognizer.detect(EXAMPLE_SCENE)[0]}

    assert found["Zorblet"].iou(IN_THE_SCENE["Zorblet"]) > 0.5
