"""The SQLite history: its schema, migrations and queries. Nothing here needs torch."""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from sqlite_utils import Database, Migrations

from fscil_demo.errors import FscilError
from fscil_demo.names import name_key, taught_from
from fscil_demo.paths import data_folder

FORMAT_VERSION = 1

migrations = Migrations("fscil-history")


@migrations()  # recorded by its name: never rename a migration
def version_1(db: Database) -> None:
    """Create the tables. docs/formats.md describes them."""
    for statement in (
        """create table events (
            id integer primary key autoincrement, workspace text not null, time text not null, kind text not null,
            name text, photos integer, base_accuracy real, file text, probability real)""",
        "create index events_by_workspace on events (workspace, id)",
        "create index changes_by_workspace on events (workspace, id) where kind != 'predict'",
        """create table classes (
            id integer primary key autoincrement, workspace text not null, key text not null, name text not null,
            description text not null, source text not null, unique (workspace, key))""",
        """create table photos (
            id integer primary key, class_id integer not null references classes on delete cascade,
            session integer not null, jpeg blob not null)""",
        "create index photos_by_class on photos (class_id)",
        """create table learned (
            class_id integer not null references classes on delete cascade,
            model text not null, tensors blob not null, unique (class_id, model))""",
        "pragma user_version = 1",
    ):
        db.execute(statement)


@dataclass(frozen=True)
class Event:
    """One line of the history. A prediction's ``name`` is its answer: None for "none of these"."""

    kind: Literal["enroll", "remove", "predict"]
    name: str | None
    photos: int | None = None
    base_accuracy: float | None = None
    file: str | None = None
    probability: float | None = None
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    def summary(self) -> str:
        """Return the event in plain words."""
        if self.kind == "enroll":
            return f"Taught {self.name} from {taught_from(self.photos or 0)}; base accuracy {self.base_accuracy:.1%}"
        if self.kind == "remove":
            return f"Removed {self.name}"
        answer = f"{self.name} ({self.probability:.0%})" if self.name else "none of these"
        return f"Tried {self.file or 'a photo'}: {answer}"


@dataclass(frozen=True)
class StoredClass:
    """A taught class without its photos and tensors."""

    id: int
    name: str
    description: str
    source: str  # the article that the description came from, if any
    sessions: tuple[int, ...]  # for each photo, when it was taught


class History:
    """One database file, shared by threads and by processes. Each method is one transaction."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or data_folder() / "history.sqlite"
        self._lock = threading.RLock()
        with self._plain_errors():
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._db = Database(sqlite3.connect(self.path, timeout=30, check_same_thread=False))
            self._db.execute("pragma foreign_keys = on")
            self._db.execute("pragma secure_delete = on")  # a removed photo leaves no trace in the file
        version = self._rows("pragma user_version")[0][0]
        if version > FORMAT_VERSION:
            raise FscilError(f"{self.path} was written by a newer FSCIL Demo. Upgrade to open it.")
        if version < FORMAT_VERSION:
            with self.transaction():
                migrations.apply(self._db)

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        """Make the calls inside one step: whole or not at all, with no other writer in between."""
        with self._lock, self._plain_errors():
            if self._db.conn.in_transaction:
                yield
                return
            self._db.conn.execute("begin immediate" if write else "begin")
            with self._db.conn:
                yield

    def close(self) -> None:
        """Let go of the file."""
        self._db.close()

    def record(self, workspace: str, events: Sequence[Event]) -> None:
        """Append events."""
        with self.transaction():
            self._db.table("events").insert_all({"workspace": workspace, **asdict(event)} for event in events)

    def events(self, workspace: str, limit: int = -1) -> list[Event]:
        """Return the latest events, newest first."""
        columns = ", ".join(column.name for column in fields(Event))
        rows = self._rows(
            f"select {columns} from events where workspace = ? order by id desc limit ?", workspace, limit
        )
        return [Event(*row) for row in rows]

    def revision(self, workspace: str) -> int:
        """Return a number that rises whenever the workspace's classes change."""
        return self._rows("select max(id) from events where workspace = ? and kind != 'predict'", workspace)[0][0] or 0

    def classes(self, workspace: str) -> list[StoredClass]:
        """Return the taught classes in the order in which they first came."""
        with self.transaction(write=False):
            rows = self._rows(
                "select id, name, description, source from classes where workspace = ? order by id", workspace
            )
            photos = self._rows(
                "select class_id, session from photos join classes on classes.id = class_id "
                "where workspace = ? order by photos.id",
                workspace,
            )
        sessions = defaultdict(list)
        for class_id, session in photos:
            sessions[class_id].append(session)
        return [
            StoredClass(id_, name, description, source, tuple(sessions[id_])) for id_, name, description, source in rows
        ]

    def photos(self, class_id: int, limit: int = -1) -> list[bytes]:
        """Return a class's photos as JPEG, oldest first."""
        rows = self._rows("select jpeg from photos where class_id = ? order by id limit ?", class_id, limit)
        return [jpeg for (jpeg,) in rows]

    def learned(self, class_id: int, model: str) -> bytes | None:
        """Return what this base model made of the class, if it has seen the class as it now is."""
        rows = self._rows("select tensors from learned where class_id = ? and model = ?", class_id, model)
        return rows[0][0] if rows else None

    def save_learned(self, class_id: int, model: str, tensors: bytes) -> None:
        """Keep what this base model made of the class."""
        with self.transaction():
            self._db.table("learned").insert({"class_id": class_id, "model": model, "tensors": tensors}, replace=True)

    def save_class(self, workspace: str, name: str, description: str, source: str | None) -> int:
        """Add or update a class, and drop what was learned of it before. Returns its id.

        Args:
            source: None keeps the credit that the class has.
        """
        with self.transaction():
            identity = {"workspace": workspace, "key": name_key(name)}
            classes = self._db.table("classes")
            class_id: int = classes.lookup(identity, {"name": name, "description": "", "source": ""})
            classes.update(class_id, {"description": description} | ({} if source is None else {"source": source}))
            self._db.table("learned").delete_where("class_id = ?", [class_id])
            return class_id

    def add_photos(self, class_id: int, sessions: Sequence[int], jpegs: Sequence[bytes]) -> None:
        """Append photos to a class."""
        with self.transaction():
            self._db.table("photos").insert_all(
                {"class_id": class_id, "session": session, "jpeg": jpeg}
                for session, jpeg in zip(sessions, jpegs, strict=True)
            )

    def delete_class(self, workspace: str, name: str) -> None:
        """Delete a class with its photos and all that was learned of it."""
        with self.transaction():
            self._db.table("classes").delete_where("workspace = ? and key = ?", [workspace, name_key(name)])

    def _rows(self, sql: str, *parameters: object) -> list[Any]:
        with self.transaction(write=False):
            return self._db.conn.execute(sql, parameters).fetchall()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            raise FscilError(
                f"Cannot use the history {self.path}: {error}. Nothing was changed. "
                "Check that the folder can be written to and the disk has room, or set FSCIL_HOME to another folder."
            ) from error
        except sqlite3.DatabaseError as error:
            raise FscilError(
                f"The history {self.path} is damaged ({error}) and was left as it is. "
                "Restore it from a backup, or move it away to start a new one."
            ) from error
