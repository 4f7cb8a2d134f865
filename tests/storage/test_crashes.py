import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fscil_demo import FscilError
from fscil_demo.storage.history import History
from fscil_demo.storage.workspace import Workspace
from fscil_demo.storage.workspace_list import WorkspaceList
from tests.helpers import CYAN, YELLOW, photos


def test_200_kills_lose_no_confirmed_step_and_leave_no_half_step(tiny_model, tmp_path):
    command, one_thread = [sys.executable, "-m", "tests.storage.killer", tiny_model, tmp_path], {"OMP_NUM_THREADS": "1"}

    result = subprocess.run(command, env=os.environ | one_thread, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE)

    killed, mid_write, confirmed, present = zip(*json.loads(result.stdout), strict=True)
    assert all(there in (done, done + 1) for done, there in zip(confirmed, present, strict=True))
    assert sum(killed) >= 195
    assert sum(mid_write) >= 50
    assert set(confirmed) == set(range(7))


def test_a_full_disk_is_named_and_the_step_can_be_repeated(method, home):
    workspace = Workspace(method, WorkspaceList(History()))
    workspace.enroll("Rex", photos(YELLOW))
    workspace.history.rows("pragma max_page_count = 1")  # SQLite then keeps the file at its present size

    with pytest.raises(FscilError, match=r"disk is full.*Nothing was changed"):
        workspace.enroll("Fido", photos(CYAN, 20))
    assert [one.name for one in History().classes("default")] == ["Rex"]

    workspace.history.rows("pragma max_page_count = 100000")
    workspace.enroll("Fido", photos(CYAN, 20))
    assert [len(one.photos) for one in History().classes("default")] == [3, 20]
