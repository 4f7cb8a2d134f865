"""Nothing is lost by accident, and nothing is kept that was deleted."""

import json
import random

import pytest

from fscil_demo import FscilError
from fscil_demo.recognition.shots import Embedder
from fscil_demo.storage.history import History
from fscil_demo.storage.records import Event
from fscil_demo.storage.workspace import Workspace
from fscil_demo.storage.workspace_list import WorkspaceList
from tests.helpers import CYAN, PINK, YELLOW, photo, photos


@pytest.fixture
def reopen(method, home):
    return lambda: Workspace(method, WorkspaceList(History()))


@pytest.fixture
def shot(method):
    return next(Embedder(method).shots([photo(PINK)]))


def counts(workspace):
    return {one.name: len(one.photos) for one in workspace.state().classes.values()}


def try_photo(workspace, file, image):
    workspace.record_predictions([file], workspace.recognizer().predict(image))


def test_a_lineage_stays_the_same_class_while_another_tab_swaps_the_names(reopen):
    mine, other = reopen(), reopen()
    mine.enroll("A", photos(YELLOW, 3))
    mine.enroll("B", photos(CYAN, 2))
    first = mine.state().find("A").lineage
    other.rename("A", "C")
    other.rename("B", "A")

    mine.remove(first)

    assert counts(mine) == {"A": 2}
    with pytest.raises(FscilError, match="removed meanwhile"):
        other.remove(first)
    assert [event.name for event in mine.history.events("default")] == [None, "A", None, "B", None]


def test_deleting_a_class_leaves_an_earlier_one_of_the_same_name(reopen):
    workspace = reopen()
    first = workspace.enroll("Rex", photos(YELLOW, 3))
    workspace.retire("Rex")
    workspace.enroll("Fido", photos(CYAN, 2))
    workspace.rename("Fido", "Rex")

    workspace.remove("Rex")

    assert workspace.go_back(first.id).summary() == "Went back to an earlier step"
    assert counts(reopen()) == {"Rex": 3}


def test_nothing_of_a_deleted_class_is_left_in_the_file_and_other_lines_stay(reopen, home):
    workspace = reopen()
    try_photo(workspace, "secret-file.png", photo(YELLOW, 9))
    workspace.enroll("Fido", photos(CYAN))
    workspace.enroll("Secret one", photos(YELLOW), "A secret description.")
    try_photo(workspace, "secret-file.png", photo(YELLOW, 9))
    try_photo(workspace, "fido.png", photo(CYAN, 9))
    workspace.record([Event("experiment", "2 classes", detail=json.dumps({"classes": ["Fido", "Secret one"]}))])
    workspace.rename("Secret one", "Secret two")
    workspace.drop_photo(workspace.state().find("Secret two").photos[0])
    late = workspace.recognizer().predict(photo(YELLOW, 9))
    workspace.retire("Secret two")

    workspace.remove("Secret two")
    workspace.record_predictions(["secret-late.png"], late)

    assert b"secret" not in b"".join(file.read_bytes() for file in home.iterdir()).lower()
    lines = [event.summary(with_accuracy=False) for event in workspace.history.events("default")]
    assert {"Taught Fido from 3 photos", "Taught a class (since deleted) from 3 photos"} <= {*lines}
    assert any(line.startswith("Tried fido.png: Fido") for line in lines)


def test_no_name_survives_in_a_file_of_many_pages(reopen, home):
    workspace, rng = reopen(), random.Random(0)
    names = [f"name-{rng.getrandbits(64):x}" for _ in range(40)]
    for name in names:
        workspace.enroll(name)
        workspace.record([Event("predict", name, file=f"{name}-{n}.png", probability=1) for n in range(20)])

    for name in rng.sample(names, 20):
        workspace.remove(name)

    content = (home / "history.sqlite").read_bytes()
    assert {name for name in names if name.encode() in content} == counts(workspace).keys()


def test_an_undone_class_can_be_deleted_and_going_back_says_what_is_missing(reopen):
    workspace = reopen()
    workspace.enroll("Fido", photos(CYAN, 2))
    both = workspace.enroll("Rex", photos(YELLOW))
    undone = workspace.undo()
    assert [one.name for one in workspace.history.retired("default")] == ["Rex"]

    with pytest.raises(FscilError, match="changed since"):
        workspace.remove_retired(both.id)
    workspace.remove_retired(undone.id)

    assert workspace.history.rows("select count(*) from photos") == [(2,)]
    assert "without 1 class that cannot come back" in workspace.go_back(both.id).summary()


def test_a_new_correction_replaces_the_old_and_can_be_undone(reopen, shot):
    workspace = reopen()
    workspace.enroll("Rex", photos(YELLOW))
    workspace.enroll("a word")

    for name in ("Rex", "a word", "Wiskers", "Whiskers", "whiskers"):
        workspace.correct(shot, name)

    assert counts(reopen()) == {"Rex": 3, "a word": 0, "Whiskers": 1}
    assert workspace.recognizer().predict(photo(PINK, 1))[0].label == "Whiskers"
    workspace.undo()
    workspace.undo()
    assert counts(workspace) == {"Rex": 3, "a word": 0, "Wiskers": 1}


def test_a_replaced_correction_does_not_keep_a_deleted_class_s_photo(reopen, shot, home):
    workspace = reopen()
    for name in ("Wiskers", "Whiskers"):
        workspace.correct(shot, name)

    workspace.remove("Whiskers")

    assert not any(trace in (home / "history.sqlite").read_bytes() for trace in (b"iskers", shot.jpeg[-200:]))


@pytest.mark.parametrize(
    "damage",
    [
        "delete from features",
        "delete from features where rowid = 2",
        "update features set vector = x'00ff' where rowid = 1",
        "update features set vector = zeroblob(length(vector))",
        "delete from learned",
        "update learned set tensors = 'junk' where rowid = 1",
        "update learned set tensors = substr(tensors, 1, 200)",
        "update learned set tensors = x'02000000000000007b7d' where rowid = 2",  # a sound file, with no tensors
    ],
)
def test_what_was_learned_is_learned_again_once_from_the_photos(reopen, method, monkeypatch, damage):
    workspace = reopen()
    workspace.enroll("Rex", photos(YELLOW))
    workspace.enroll("Fido", photos(CYAN))

    workspace.history.write(damage)

    answers = reopen().recognizer().predict([photo(YELLOW, 9), photo(CYAN, 9)])
    assert [answer.label for answer in answers] == ["Rex", "Fido"]
    monkeypatch.setattr(method, "learn", None)
    assert len(reopen().recognizer().taught) == 2


def test_a_class_whose_photos_are_damaged_too_does_not_lock_the_workspace(reopen):
    reopen().enroll("Rex", photos(YELLOW))
    reopen().enroll("Fido", photos(CYAN))
    History().write("delete from features")
    History().write("update photos set jpeg = x'00' where rowid = 1")
    workspace = reopen()

    with pytest.raises(FscilError, match="damaged"):
        workspace.enroll("Rex", photos(YELLOW))
    workspace.remove("Rex")

    assert [one.name for one in workspace.recognizer().taught] == ["Fido"]
