"""What a handler gets: the server's services, and one event from one browser tab."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fscil_demo import limits
from fscil_demo.errors import FscilError
from fscil_demo.inputs.examples import Example, Pack
from fscil_demo.model.method import Method
from fscil_demo.recognition.shots import Embedder
from fscil_demo.storage.workspace import Workspace
from fscil_demo.ui.map.figure import PrototypeMap
from fscil_demo.ui.server.transfers import Transfers
from fscil_demo.ui.server.visitors import Visit, Visitors
from fscil_demo.ui.tab_state import TabState

_EXAMPLES_PER_PACK = 16


@dataclass(frozen=True)
class Services:
    """What one server has for all its visitors."""

    method: Method
    visitors: Visitors
    transfers: Transfers
    prototype_map: PrototypeMap
    packs: Sequence[Pack]

    @property
    def embedder(self) -> Embedder:
        """What reads and embeds photos."""
        return Embedder(self.method)

    @property
    def examples(self) -> list[Example]:
        """Those that get a button."""
        return [example for pack in self.packs for example in pack.examples[:_EXAMPLES_PER_PACK]]

    def example(self, number: int) -> Example:
        """Return the example of this button."""
        if number >= len(self.examples):
            raise FscilError("That example is gone. Reload the page.")
        return self.examples[number]

    @property
    def upload_limits(self) -> tuple[int, int]:
        """The most bytes in a file and the most files, for a drop zone."""
        most = limits.VISITOR_PHOTOS_PER_REQUEST if self.visitors.public else limits.PHOTOS_PER_REQUEST
        return self.transfers.most_bytes, most


@dataclass(frozen=True)
class Call:
    """One event from one browser tab."""

    visit: Visit
    tab: TabState
    data: dict[str, Any]  # what the control sent with it

    @property
    def workspace(self) -> Workspace:
        """The workspace that the tab shows."""
        return self.visit.workspace

    def within(self, workspace: str) -> "Call":
        """Return this call, moved to another of the caller's workspaces."""
        return replace(self, visit=self.visit.within(workspace))

    @property
    def argument(self) -> str:
        """The pressed button's argument."""
        return str(self.data.get("arg") or "")

    @property
    def number(self) -> int:
        """That argument as a number."""
        if not self.argument.isdecimal() or len(self.argument) > 15:
            raise FscilError("That button is out of date. Reload the page.")
        return int(self.argument)

    @property
    def text(self) -> str:
        """What was typed beside the button."""
        return str(self.data.get("text") or "")
