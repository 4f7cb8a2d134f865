"""The HTTP API, and what keeps visitors apart."""

import contextlib
import json
import os
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.testclient import TestClient

from benchmarks.client import RefusedError, Visitor
from fscil_demo import FscilError, limits
from fscil_demo.storage.history import History
from fscil_demo.ui.server.middleware import RequestGuard
from fscil_demo.ui.server.transfers import Transfers
from fscil_demo.ui.server.visitors import Visitors
from tests import wikipedia_stand_in
from tests.helpers import BASE_COLOURS, PINK, YELLOW, photos, write_photos


@pytest.fixture
def connect(public):
    clients = []
    yield lambda: clients.append(Client(public[0].url, verbose=False, analytics_enabled=False)) or clients[-1]
    for client in clients:
        client.close()


@pytest.fixture
def files(tmp_path):
    return write_photos(tmp_path, YELLOW, 4)


def test_each_client_enrolls_predicts_lists_and_removes_in_its_own_workspace(connect, files):
    one, other, sent = connect(), connect(), [handle_file(file) for file in files]

    assert one.predict("Rex", sent[:3], api_name="/enroll") == {"name": "Rex", "photos": 3, "base_accuracy": 1}
    (answer,) = one.predict(sent[3:], api_name="/predict")

    assert (answer["file"], answer["label"]) == ("003.png", "Rex")
    assert other.predict(api_name="/classes") == list(BASE_COLOURS)
    assert one.predict(workspace="second", api_name="/classes") == list(BASE_COLOURS)
    with pytest.raises(AppError, match="No class is named"):
        other.predict("Rex", api_name="/remove")
    one.predict("rex", api_name="/remove")
    assert one.predict(api_name="/classes") == list(BASE_COLOURS)
    with pytest.raises(AppError, match='no workspace "defualt"'):
        one.predict(sent[3:], workspace="defualt", api_name="/predict")


def test_an_archive_teaches_many_classes_once_its_meaning_is_clear(connect, files, tmp_path):
    (tmp_path / "labels.csv").write_text("file,pet,room\n000.png,Rex,hall\n001.png,Rex,attic\n002.png,Tom,hall\n")
    client, sent = connect(), handle_file(shutil.make_archive(tmp_path.parent / "pets", "gztar", tmp_path))

    with pytest.raises(AppError, match="Which column"):
        client.predict(sent, api_name="/enroll_many")
    result = client.predict(sent, {"column": "pet"}, api_name="/enroll_many")

    assert (result["classes"], result["notes"]) == ({"Rex": 2, "Tom": 1}, ["Skipped 003.png: no label."])


def test_a_plain_call_may_leave_out_optional_arguments_and_is_told_of_missing_ones(public):
    http = Visitor(public[0].url).http

    started = http.post("/gradio_api/call/classes", json={"data": []}).json()

    assert (
        f"event: complete\ndata: {json.dumps([list(BASE_COLOURS)])}"
        in http.get(f"/gradio_api/call/classes/{started['event_id']}").text
    )
    taught = http.post("/gradio_api/call/enroll", json={"data": ["zebra", None, "Striped.", "", "k" * 16]}).json()
    assert '"name": "zebra"' in http.get(f"/gradio_api/call/enroll/{taught['event_id']}").text
    assert "name, workspace, key" in http.post("/gradio_api/call/remove", json={"data": []}).json()["error"]


def test_a_key_opens_the_same_workspace_from_any_client(connect):
    connect().predict("zebra", description="Striped.", key="a long enough secret", api_name="/enroll")

    assert connect().predict(key="a long enough secret", api_name="/classes")[-1] == "zebra"
    with pytest.raises(AppError, match="16 characters"):
        connect().predict(key="short", api_name="/classes")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((7, [], ""), "must be text"), (("Rex", "a.jpg", ""), "list of uploads"), (("x" * 201, [], ""), "Shorten it")],
)
def test_bad_arguments_get_a_message(public, arguments, message):
    with pytest.raises(RefusedError, match=message):
        Visitor(public[0].url).api("enroll", *arguments)


def test_no_file_of_the_server_or_of_a_visitor_can_be_fetched_or_enrolled(public, files):
    (server, folder), one, other = public, Visitor(public[0].url), Visitor(public[0].url)
    (uploaded,) = one.upload(files[0])
    sneaky = str(Path(uploaded["path"]).parent / os.path.relpath(files[1], Path(uploaded["path"]).parent))

    for path in (uploaded["path"], folder / "history.sqlite"):
        assert other.http.get(f"/gradio_api/file={path}").status_code == 403
    for path in (str(files[1]), sneaky):
        for file in ({"path": path}, uploaded | {"path": path}):
            with pytest.raises(RefusedError):
                other.api("predict", [file])
        with contextlib.suppress(RefusedError):  # by Gradio, or else by us
            assert "did not reach the server" in other.page("photo", "upload", False, files=[{"path": path}])
    assert files[1].exists()
    assert server.process.is_running()


def test_the_server_fetches_no_address_for_a_caller(public, files):
    visitor, seen = Visitor(public[0].url), len(wikipedia_stand_in.requests)
    address = os.environ["FSCIL_WIKIPEDIA_API"].format(language="en")

    with pytest.raises(RefusedError, match="must be uploaded"):
        visitor.api("predict", [visitor.upload(files[0])[0] | {"path": address}])

    assert len(wikipedia_stand_in.requests) == seen


