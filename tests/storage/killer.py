"""Kills 200 processes at work, and prints what each left. Its arguments are a base model and a folder.

Each is a fork of this one, which has torch loaded and no threads. It kills itself at a random one of the
moments at which SQLite reports progress, so that no clock is involved.
"""

import json
import os
import random
import shutil
import signal
import sqlite3
import sys
from pathlib import Path

from fscil_demo import Recognizer
from fscil_demo.storage.history import History
from fscil_demo.storage.workspace import Workspace
from fscil_demo.storage.workspace_list import WorkspaceList
from tests.helpers import CYAN, YELLOW, photos

KILLS = 200


def steps(method, path, export):
    """Yield after each confirmed step."""
    workspaces = WorkspaceList(History(path))  # migrates
    yield
    workspace = Workspace(method, workspaces, "new")
    for step in (
        lambda: workspace.enroll("Rex", photos(YELLOW)),
        lambda: workspace.enroll("Rex", photos(YELLOW, 2, start=3)),
        lambda: workspace.retire("Rex"),
        workspace.undo,
        lambda: Workspace(method, workspaces, "imported").adopt(export, choose=True),
        lambda: workspace.remove("Rex"),
    ):
        step()
        yield


def contents(path):
    history = History(path)
    assert history.rows("pragma integrity_check") == [("ok",)]
    tables = ("events", "versions", "lives", "photos", "features", "learned", "workspaces")
    counts = [history.rows(f"select count(*) from {table}")[0][0] for table in tables]
    classes = [
        [(c.name, len(history.photos(c.photos))) for c in history.classes(w)] for w in ("default", "new", "imported")
    ]
    current = WorkspaceList(history).current()
    history.close()
    return [counts, classes, current]


def main(model, folder):
    method, path, fixture = Recognizer.load(model).method, folder / "run.sqlite", Path(__file__).parents[1] / "fixtures"
    source = Workspace(method, WorkspaceList(History(folder / "source.sqlite")))
    source.enroll("Fido", photos(CYAN))
    export, connect, clock = source.export(), sqlite3.connect, {"now": 0, "kill": -1}

    def tick(*_):
        clock["now"] += 1
        if clock["now"] == clock["kill"]:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("pragma cache_size = 1")  # so that half a step does reach the file
        connection.execute("pragma synchronous = off")  # a killed process's writes are kept either way
        connection.set_trace_callback(tick)
        connection.set_progress_handler(tick, 40)
        return connection

    shutil.copy(fixture / "history-1.sqlite", path)
    expected = [contents(path) for _ in steps(method, path, export)]
    shutil.copy(fixture / "history-1.sqlite", path)
    sqlite3.connect = watched
    list(steps(method, path, export))
    sqlite3.connect, outcomes = connect, []
    for moment in random.Random(0).sample(range(1, clock["now"]), KILLS):
        shutil.copy(fixture / "history-1.sqlite", path)
        reader, writer = os.pipe()
        if not (child := os.fork()):
            sqlite3.connect = watched
            clock.update(now=0, kill=moment)
            for _ in steps(method, path, export):
                os.write(writer, b".")
            os._exit(0)
        os.close(writer)
        killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        confirmed, mid_write = len(os.read(reader, 99)), path.with_name("run.sqlite-journal").exists()
        os.close(reader)
        left = contents(path)
        outcomes.append([killed, mid_write, confirmed, expected.index(left) + 1 if left in expected else None])
        path.with_name("run.sqlite-journal").unlink(missing_ok=True)
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
