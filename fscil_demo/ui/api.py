"""The HTTP API. docs/api.md describes it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import gradio as gr
from gradio import FileData

from fscil_demo.errors import FscilError
from fscil_demo.inputs.collection.labels import Choices
from fscil_demo.inputs.collection.reader import read_collection
from fscil_demo.inputs.files import File
from fscil_demo.inputs.names import check_photo_count, clean_description, clean_name
from fscil_demo.recognition.prediction import detections_json
from fscil_demo.recognition.shots import Enrollment, shot_name
from fscil_demo.ui.call import Services
from fscil_demo.ui.server.transfers import open_uploads
from fscil_demo.ui.server.visitors import Visit

_SHORTEST_KEY = 16


def add_endpoints(services: Services, owner_workspace: str | None) -> None:
    """Add the endpoints to the app being built."""

    @contextlib.contextmanager
    def visiting(request: gr.Request, workspace: str, key: str) -> Iterator[Visit]:
        try:
            if key and (not isinstance(key, str) or len(key) < _SHORTEST_KEY):
                raise FscilError(f"A key must be a secret of {_SHORTEST_KEY} characters or more.")
            visit = services.visitors.visit(request, key or f"session {request.session_hash}", workspace)
            yield visit.within(owner_workspace) if visit.is_owner and owner_workspace and not workspace else visit
        except FscilError as error:  # Gradio would render the message as HTML on a page, but no page calls these
            raise gr.Error(str(error), print_exception=False) from error

    @contextlib.contextmanager
    def received(visit: Visit, photos: object) -> Iterator[list[File]]:
        files = [] if photos is None else [photos] if isinstance(photos, dict) else photos
        with services.transfers.receiving(files, visit.place, keep=True) as uploads:
            visit.reading(len(uploads))
            yield [upload.file for upload in uploads]

    def enroll(
        request: gr.Request,
        name: str,
        photos: list[FileData] | None = None,
        description: str = "",
        workspace: str = "",
        key: str = "",
        boxes: list | None = None,
    ) -> dict[str, Any]:
        """Teach a class from photos, a description or both. A known name gets more photos."""
        with visiting(request, workspace, key) as visit:
            name, description, number = (
                clean_name(name),
                clean_description(description),
                len(photos) if isinstance(photos, list) else 1,
            )
            check_photo_count(name, number)
            visit.storing(number)
            with received(visit, photos) as files:
                event = visit.workspace.enroll(name, files, description, boxes=boxes)
            return {"name": event.name, "photos": event.photos, "base_accuracy": event.base_accuracy}

    def enroll_many(
        request: gr.Request, collection: FileData, choices: dict | None = None, workspace: str = "", key: str = ""
    ) -> dict[str, Any]:
        """Teach every class in an archive of class folders, or of photos with their labels."""
        with visiting(request, workspace, key) as visit:
            chosen = Choices.parse(choices or {})
            with (
                services.transfers.receiving([collection], visit.place, keep=True) as uploads,
                open_uploads(uploads, visit.most_unpacked, chosen.encoding) as tree,
            ):
                found = read_collection(tree, chosen)
                found.check_teachable()
                visit.storing(len(found.photos))
                visit.reading(len(found.photos))
                read = visit.workspace.recognizer().shots_for
                taught = [
                    Enrollment(name, read(name, each, found.boxes(name))) for name, each in found.classes().items()
                ]
            return {
                "classes": {one.name: len(one.shots) for one in taught},
                "notes": found.notes() + str(found.alternative or "").splitlines(),
                "base_accuracy": visit.workspace.teach(taught).base_accuracy,
            }

    def predict(
        request: gr.Request, photos: list[FileData], workspace: str = "", key: str = ""
    ) -> list[dict[str, Any]]:
        """Return file, label, scores, known and box for each photo. A label of null means "none of these"."""
        with visiting(request, workspace, key) as visit:
            if workspace:
                visit.workspaces.existing(workspace)
            with received(visit, photos) as files:
                names, answers = [*map(shot_name, files)], visit.workspace.recognizer().predict(files)
            visit.record(names, answers)
            return [answer.as_json(name) for name, answer in zip(names, answers, strict=True)]

    def detect(request: gr.Request, photos: list[FileData], workspace: str = "", key: str = "") -> list[dict[str, Any]]:
        """Return for each photo its file and its detections: every taught thing's label, confidence and box."""
        with visiting(request, workspace, key) as visit:
            if workspace:
                visit.workspaces.existing(workspace)
            with received(visit, photos) as files:
                return [*map(detections_json, map(shot_name, files), visit.workspace.recognizer().detect(files))]

    def classes(request: gr.Request, workspace: str = "", key: str = "") -> list[str]:
        """Return every class's name, base classes first."""
        with visiting(request, workspace, key) as visit:
            return visit.workspace.recognizer().classes

    def remove(request: gr.Request, name: str, workspace: str = "", key: str = "") -> dict[str, Any]:
        """Forget a taught class and delete its photos."""
        with visiting(request, workspace, key) as visit:
            event = visit.workspace.remove(clean_name(name))
            services.transfers.forget(*visit.place)  # they may be its photos
            return {"name": event.name, "base_accuracy": event.base_accuracy}

    gr.api(enroll, api_name="enroll", concurrency_id="learning", concurrency_limit=4)
    for endpoint in (predict, detect, classes, remove):
        gr.api(endpoint, api_name=endpoint.__name__, concurrency_limit=8)
    gr.api(enroll_many, api_name="enroll_many", concurrency_limit=2)
