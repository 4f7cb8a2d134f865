"""Starts the app."""

import ctypes
import itertools
import logging
import os
import platform
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware
from starlette.routing import Route

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.inputs.examples import load_packs
from fscil_demo.model.loading import load_method
from fscil_demo.paths import cache_folder
from fscil_demo.recognition.recognizer import Recognizer
from fscil_demo.storage.exports import read_export
from fscil_demo.storage.history import History
from fscil_demo.ui.call import Services
from fscil_demo.ui.map.figure import PrototypeMap
from fscil_demo.ui.page import build
from fscil_demo.ui.server.middleware import RequestGuard
from fscil_demo.ui.server.transfers import Transfers
from fscil_demo.ui.server.visitors import Visitors, is_loopback

_HERE = Path(__file__).parent
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8
_OPEN_TABS = 1_000  # whose forms are remembered
_TIDY_SECONDS = 60
_FIRST_ANSWER_SECONDS = 1  # loading the text encoder would slow a request that is already waiting
_THEME = gr.themes.Base(
    primary_hue="orange", neutral_hue="slate", radius_size="lg", font=["system-ui", "sans-serif"]
).set(
    body_text_color_subdued="*neutral_600",
    body_text_color_subdued_dark="*neutral_300",
    button_primary_background_fill="*primary_700",
    button_primary_background_fill_hover="*primary_800",
)

log = logging.getLogger(__name__)


def run(
    model: Path,
    workspace: str | None,
    host: str | None,
    port: int | None,
    share: bool,
    examples: Sequence[Path],
    start_from: Path | None,
) -> None:
    """Load the model and serve the page until interrupted."""
    if _GLIBC:  # or each of Gradio's forty threads would hoard freed memory in a heap of its own
        _GLIBC.mallopt(_M_ARENA_MAX, 2)
    on_space = bool(os.environ.get("SPACE_ID"))
    host = host or ("0.0.0.0" if on_space else "127.0.0.1")
    public = on_space or share or not is_loopback(host)
    recognizer, packs = Recognizer(load_method(model)), load_packs(examples)
    method = recognizer.method
    visitors = Visitors(method, History(), public, read_export(start_from) if start_from else None)
    transfers = Transfers(cache_folder() / "transfers", limits.VISITOR_UPLOAD_BYTES if public else limits.ZIP_BYTES)
    os.environ["GRADIO_TEMP_DIR"] = str(transfers.incoming)
    recognizer.predict(packs[-1].examples[0].photos[0])  # any download or conversion happens now, in view
    services = Services(method, visitors, transfers, PrototypeMap(recognizer), packs)
    app = build(services, workspace)
    try:
        app.launch(
            server_name=host,
            server_port=port,
            share=share,
            prevent_thread_lock=True,
            theme=_THEME,
            css_paths=_HERE / "style.css",
            head="".join(
                f"<script>{(_HERE / file).read_text('utf-8')}</script>" for file in ("widgets.js", "boxes.js")
            ),
            max_file_size=transfers.most_bytes,
            state_session_capacity=_OPEN_TABS,
            app_kwargs={
                "routes": [
                    Route("/gradio_api/upload", transfers.upload, methods=["POST"]),
                    Route("/download/{secret}", transfers.download),
                ],
                "middleware": [Middleware(RequestGuard, transfers, public, app.get_api_info()["named_endpoints"])],
            },
            footer_links=[],
            ssr_mode=False,
            run_history=False,
            enable_monitoring=False,
        )
    except OSError as error:
        raise FscilError(f"Cannot listen on {host}, port {port or 7860}. Choose another with --port.") from error
    at_first = (
        lambda: Recognizer(method).enroll("warm-up", packs[-1].examples[0].photos[:2]),
        services.prototype_map.projection.start,  # second, so that it does not add to the peak of loading
    )
    threading.Thread(target=keep_house, args=[at_first, (transfers.tidy, visitors.tidy)], daemon=True).start()
    app.block_thread()


def keep_house(at_first: Sequence[Callable[[], object]], regularly: Sequence[Callable[[], object]]) -> None:
    """Do some chores once, while the page is already answering, and others for ever. None can stop the rest."""
    time.sleep(_FIRST_ANSWER_SECONDS)
    for chores in itertools.chain([[*at_first, *regularly]], itertools.repeat(regularly)):
        for chore in chores:
            try:
                chore()
            except FscilError as error:
                log.warning("%s", error)
            except Exception:
                log.exception("A background task failed. The app goes on.")
        if _GLIBC:  # it would keep what loading the encoders freed: some 300 MB
            _GLIBC.malloc_trim(0)
        time.sleep(_TIDY_SECONDS)