def test_uploads_are_deleted_and_a_download_link_works_once(public, files):
    visitor = Visitor(public[0].url)
    tried, taught = visitor.upload(files[0]), visitor.upload(*files[1:])

    visitor.page("photo", "upload", False, files=tried)
    visitor.api("enroll", "Rex", taught, "")
    link, *_ = re.findall(r"download/\w+", visitor.page("export", "click"))
    assert [visitor.http.get(link).status_code for _ in range(2)] == [200, 404]
    visitor.api("remove", "Rex")

    assert not any(Path(file["path"]).exists() for file in tried + taught)


def test_callers_who_upload_the_same_file_do_not_share_it(public, files):
    one, other = Visitor(public[0].url), Visitor(public[0].url)
    mine, theirs = (
        [{"path": path, "meta": {"_type": "gradio.FileData"}} for path in reply.json()]
        for reply in (
            v.http.post("/gradio_api/upload", files={"files": ("a.png", files[0].read_bytes())}) for v in (one, other)
        )
    )

    one.api("enroll", "Rex", mine, "")
    one.api("remove", "Rex")

    assert other.api("predict", theirs)[0]["file"] == "a.png"


def test_an_upload_is_refused_if_one_of_its_files_is_too_large(tmp_path):
    transfers = Transfers(tmp_path, most_bytes=1000)
    client = TestClient(Starlette(routes=[Route("/upload", transfers.upload, methods=["POST"])]))

    def send(*sizes):
        return client.post("/upload", files=[("files", ("../a.png", bytes(size))) for size in sizes]).status_code

    assert (send(1000, 1000), send(1, 1001), client.post("/upload").status_code) == (200, 413, 400)
    assert [path.stat().st_size for path in tmp_path.rglob("*.png")] == [1000, 1000]


def test_a_visitor_cannot_use_another_s_step_or_photo(public, files):
    one, other = Visitor(public[0].url), Visitor(public[0].url)
    one.api("enroll", "Rex", one.upload(*files), "")
    history = History(public[1] / "history.sqlite")
    ((step, workspace),) = history.rows("select max(id), workspace from events")
    (photo, *_) = history.classes(workspace)[0].photos

    assert "cannot go back" in other.page("history", "do_back", arg=step)
    assert "no longer in any class" in other.page("classes", "do_drop", "", arg=photo)
    assert "Rex" not in other.page("workspaces", "do_open", arg=workspace)


def test_an_oversized_request_is_refused(public):
    with pytest.raises(RefusedError, match="8 MB"):
        Visitor(public[0].url).api("enroll", "Rex", [], "x" * limits.REQUEST_BYTES)


def test_a_page_on_another_site_does_not_get_the_owner_s_workspace(method, home):
    visitors = Visitors(method, History(), public=False)

    def is_owner(**headers):
        return visitors.visit(SimpleNamespace(headers={"host": "localhost:7860"} | headers), "secret", None).is_owner

    assert is_owner(origin="http://localhost:7860")
    assert not any([is_owner(origin="https://site.invalid"), is_owner(origin="null"), is_owner(host="site.invalid")])


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("VISITOR_REQUESTS_PER_MINUTE", 2, "more requests than"),
        ("ALL_REQUESTS_PER_MINUTE", 2, "very busy"),
        ("VISITOR_PHOTOS_PER_MINUTE", 7, "more photos than"),
        ("ALL_PHOTOS_PER_MINUTE", 7, "very busy"),
        ("VISITOR_PHOTOS_PER_REQUEST", 2, "at most 2 at a time"),
        ("VISITOR_STORED_BYTES", 150_000, "keeps for a visitor"),
        ("ALL_STORED_BYTES", 150_000, "server is full"),
        ("VISITOR_WORKSPACES", 2, "Delete one first"),
    ],
)
def test_each_quota_stops_a_visitor_and_never_the_owner(method, home, monkeypatch, limit, value, message):
    monkeypatch.setattr(limits, limit, value)

    def use(public):
        visitors = Visitors(method, History(), public)
        for number in range(3):
            visit = visitors.visit(SimpleNamespace(headers={"host": "localhost"}), "secret", f"workspace {number}")
            visit.storing(3)
            visit.reading(3)
            visit.workspace.enroll("Rex", photos(PINK))

    with pytest.raises(FscilError, match=message):
        use(public=True)
    use(public=False)


def test_one_address_s_uploads_are_capped_without_stopping_another_s(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "VISITOR_UPLOAD_RATE", 100_000)

    async def swallow(request):
        return PlainTextResponse(str(len(await request.body())))

    routes, gate = (
        [Route("/gradio_api/upload", swallow, methods=["POST"])],
        Middleware(RequestGuard, Transfers(tmp_path, 1), True, {}),
    )
    client = TestClient(Starlette(routes=routes, middleware=[gate]))

    sent = [client.post("/gradio_api/upload", content=bytes(60_000), headers={"x-forwarded-for": who}) for who in "aab"]

    assert [reply.status_code for reply in sent] == [200, 429, 200]


def test_files_that_wait_too_long_are_deleted(tmp_path):
    transfers = Transfers(tmp_path, most_bytes=1)
    old, new = write_photos(transfers.incoming / "folder", YELLOW, 2)
    os.utime(old, (0, 0))

    transfers.tidy()

    assert (old.exists(), new.exists()) == (False, True)
