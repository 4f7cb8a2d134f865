"""Which workspace a request may use."""

import functools
import hashlib
import ipaddress
import re
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

import gradio as gr

from fscil_demo.errors import FscilError
from fscil_demo.history import History
from fscil_demo.model.method import Method
from fscil_demo.projection import Layout, Projection
from fscil_demo.recognizer import Recognizer
from fscil_demo.workspace import Workspace

_OPEN_WORKSPACES = 32  # the rest wait in the history
_TOKEN = re.compile("[0-9a-f]{64}")


def is_loopback(host: str) -> bool:
    """Say whether a host name or address means this machine alone."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def valid_token(token: object) -> str:
    """Return the browser's token, or a new one if it has none."""
    return token if isinstance(token, str) and _TOKEN.fullmatch(token) else secrets.token_hex(32)


@dataclass
class _Drawn:
    """A layout with a workspace's taught classes in it, and what it was made from."""

    base: Layout
    taught: object
    layout: Layout


class Visit:
    """A workspace, and its map."""

    def __init__(self, workspace: Workspace, projection: Projection) -> None:
        self.workspace, self.projection = workspace, projection
        self._drawn = _Drawn(projection.layout, (), projection.layout)

    def layout(self, recognizer: Recognizer) -> Layout:
        """Return the map of this recognizer's prototypes."""
        drawn, base = self._drawn, self.projection.layout
        if drawn.base is not base or drawn.taught != recognizer.taught:
            layout = base.with_points(recognizer.prototypes[len(base.points) :].numpy())
            self._drawn = drawn = _Drawn(base, recognizer.taught, layout)
        return drawn.layout


class Visitors:
    """Gives the owner the local workspace, and everyone else one of their own."""

    def __init__(self, method: Method, history: History, local_workspace: str | None) -> None:
        """``local_workspace`` is None on a public host, where there is no owner."""
        self.projection = Projection(Recognizer(method).prototypes.numpy())
        self._local_workspace = local_workspace
        self._open = functools.lru_cache(_OPEN_WORKSPACES)(
            lambda name: Visit(Workspace(method, history, name), self.projection)
        )

    def is_owner(self, request: gr.Request) -> bool:
        """A request that came through a tunnel or a proxy is a visitor's, even if it arrives on loopback."""
        headers = request.headers
        forwarded = any(name in headers for name in ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"))
        host = urlsplit("//" + headers.get("host", "")).hostname or ""
        return self._local_workspace is not None and is_loopback(host) and not forwarded

    def visit(self, token: object, request: gr.Request) -> Visit:
        """Return the caller's workspace."""
        if self.is_owner(request):
            return self._open(self._local_workspace)
        if valid_token(token) != token:
            raise FscilError("This browser has no workspace yet. Reload the page.")
        # Only a hash is stored, so a copy of the history does not let anyone pose as a visitor.
        return self._open("visitor " + hashlib.sha256(str(token).encode()).hexdigest())
