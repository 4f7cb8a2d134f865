import sqlite3
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fscil_demo import FscilError, Recognizer
from fscil_demo.model.baselines import Means
from fscil_demo.model.checkpoint import BaseCheckpoint
from fscil_demo.recognition.shots import Embedder, Enrollment
from fscil_demo.storage.exports import read_export
from fscil_demo.storage.history import History
from fscil_demo.storage.workspace import Workspace
from fscil_demo.storage.workspace_list import WorkspaceList, expire_visitors
from tests.helpers import CYAN, PINK, YELLOW, photo, photos, with_settings

QUERIES = [photo(colour, 9) for colour in (YELLOW, CYAN, PINK)]


@pytest.fixture
def reopen(method, home):
    return lambda name="default", method=method: Workspace(method, WorkspaceList(History()), name)


def test_every_step_is_recorded_with_its_time(reopen):
    workspace, start = reopen(), datetime.now(UTC).replace(microsecond=0)

    workspace.enroll("Rex", photos(YELLOW))
    workspace.record_predictions(["rex.png"], workspace.recognizer().predict(QUERIES[0]))
    workspace.retire("REX")

    removed, tried, taught = History().events("default")
    assert (taught.kind, taught.name, taught.photos, taught.base_accuracy) == ("enroll", "Rex", 3, 1.0)
    assert (tried.kind, tried.name, tried.file) == ("predict", "Rex", "rex.png")
    assert (removed.kind, removed.name) == ("retire", "Rex")
    assert start <= datetime.fromisoformat(taught.time) <= datetime.fromisoformat(removed.time)


def test_reopening_gives_the_same_answers_without_learning_again(reopen, method, monkeypatch):
    workspace = reopen()
    workspace.enroll("Robert'); drop table classes;--", photos(YELLOW), "A yellow thing.")
    workspace.enroll("just a word")
    monkeypatch.setattr(method, "learn", None)

    assert reopen().recognizer().predict(QUERIES) == workspace.recognizer().predict(QUERIES)


def test_workspaces_are_kept_apart(reopen):
    reopen("one").enroll("Rex", photos(YELLOW))

    assert reopen("two").recognizer().taught == ()
    assert History().events("two") == []
    with pytest.raises(FscilError, match="No class"):
        reopen("two").retire("Rex")


def test_a_step_that_another_process_overtakes_is_redone_on_top_of_it(reopen):
    app, command_line, interrupted = reopen(), reopen(), []

    def overtake(stage):
        if stage.loss is not None and not interrupted:
            interrupted.append(command_line.enroll("Rex", photos(YELLOW, 2, start=5)))

    app.teach([Enrollment("Rex", [*Embedder(app.method).shots(photos(YELLOW))])], overtake)

    for workspace in (app, command_line, reopen()):
        assert workspace.recognizer().taught[0].sessions == (1, 1, 2, 2, 2)


def test_simultaneous_enrollments_all_land(reopen):
    shared, names = reopen(), [f"class {number}" for number in range(6)]

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: (shared if n % 2 else reopen()).enroll(names[n], photos(YELLOW, 1, n)), range(6)))

    assert sorted(one.name for one in reopen().recognizer().taught) == names


def test_a_failed_write_leaves_no_half_step(reopen, monkeypatch):
    workspace = reopen()

    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(workspace.history, "record", full)
        with pytest.raises(FscilError, match="disk is full"):
            workspace.enroll("Rex", photos(YELLOW))

    assert workspace.recognizer().taught == ()
    assert History().classes("default") == []


def test_another_base_model_learns_the_classes_again_from_their_photos(reopen, method):
    reopen().enroll("Rex", photos(YELLOW))
    original = reopen().recognizer().predict(QUERIES)

    other = reopen(method=with_settings(method, description_weight=0.9))

    assert other.recognizer().predict(QUERIES[0])[0].label == "Rex"
    assert reopen().recognizer().predict(QUERIES) == original
    other.enroll("Rex", photos(YELLOW, 1, start=5))
    assert len(reopen().recognizer().taught[0].features) == 4


