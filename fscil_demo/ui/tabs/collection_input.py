"""A place to drop labelled photos, which asks when their meaning is unclear."""

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import gradio as gr

from fscil_demo.errors import FscilError, UnclearError
from fscil_demo.inputs.collection.collection import Collection
from fscil_demo.inputs.collection.labels import Choices
from fscil_demo.inputs.collection.reader import read_collection
from fscil_demo.recognition.shots import Shot
from fscil_demo.ui import markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates, counted
from fscil_demo.ui.server.transfers import open_uploads
from fscil_demo.ui.tab_state import Question

_PROMPT = "Drop a <b>zip or folder</b>: one folder of photos for each class, or photos with their labels"
_LISTED_CLASSES = 50


class CollectionInput:
    """The files wait on the server only while a question about them is open."""

    def __init__(self, screen: Screen, elem_id: str, keep: Callable[[Call, str, list[Shot]], list[Shot]]) -> None:
        """``keep`` returns what is needed of a class's shots, before the next class is read."""
        self._screen, self._id, self._keep = screen, elem_id, keep
        self._drop = widgets.drop_zone(
            elem_id, _PROMPT, screen.services.upload_limits, widgets.ARCHIVE_TYPES, folder=True
        )
        self._choice = gr.Radio(visible=False, interactive=True, elem_id=f"{elem_id}-choice")
        self._go_on = gr.Button("Use these classes", variant="primary", visible=False)

    def wire(
        self, use: Callable[..., Iterator[Updates]], inputs: Sequence[Any], outputs: Sequence[Any], status: gr.HTML
    ) -> None:
        """Run ``use(call, shots by class, report as HTML, *inputs)`` on each collection that has been read."""
        self._use, self._status, shown = use, status, [*outputs, self._choice, self._go_on]
        self._screen.on_files(self._drop, "upload", self._dropped, inputs, shown, status, concurrency_limit=2)
        self._screen.on(
            [self._go_on.click], self._answered, [self._choice, *inputs], shown, status, concurrency_limit=2
        )

    def _dropped(self, call: Call, *inputs: Any) -> Iterator[Updates]:
        yield from self._read(call, Question(call.data.get("files")), inputs)

    def _answered(self, call: Call, choice: str | None, *inputs: Any) -> Iterator[Updates]:
        if (asked := call.tab.questions.get(self._id)) is None:
            yield self._asking(None)
            raise FscilError("The server no longer has those files. Drop them again.")
        if choice is None:
            raise FscilError("Pick one of the choices first.")
        yield from self._read(call, Question(asked.files, asked.answers | {asked.option: choice}), inputs)

    def _read(self, call: Call, asked: Question, inputs: Sequence[Any]) -> Iterator[Updates]:
        transfers, choices = self._screen.services.transfers, Choices.parse(asked.answers)
        call.tab.questions.pop(self._id, None)
        yield self._asking(None) | {self._status: markup.hint("Reading the classes…")}
        try:
            with (
                transfers.receiving(asked.files, call.visit.place, keep=True) as uploads,
                open_uploads(uploads, call.visit.most_unpacked, choices.encoding) as tree,
            ):
                collection = read_collection(tree, choices)
                if (other := collection.alternative) and other.option not in asked.answers:
                    raise UnclearError(other.question, other.option, {"": collection.summary(3), **other.choices})
                shots = yield from self._shots(call, collection)
        except UnclearError as question:
            call.tab.questions[self._id] = Question(asked.files, asked.answers, question.option)
            yield self._asking(question) | {self._status: markup.hint("Nothing is taught yet. Answer the question.")}
            return
        finally:
            if self._id not in call.tab.questions:
                transfers.discard(asked.files)
        report = markup.hint(collection.summary(_LISTED_CLASSES)) + markup.notices("warning", collection.notes())
        yield from self._use(call, shots, report, *inputs)

    def _shots(self, call: Call, collection: Collection) -> Generator[Updates, None, dict[str, list[Shot]]]:
        collection.check_teachable()
        call.visit.reading(total := len(collection.photos))
        classes, done = {}, 0
        for name, files in collection.classes().items():
            shots = self._screen.services.embedder.shots(files, boxes=collection.boxes(name))
            classes[name] = self._keep(call, name, (yield from counted(shots, self._status, total, done)))
            done += len(files)
        return classes

    def _asking(self, question: UnclearError | None) -> Updates:
        if question is None:
            return {self._choice: gr.Radio(visible=False), self._go_on: gr.Button(visible=False)}
        options = [(f"{value}: {result}" if value else result, value) for value, result in question.choices.items()]
        radio = gr.Radio(options, value=None, label=question.question, visible=True)
        return {self._choice: radio, self._go_on: gr.Button(visible=True)}
