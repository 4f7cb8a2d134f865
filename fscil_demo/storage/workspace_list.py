"""One person's workspaces: listing, choosing and deleting them. Nothing here needs torch."""

import time

from fscil_demo.errors import FscilError
from fscil_demo.inputs.names import clean_name, listed, name_key
from fscil_demo.storage.history import History

DEFAULT = "default"
_RECENT_SECONDS = 600  # workspaces that were not used since have been trimmed already
_EVENT_BYTES = 200  # roughly, without its detail


def workspace_name(name: str) -> str:
    """Return a workspace's name as it is stored: letter case and spacing do not matter."""
    return name_key(clean_name(name, "workspace name"))


class WorkspaceList:
    """The workspaces of the computer's owner, whose ``owner`` is "", or of one visitor."""

    def __init__(self, history: History, owner: str = "") -> None:
        self.history, self.owner = history, owner
        self._prefix = f"{owner}/" if owner else ""

    def address(self, name: str) -> str:
        """Return what the history calls this workspace."""
        return self._prefix + workspace_name(name)

    def names(self) -> list[str]:
        """Return the workspaces' names, the current one first."""
        rows = self.history.rows("select name, chosen from workspaces where owner = ? order by name", self.owner)
        chosen = {name.removeprefix(self._prefix): is_chosen for name, is_chosen in rows}
        return list(dict.fromkeys([*(name for name in chosen if chosen[name]), DEFAULT, *chosen]))

    def current(self) -> str:
        """Return the workspace that was chosen last."""
        return self.names()[0]

    def existing(self, name: str) -> str:
        """Return the name, or refuse one that no workspace has: it is most likely mistyped."""
        if (name := workspace_name(name)) not in (names := self.names()):
            raise FscilError(f'There is no workspace "{name}". The workspaces are: {listed(names, 10)}.')
        return name

    def choose(self, name: str) -> None:
        """Make a workspace the current one. A new name makes a new workspace."""
        with self.history.transaction():
            self.touch(name)
            self.history.write(
                "update workspaces set chosen = name = ? where owner = ?", self.address(name), self.owner
            )

    def touch(self, name: str) -> None:
        """Note that a workspace exists and is in use."""
        self.history.write(
            "insert into workspaces values (?1, ?2, 0, ?3) on conflict do update set used = ?3",
            *(self.address(name), self.owner, time.time()),
        )

    def keep_alive(self) -> None:
        """Note that the person has been here."""
        self.history.write("update workspaces set used = ? where owner = ?", time.time(), self.owner)

    def unused_name(self, wanted: str) -> str:
        """Return this name, or this name with a number, whichever has no history yet."""
        number, name = 1, workspace_name(wanted)
        while self.history.events(self.address(name), 1):
            number += 1
            name = f"{workspace_name(wanted)[:100]} {number}"
        return name

    def delete(self, name: str) -> None:
        """Delete a workspace with its classes, photos and history."""
        with self.history.transaction():
            for table in ("versions", "photos", "events"):
                self.history.write(f"delete from {table} where workspace = ?", self.address(name))
            self.history.write("delete from workspaces where name = ?", self.address(name))

    def delete_all(self) -> None:
        """Delete every one of them."""
        with self.history.transaction():
            for name in self.names():
                self.delete(name)

    def stored_bytes(self) -> int:
        """Return about how much room they take."""
        mine = "where workspace in (select name from workspaces where owner = ?)"
        sums = (
            f"length(jpeg)) from photos {mine}",
            f"length(vector)) from features join photos on id = photo {mine}",
            f"length(tensors)) from learned join versions on id = version {mine}",
            f"length(description) + length(photos) + length(boxes)) from versions {mine}",
            f"{_EVENT_BYTES} + ifnull(length(detail), 0)) from events {mine}",
        )
        return int(sum(self.history.rows(f"select total({each}", self.owner)[0][0] for each in sums))


def all_stored_bytes(history: History) -> int:
    """Return how much of the file is in use."""
    pages, free, size = (history.rows(f"pragma {name}")[0][0] for name in ("page_count", "freelist_count", "page_size"))
    return (pages - free) * size


def expire_visitors(history: History, idle_seconds: float, answers: int) -> None:
    """Delete what visitors left who have been away this long, and all but a workspace's latest ``answers``.

    The owner's data never expires.
    """
    history.write(
        """delete from events where id in (select id from (
            select id, row_number() over (partition by workspace order by id desc) as age from events
            where kind = 'predict' and workspace in (select name from workspaces where owner != '' and used > ?)
        ) where age > ?)""",
        *(time.time() - _RECENT_SECONDS, answers),
    )
    query = "select owner from workspaces where owner != '' group by owner having max(used) < ?"
    for (owner,) in history.rows(query, time.time() - idle_seconds):
        WorkspaceList(history, owner).delete_all()