def test_a_class_that_another_method_cannot_learn_is_left_out_but_not_lost(reopen, method):
    for name in ("word", "other word"):
        reopen().enroll(name)
    means = reopen(
        method=Means(BaseCheckpoint(method.base.manifest.model_copy(update={"method": "means"}), method.base.tensors))
    )

    assert means.recognizer().taught == ()
    means.retire("other word")

    assert [one.name for one in reopen().recognizer().taught] == ["word"]


def test_erasing_a_class_wipes_its_photos_from_the_file(reopen, home):
    workspace = reopen()
    workspace.enroll("Rex", photos(YELLOW, 1), "A secret description.")
    (jpeg,) = workspace.history.photos(workspace.history.classes("default")[0].photos)
    assert jpeg[-200:] in (home / "history.sqlite").read_bytes()

    workspace.remove("Rex")

    content = b"".join(file.read_bytes() for file in home.iterdir())
    assert jpeg[-200:] not in content
    assert b"secret" not in content


def test_the_credit_follows_the_description(reopen):
    workspace = reopen()

    def source():
        return workspace.history.classes("default")[0].source

    workspace.enroll("Rex", description="From an article.", source="the article")
    workspace.enroll("Rex", photos(YELLOW))
    assert source() == "the article"
    workspace.enroll("Rex", description="My own words.")
    assert source() == ""


def test_a_damaged_history_is_left_as_it_is(home):
    home.mkdir()
    (home / "history.sqlite").write_bytes(b"not a database" * 100)

    with pytest.raises(FscilError, match="damaged"):
        History()

    assert (home / "history.sqlite").read_bytes() == b"not a database" * 100


def test_a_newer_history_is_refused(home):
    History().close()
    sqlite3.connect(home / "history.sqlite").execute("pragma user_version = 99").connection.close()

    with pytest.raises(FscilError, match="newer"):
        History()


def test_an_unusable_data_folder_is_named(home):
    home.write_text("a file")

    with pytest.raises(FscilError, match="FSCIL_HOME"):
        History()


def test_a_read_only_history_can_be_read_and_says_why_it_cannot_be_changed(reopen):
    workspace = reopen()
    workspace.enroll("Rex", photos(YELLOW))
    workspace.history.rows("pragma query_only = on")

    with pytest.raises(FscilError, match="readonly.*Nothing was changed"):  # noqa: RUF043
        workspace.retire("Rex")

    assert workspace.recognizer().predict(QUERIES[0])[0].label == "Rex"


def test_undo_steps_back_one_at_a_time_and_going_back_can_itself_be_undone(reopen):
    workspace, answers = reopen(), []

    def now():
        return reopen().recognizer().predict(QUERIES)

    for step in (
        lambda: workspace.enroll("Rex", photos(YELLOW)),
        lambda: workspace.enroll("Fido", photos(CYAN)),
        lambda: workspace.rename("rex", "Max"),
        lambda: workspace.drop_photo(workspace.state().find("Max").photos[1]),
        lambda: workspace.retire("Fido"),
    ):
        answers.append(now())
        last = step()
    final = now()
    for earlier in reversed(answers):
        workspace.undo()
        assert now() == earlier
    with pytest.raises(FscilError, match="nothing to undo"):
        workspace.undo()

    workspace.go_back(last.id)
    assert now() == final
    workspace.undo()
    assert now() == answers[0]


def test_an_undo_button_never_takes_back_someone_else_s_later_step(reopen):
    mine = reopen().enroll("Rex", photos(YELLOW))
    reopen().enroll("Fido", photos(CYAN))

    with pytest.raises(FscilError, match="changed since"):
        reopen().undo(mine.id)


