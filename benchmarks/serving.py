"""Starts the real app in a process of its own, for benchmarks, screenshots and tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from playwright.sync_api import Browser, sync_playwright

APP = (sys.executable, str(Path(__file__).parent.parent / "app.py"))
PUBLIC = {"SPACE_ID": "someone/demo", "GRADIO_SERVER_NAME": "127.0.0.1"}  # as on a Space, but on loopback
_START_SECONDS = 600  # the first start downloads the weights


@dataclass(frozen=True)
class Server:
    """A running app."""

    url: str
    process: psutil.Process

    def family(self) -> list[psutil.Process]:
        """Return the app's process and any that it started."""
        return [self.process, *self.process.children(recursive=True)]


@contextmanager
def serving(
    command: Sequence[object] = APP,
    environment: Mapping[str, str] | None = None,
    folder: Path | None = None,
    port: int = 0,
) -> Iterator[Server]:
    """Run the app on a loopback port, a free one unless given, and kill it afterwards."""
    port = port or free_port()
    arguments = [*map(str, command), "--port", str(port)]
    with subprocess.Popen(arguments, env={**os.environ, **(environment or {})}, cwd=folder) as process:
        server = Server(f"http://127.0.0.1:{port}", psutil.Process(process.pid))
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("The app did not start.")
                time.sleep(0.02)
            yield server
        finally:
            for member in server.family() if process.poll() is None else ():
                member.kill()


@contextmanager
def chromium(*arguments: str) -> Iterator[Browser]:
    """Start the Chromium on PATH, or else Playwright's own."""
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        yield playwright.chromium.launch(executable_path=program, args=arguments)


def free_port() -> int:
    """Return a loopback port that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
