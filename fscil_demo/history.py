"""Queries on one workspace's events, classes and photos. Nothing here needs torch."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, fields, replace

from fscil_demo.database import Database
from fscil_demo.records import Event, StoredClass
from fscil_demo.schema import IS_CHANGE

_EVENT = ", ".join(column.name for column in fields(Event))
# Each class's version that lived last, if it has ended and has the key ?2.
_REMOVED = """from (select lineage, key, name, died, max(born) from versions join lives on version = id
    where workspace = ?1 group by lineage) where key = ?2 and died is not null"""
_LISTED = "(select value from json_each(?))"


class History(Database):
    """A class is in its workspace from the step that bore it until the step that replaced or removed it."""

    def record(self, workspace: str, events: Sequence[Event]) -> int:
        """Append events. Returns the last one's id."""
        insert = f"insert into events (workspace, {_EVENT}) values (?{', ?' * len(fields(Event))})"
        with self.transaction():
            return max((self.write(insert, workspace, *astuple(event)) for event in events), default=0)

    def events(self, workspace: str, limit: int = -1, only: str = "true") -> list[Event]:
        """Return the latest events that meet the SQL condition ``only``, newest first."""
        query = f"select {_EVENT} from events where workspace = ? and {only} order by id desc limit ?"
        return [_event(row) for row in self.rows(query, workspace, limit)]

    def event(self, workspace: str, event_id: int) -> Event | None:
        """Return one of this workspace's events."""
        rows = self.rows(f"select {_EVENT} from events where workspace = ? and id = ?", workspace, event_id)
        return _event(rows[0]) if rows else None

    def revision(self, workspace: str) -> int:
        """Return the last step that changed the classes, or 0."""
        return self.rows(f"select max(id) from events where workspace = ? and {IS_CHANGE}", workspace)[0][0] or 0

    def classes(self, workspace: str, after: int = 2**62) -> list[StoredClass]:
        """Return the taught classes, now or after some step, in the order in which they first came."""
        rows = self.rows(
            "select name, description, source, photos, sessions, id, lineage from versions join lives on version = id "
            "where workspace = ? and born <= ? and (died is null or died > ?) order by lineage",
            *(workspace, after, after),
        )
        return [StoredClass(*row[:3], *(tuple(json.loads(listed)) for listed in row[3:5]), *row[5:]) for row in rows]

    def change_classes(
        self, workspace: str, step: int, before: Sequence[StoredClass], after: Sequence[StoredClass]
    ) -> list[StoredClass]:
        """Record that a step turned ``before`` into ``after``. Returns ``after``, with every version saved."""
        with self.transaction():
            saved = [one if one.id else self._save_version(workspace, one) for one in after]
            old, new = {one.id for one in before}, {one.id for one in saved}
            self.write_many(
                "update lives set died = ? where version = ? and died is null", ((step, v) for v in old - new)
            )
            self.write_many("insert into lives values (?, ?, null)", ((version, step) for version in new - old))
            return saved

    def erase_class(self, workspace: str, key: str) -> None:
        """Delete every version and photo of each removed class that had this name last."""
        family = f"workspace = ?1 and lineage in (select lineage {_REMOVED})"
        with self.transaction():
            photos = f"select value from versions, json_each(versions.photos) where {family}"
            self.write(f"delete from photos where id in ({photos})", workspace, key)
            self.write(f"delete from versions where {family}", workspace, key)

    def removed_name(self, workspace: str, key: str) -> str | None:
        """Return how a class that is only in earlier steps was spelt."""
        rows = self.rows(f"select name {_REMOVED}", workspace, key)
        return rows[0][0] if rows else None

    def add_photos(self, workspace: str, jpegs: Mapping[str, bytes]) -> None:
        """Keep photos under their ids."""
        self.write_many("insert into photos values (?, ?, ?)", ((id_, workspace, jpeg) for id_, jpeg in jpegs.items()))

    def photos(self, ids: Sequence[str]) -> list[bytes]:
        """Return those of the photos that still exist, as JPEG, in the order given."""
        found = dict(self.rows(f"select id, jpeg from photos where id in {_LISTED}", json.dumps(ids)))
        return [found[id_] for id_ in ids if id_ in found]

    def step_photos(self, step: int, limit: int) -> list[bytes]:
        """Return the newest photos of the classes that a step brought in, or else of those that it took out."""
        query = "select photos from versions join lives on version = id where {} = ? limit ?"
        rows = self.rows(query.format("born"), step, limit) or self.rows(query.format("died"), step, limit)
        each = max(1, limit // max(1, len(rows)))
        return self.photos([photo for (listed,) in rows for photo in json.loads(listed)[-each:]])

    def learned(self, stored: StoredClass, model: str) -> tuple[list[bytes], bytes] | None:
        """Return each photo's feature and the class's tensors, if this base model has seen this version."""
        with self.transaction(write=False):
            tensors = self.rows("select tensors from learned where version = ? and model = ?", stored.id, model)
            query = f"select photo, vector from features where model = ? and photo in {_LISTED}"
            vectors = dict(self.rows(query, model, json.dumps(stored.photos)))
        return ([vectors[photo] for photo in stored.photos], tensors[0][0]) if tensors else None

    def save_learned(self, stored: StoredClass, model: str, vectors: Sequence[bytes], tensors: bytes) -> None:
        """Keep what this base model made of a version, unless that has been erased meanwhile."""
        with self.transaction():
            if self.rows("select 1 from versions where id = ?", stored.id):
                rows = ((photo, model, vector) for photo, vector in zip(stored.photos, vectors, strict=True))
                self.write_many("insert or ignore into features values (?, ?, ?)", rows)
                self.write("insert or ignore into learned values (?, ?, ?)", stored.id, model, tensors)

    def _save_version(self, workspace: str, one: StoredClass) -> StoredClass:
        texts = (one.key, one.name, one.description, one.source, json.dumps(one.photos), json.dumps(one.sessions))
        id_ = self.write("insert into versions values (null, ?, ?, ?, ?, ?, ?, ?, ?)", workspace, one.lineage, *texts)
        self.write("update versions set lineage = id where id = ? and lineage is null", id_)
        return replace(one, id=id_, lineage=one.lineage or id_)


def _event(row: tuple) -> Event:
    event = Event(*row)
    return replace(event, kept=bool(event.kept))