def test_no_workspace_can_go_back_to_another_s_step(reopen):
    theirs = reopen("theirs").enroll("Rex", photos(YELLOW))

    with pytest.raises(FscilError, match="cannot go back"):
        reopen("mine").go_back(theirs.id)


def test_a_class_is_erased_from_every_step_under_all_its_names(reopen):
    workspace = reopen()
    first = workspace.enroll("Rex", photos(YELLOW))
    workspace.rename("Rex", "Max")
    with pytest.raises(FscilError, match="No class"):
        workspace.remove("Rex")
    workspace.enroll("Rex", photos(CYAN, 2))

    workspace.remove("Rex")
    assert [(one.name, len(one.photos)) for one in reopen().state().classes.values()] == [("Max", 3)]
    workspace.retire("Max")
    workspace.remove("Max")

    workspace.go_back(first.id)
    assert workspace.recognizer().taught == ()
    assert workspace.history.rows("select count(*) from photos union all select count(*) from features") == [(0,), (0,)]


@pytest.mark.parametrize("new_name", ["Fido", "RED", " "])
def test_a_rename_that_would_merge_classes_is_refused(reopen, new_name):
    workspace = reopen()
    workspace.enroll("Rex", photos(YELLOW))
    workspace.enroll("Fido", photos(CYAN))

    with pytest.raises(FscilError, match=r"already a class|empty"):
        workspace.rename("Rex", new_name)


def test_only_visitors_expire_and_deleting_everything_leaves_no_trace(method, home):
    history = History()
    owner, visitor = (Workspace(method, WorkspaceList(history, who), "mine") for who in ("", "visitor 1"))
    for workspace in (owner, visitor):
        workspace.enroll("Secret name", photos(YELLOW))

    for workspace in (owner, visitor):
        workspace.record_predictions(["a", "b", "c"], workspace.recognizer().predict(QUERIES))

    expire_visitors(history, idle_seconds=3600, answers=1)
    assert [[event.file for event in history.events(each.address)] for each in (owner, visitor)] == [
        ["c", "b", "a", None],
        ["c", None],
    ]
    assert visitor.recognizer().taught
    expire_visitors(history, idle_seconds=-1, answers=1)
    assert (len(owner.recognizer().taught), len(visitor.recognizer().taught)) == (1, 0)
    owner.workspaces.delete_all()

    content = b"".join(file.read_bytes() for file in home.iterdir())
    assert b"ecret name" not in content
    assert b"JFIF" not in content


ACTIONS = ["enroll", "enroll", "enroll", "remove", "undo", "export and import", "restart"]


@settings(max_examples=30, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 2)), max_size=9))
def test_any_sequence_of_steps_ends_as_it_does_in_memory(method, tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("sequence")

    def opened(name):
        return Workspace(method, WorkspaceList(History(folder / "history.sqlite")), name)

    workspace, memory, earlier = opened("first"), Recognizer(method), []
    for number, (action, which) in enumerate(steps):
        name, images = ("Rex", "red", "Fido")[which], photos((YELLOW, CYAN, PINK)[which], 1 + number % 2, number)
        if action == "enroll" or (action == "remove" and name in [one.name for one in memory.taught]):
            earlier.append(memory.taught)
            for target in (workspace, memory):
                forget = workspace.retire if target is workspace else memory.remove
                target.enroll(name, images) if action == "enroll" else forget(name)
        elif action == "undo" and earlier:
            workspace.undo()
            memory = Recognizer(method, earlier.pop())
        elif action == "export and import":
            workspace.export().write(folder / "moved.zip")
            workspace, earlier = opened(f"import {number}"), [()]
            workspace.adopt(read_export(folder / "moved.zip"))
        elif action == "restart":
            workspace = opened(workspace.name)

    assert workspace.recognizer().predict(QUERIES) == memory.predict(QUERIES)
    assert opened(workspace.name).recognizer().predict(QUERIES) == memory.predict(QUERIES)
