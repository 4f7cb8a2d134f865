"""What all tabs share: the page's header, how a handler is wired to a control, and reading with progress."""

import contextvars
import functools
import inspect
import itertools
import queue
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeVar

import gradio as gr

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.inputs.photos import PhotoSource
from fscil_demo.inputs.tree import Tree
from fscil_demo.model.method import Progress, ProgressReport
from fscil_demo.recognition.shots import Shot
from fscil_demo.storage.workspace import Workspace
from fscil_demo.storage.workspace_list import DEFAULT
from fscil_demo.ui import markup, widgets
from fscil_demo.ui.call import Call, Services
from fscil_demo.ui.server.visitors import valid_token
from fscil_demo.ui.tab_state import TabState

Updates = dict[Any, Any]  # each widget's new value
Result = TypeVar("Result")

_PHOTOS_PER_REPORT = 16
_SECONDS_PER_REPORT = 0.15  # more often, and drawing the reports would slow the work


class Screen:
    """The header and the unseen widgets. Make it inside a ``gr.Blocks``."""

    def __init__(self, services: Services) -> None:
        self.services = services
        # The secret is public, and fixed so that a token outlives a restart. The token is what is unguessable.
        self.token = gr.BrowserState("", storage_key="fscil-demo-workspace", secret="fscil-demo")
        self.workspace = gr.Textbox(visible=False)
        self._tab = gr.State(TabState())
        with gr.Row(elem_id="top"):
            pitch = "A few photos or a few words, and it knows one more thing. It forgets nothing."
            with gr.Column(scale=3, elem_id="title"):
                gr.Markdown(f"# Teach it something new\n{pitch}")
            self.figures = widgets.panel("figures", value=markup.hint("Opening your classes…"), scale=2)
        self.download = widgets.downloader()
        self.header_outputs = [self.figures, self.workspace]

    def on(
        self,
        triggers: Sequence[Any],
        handler: Callable[..., Updates | Iterator[Updates]],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        errors: gr.HTML,
        **options: Any,
    ) -> Any:
        """Run ``handler(call, *inputs)`` on these events. If it fails, ``errors`` says why and nothing else changes."""

        def stream(
            request: gr.Request, event: widgets.WidgetEvent, token: Any, name: Any, tab: TabState, *values: Any
        ) -> Iterator[Updates]:
            try:
                visit = self.services.visitors.visit(request, token if valid_token(token) == token else None, name)
                result = handler(Call(visit, tab, event.sent), *values)
                yield from [result] if isinstance(result, dict) else result
            except FscilError as error:
                yield {errors: markup.notice("problem", str(error))}

        def once(request: gr.Request, event: widgets.WidgetEvent, *values: Any) -> Updates:
            return next(stream(request, event, *values)) or gr.skip()

        options = {"show_progress": "hidden", "api_visibility": "private", "concurrency_limit": 8} | options
        function = stream if inspect.isgeneratorfunction(handler) else once
        # Gradio's own checks of a value would fail with no useful message; the handlers make theirs.
        shown = list(dict.fromkeys([*outputs, errors]))
        listen = triggers[0] if len(triggers) == 1 else functools.partial(gr.on, triggers)
        return listen(function, [self.token, self.workspace, self._tab, *inputs], shown, preprocess=False, **options)

    def on_files(self, widget: gr.HTML, event: str, *arguments: Any, **options: Any) -> None:
        """As ``on``, for a drop zone, a webcam or a box panel, which waits to be told that its event is over."""
        done = f"() => fscil.answered({widget.elem_id!r})"
        self.on([getattr(widget, event)], *arguments, trigger_mode="multiple", **options).then(None, js=done)

    def header(self, workspace: Workspace) -> Updates:
        """Return the figures that are always in view."""
        state, base = workspace.state(), self.services.method.base
        where = "by you" if workspace.name == DEFAULT else f"in {workspace.name}"
        figures = [
            (str(len(base.manifest.classes)), "base classes"),
            (f"{len(state.classes):,}", f"taught {where}"),
            (f"{state.recognizer.base_accuracy():.1%}", "base accuracy"),
        ]
        return {self.figures: markup.figures(figures), self.workspace: workspace.name}

    def offer(self, call: Call, name: str, write: Callable[[Path], object]) -> Updates:
        """Start a download."""
        link = self.services.transfers.offer(name, call.visit.place, write)
        return {self.download: f'<a href="{link}" download></a>'}

    def read(
        self,
        call: Call,
        photos: Sequence[PhotoSource],
        status: gr.HTML,
        problems: list[str] | None = None,
        each: Callable[[int, Shot], Shot] = lambda place, shot: shot,
    ) -> Generator[Updates, None, list[Shot]]:
        """Embed photos, showing progress if they are many. Use it with ``yield from``.

        Args:
            each: returns what to keep of the shot at each place, as soon as it is read.
        """
        call.visit.reading(len(photos))
        kept = itertools.starmap(each, enumerate(self.services.embedder.shots(photos, problems)))
        return (yield from counted(kept, status, len(photos)))

    def read_photos(
        self, call: Call, status: gr.HTML, most: int | None = None, **options: Any
    ) -> Generator[Updates, None, tuple[list[Shot], str]]:
        """Embed the photos that came with the call. Returns those that could be read, and a notice of the rest."""
        with self.services.transfers.receiving(call.data.get("files"), call.visit.place) as uploads:
            # A file that was picked by itself is meant as a photo. In a dropped folder, not all are.
            picked, problems = [upload.file for upload in uploads if "/" not in upload.name], list[str]()
            folders = Tree("", [upload.file for upload in uploads if "/" in upload.name])
            folders.skip_others()
            photos = picked + folders.photos
            if most is not None and len(photos) > most:
                raise FscilError(f"A class may have {limits.PHOTOS_PER_CLASS} photos. Choose fewer.")
            shots = yield from self.read(call, photos, status, problems, **options)
        return shots, markup.notices("problem", problems) + markup.notices("warning", folders.skipped.lines())


def counted(
    shots: Iterable[Shot], status: gr.HTML, total: int, before: int = 0
) -> Generator[Updates, None, list[Shot]]:
    """Gather shots, showing how many of the total have been read, those ``before`` them included."""
    gathered = []
    for done, shot in enumerate(shots, before + 1):
        gathered.append(shot)
        if done % _PHOTOS_PER_REPORT == 0:
            yield {status: markup.working(f"Looking at photo {done:,} of {total:,}", done / total)}
    return gathered


def reported(
    work: Callable[[Progress], Result], status: gr.HTML
) -> Generator[Updates, None, tuple[Result, list[ProgressReport]]]:
    """Run the work, showing its stages as they come. Use it with ``yield from``. The work never waits for the page."""
    news: queue.SimpleQueue[ProgressReport | None] = queue.SimpleQueue()
    reports: list[ProgressReport | None] = []
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(contextvars.copy_context().run, work, news.put)
        result.add_done_callback(lambda _: news.put(None))
        while True:
            reports += [news.get(), *(news.get() for _ in range(news.qsize()))]
            if reports[-1] is None:
                return result.result(), [report for report in reports if report]
            yield {status: markup.stages([report for report in reports if report], running=True)}
            wait([result], _SECONDS_PER_REPORT)
