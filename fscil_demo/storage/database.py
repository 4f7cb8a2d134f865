"""The history's SQLite file: opening, migrating, transactions, and failures in plain words."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlite_utils

from fscil_demo.errors import FscilError
from fscil_demo.paths import data_folder
from fscil_demo.storage.schema import FORMAT_VERSION, migrations


class Database:
    """One file, shared by threads and by processes. Each method is one transaction."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or data_folder() / "history.sqlite"
        self._lock = threading.RLock()
        with self._plain_errors():
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._db = sqlite_utils.Database(sqlite3.connect(self.path, timeout=30, check_same_thread=False))
            # Deleted rows are overwritten, in the file and in its journal.
            for pragma in ("foreign_keys = on", "secure_delete = on", "journal_size_limit = 0"):
                self._db.execute(f"pragma {pragma}")
            if os.environ.get("FSCIL_BUCKET"):  # a bucket's locks cannot be trusted, so this process takes the file
                self._db.execute("pragma locking_mode = exclusive")
        version = self.rows("pragma user_version")[0][0]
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

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        """Run a query."""
        with self.transaction(write=False):
            return self._db.conn.execute(sql, parameters).fetchall()

    def write(self, sql: str, *parameters: object) -> int:
        """Run a change. Returns the id of the row that it inserted, if any."""
        with self.transaction():
            return self._db.conn.execute(sql, parameters).lastrowid or 0

    def write_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        """Run a change once for each row."""
        with self.transaction():
            self._db.conn.executemany(sql, rows)

    def close(self) -> None:
        """Let go of the file."""
        self._db.close()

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
