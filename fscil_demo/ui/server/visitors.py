"""Which workspaces a request may use, and how much of the server."""

import contextlib
import functools
import hashlib
import ipaddress
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

import gradio as gr

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.model.method import Method
from fscil_demo.recognition.prediction import Prediction
from fscil_demo.storage.exports import Export
from fscil_demo.storage.history import History
from fscil_demo.storage.workspace import Workspace
from fscil_demo.storage.workspace_list import DEFAULT, WorkspaceList, all_stored_bytes, expire_visitors, workspace_name
from fscil_demo.ui.server.rate_limits import RateLimit

_OPEN_WORKSPACES = 40  # the rest wait in the history
_TOKEN = re.compile("[0-9a-f]{64}")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_PHOTO_BYTES = 140_000  # about what a taught photo takes, with its feature and its patches


def is_loopback(host: str) -> bool:
    """Say whether a host name or address means this machine alone."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def valid_token(token: object) -> str:
    """Return the browser's token, or a new one if it has none."""
    return token if isinstance(token, str) and _TOKEN.fullmatch(token) else secrets.token_hex(32)


@dataclass(frozen=True)
class Visit:
    """A caller, with the workspace that they have open."""

    visitors: "Visitors"
    workspaces: WorkspaceList
    workspace: Workspace

    @property
    def is_owner(self) -> bool:
        """Whether this is the person whose computer it is. No quota applies to them."""
        return not self.workspaces.owner

    @property
    def place(self) -> tuple[str, str]:
        """The owner and the workspace, by which waiting files are kept apart."""
        return self.workspaces.owner, self.workspace.name

    @property
    def most_unpacked(self) -> int | None:
        """The limit on a zip file's content, where it is lower than usual."""
        return None if self.is_owner else limits.VISITOR_STORED_BYTES * 2

    def within(self, name: str) -> "Visit":
        """Return the visit to another of the caller's workspaces."""
        return replace(self, workspace=self.visitors.open(self.workspaces.owner, name))

    def reading(self, photos: int) -> None:
        """Refuse to embed these photos if they are too many, now or at once."""
        most = limits.PHOTOS_PER_REQUEST if self.is_owner else limits.VISITOR_PHOTOS_PER_REQUEST
        if photos > most:
            raise FscilError(f"That is {photos:,} photos. Send at most {most:,} at a time.")
        if not self.is_owner:
            self.visitors.spend("photos", self.workspaces.owner, photos)

    def record(self, files: Sequence[str], answers: Sequence[Prediction]) -> None:
        """Put answers in the history. A full server still answers, and keeps no record."""
        if self.is_owner or all_stored_bytes(self.workspaces.history) <= limits.ALL_STORED_BYTES:
            self.workspace.record_predictions(files, answers)

    def storing(self, photos: int = 0) -> None:
        """Refuse a step if there is no room for it."""
        if self.is_owner:
            return
        if self.workspaces.stored_bytes() + photos * _PHOTO_BYTES > limits.VISITOR_STORED_BYTES:
            raise FscilError(
                f"You have used the {limits.VISITOR_STORED_BYTES // 2**20} MB that this server keeps for a visitor. "
                "Export your classes, and delete some for good."
            )
        if all_stored_bytes(self.workspaces.history) + photos * _PHOTO_BYTES > limits.ALL_STORED_BYTES:
            raise FscilError("This server is full. Try again later, or run the app on your own computer.")


class Visitors:
    """Gives the owner the local workspaces, and everyone else their own."""

    def __init__(self, method: Method, history: History, public: bool, start: Export | None = None) -> None:
        """On a ``public`` host there is no owner. A new visitor's first workspace is filled from ``start``."""
        self.method, self.history, self.public, self._start = method, history, public, start
        self._open = functools.lru_cache(_OPEN_WORKSPACES)(
            lambda owner, name: Workspace(method, WorkspaceList(history, owner), name)
        )
        self._rate_limits = {
            "requests": (RateLimit(limits.VISITOR_REQUESTS_PER_MINUTE), RateLimit(limits.ALL_REQUESTS_PER_MINUTE)),
            "photos": (RateLimit(limits.VISITOR_PHOTOS_PER_MINUTE), RateLimit(limits.ALL_PHOTOS_PER_MINUTE)),
        }

    def visit(self, request: gr.Request, secret: str | None, workspace: str | None) -> Visit:
        """Return the caller's visit to one of their workspaces, or to their current one.

        Args:
            secret: what a visitor is known by. Only its hash is stored, so the history does not give it away.
        """
        owner = ""
        if not self._is_owner(request):
            if not secret:
                raise FscilError("This browser has no workspace yet. Reload the page.")
            owner = "visitor " + hashlib.sha256(secret.encode(errors="replace")).hexdigest()
            self.spend("requests", owner)
        workspaces = WorkspaceList(self.history, owner)
        visit = Visit(self, workspaces, self.open(owner, workspace or workspaces.current()))
        if (
            self._start
            and owner
            and visit.workspace.name == DEFAULT
            and not self.history.revision(workspaces.address(DEFAULT))
        ):
            with contextlib.suppress(FscilError):  # no room, or another of their requests came first
                visit.storing(len(self._start.jpegs))
                self.spend("photos", owner, min(len(self._start.jpegs), limits.VISITOR_PHOTOS_PER_REQUEST))
                visit.workspace.adopt(self._start)
        return visit

    def open(self, owner: str, name: str) -> Workspace:
        """Return a workspace. It is stored only once something happens in it."""
        name = workspace_name(name)
        if (
            owner
            and name not in (names := WorkspaceList(self.history, owner).names())
            and len(names) >= limits.VISITOR_WORKSPACES
        ):
            raise FscilError(f"A visitor may have {limits.VISITOR_WORKSPACES} workspaces. Delete one first.")
        return self._open(owner, name)

    def spend(self, what: str, owner: str, amount: int = 1) -> None:
        """Count "requests" or "photos" against a visitor's rate and everyone's."""
        own, shared = self._rate_limits[what]
        if not own.take(amount, owner):
            raise FscilError(f"That is more {what} than this server takes from one visitor. Wait a minute.")
        if not shared.take(amount):
            raise FscilError("This server is very busy. Try again in a minute.")

    def tidy(self) -> None:
        """Delete the workspaces of visitors who have long been away, and the oldest of very many answers."""
        expire_visitors(self.history, limits.VISITOR_IDLE_DAYS * 86_400, limits.VISITOR_ANSWERS)

    def _is_owner(self, request: gr.Request) -> bool:
        """A request that came through a tunnel, a proxy or another site's page is a visitor's, even on loopback."""
        headers = request.headers
        places = ["//" + headers.get("host", ""), *filter(None, [headers.get("origin")])]
        local = all(is_loopback(urlsplit(place).hostname or "") for place in places)
        return not self.public and local and not any(name in headers for name in _PROXY_HEADERS)
