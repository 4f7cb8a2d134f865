"""Queries on one workspace's events, classes and photos. Nothing here needs torch."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, fields, replace

from fscil_demo.inputs.boxes import Box
from fscil_demo.storage.database import Database
from fscil_demo.storage.records import CHANGES, KINDS, Event, StoredClass
from fscil_demo.storage.schema import IS_CHANGE

_EVENT = ", ".join(column.name for column in fields(Event))
_CLASS = "name, description, source, photos, sessions, boxes, id, lineage"
LISTED = "(select value from json_each(?))"


class History(Database):
    """A class is in its workspace from the step that bore it until the step that replaced or removed it."""

    def record(self, workspace: str, events: Sequence[Event]) -> int:
        """Append events. Returns the last one's id."""
        insert = f"insert into events (workspace, {_EVENT}) values (?{', ?' * len(fields(Event))})"
        with self.transaction():
            return max((self.write(insert, workspace, *astuple(event)) for event in events), default=0)

    def events(self, workspace: str, limit: int = -1, kinds: Collection[str] = KINDS) -> list[Event]:
        """Return the latest events of these kinds, newest first."""
        among_changes = f"and {IS_CHANGE}" if {*kinds} <= CHANGES else ""  # these have an index
        query = f"select {_EVENT} from events where workspace = ? and kind in {LISTED} {among_changes}"
        return [
            _event(row)
            for row in self.rows(f"{query} order by id desc limit ?", workspace, json.dumps([*kinds]), limit)
        ]

    def last_deletion(self, workspace: str) -> int:
        """Return the last step that deleted a class for good, or 0."""
        return next((event.id or 0 for event in self.events(workspace, 1, ["remove"])), 0)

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
            f"select {_CLASS} from versions join lives on version = id "
            "where workspace = ? and born <= ? and (died is null or died > ?) order by lineage",
            *(workspace, after, after),
        )
        return [_class(row) for row in rows]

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

    def retired(self, workspace: str) -> list[StoredClass]:
        """Return the classes that are only in earlier steps, each as it was last, the latest to leave first."""
        last = f"select {_CLASS}, died, max(born) from versions join lives on version = id where workspace = ?"
        rows = self.rows(f"select * from ({last} group by lineage) where died order by died desc, lineage", workspace)
        return [_class(row) for row in rows]

    def class_names(self, workspace: str) -> list[str]:
        """Return the taught classes' names."""
        query = "select name from versions join lives on version = id where workspace = ? and died is null"
        return [name for (name,) in self.rows(query, workspace)]

    def are_stored(self, lineages: Collection[int]) -> bool:
        """Say whether none of these classes has been deleted for good."""
        return len(self.rows(f"select id from versions where id in {LISTED}", json.dumps([*lineages]))) == len(lineages)

    def began_as_words(self, stored: StoredClass) -> bool:
        """Say whether a class was first taught without photos."""
        return bool(self.rows("select 1 from versions where id = ? and photos = '[]'", stored.lineage))

    def step_lineages(self, step: int) -> list[int]:
        """Return the classes that a step changed."""
        query = "select distinct lineage from versions join lives on version = id where born = ?1 or died = ?1"
        return [lineage for (lineage,) in self.rows(query, step)]

    def copies(self, workspace: str, jpeg: bytes) -> set[str]:
        """Return the ids under which this very photo is stored."""
        query = "select id from photos where workspace = ? and length(jpeg) = ? and jpeg = ?"
        return {id_ for (id_,) in self.rows(query, workspace, len(jpeg), jpeg)}

    def add_photos(self, workspace: str, jpegs: Mapping[str, bytes]) -> None:
        """Keep photos under their ids."""
        self.write_many("insert into photos values (?, ?, ?)", ((id_, workspace, jpeg) for id_, jpeg in jpegs.items()))

    def photos(self, ids: Sequence[str]) -> list[bytes]:
        """Return those of the photos that still exist, as JPEG, in the order given."""
        found = dict(self.rows(f"select id, jpeg from photos where id in {LISTED}", json.dumps(ids)))
        return [found[id_] for id_ in ids if id_ in found]

    def step_photos(self, step: int, limit: int) -> list[bytes]:
        """Return the newest photos of the classes that a step brought in, or else of those that it took out."""
        query = "select photos from versions join lives on version = id where {} = ? limit ?"
        rows = self.rows(query.format("born"), step, limit) or self.rows(query.format("died"), step, limit)
        each = max(1, limit // max(1, len(rows)))
        return self.photos([photo for (listed,) in rows for photo in json.loads(listed)[-each:]])

    def learned(self, stored: StoredClass, model: str) -> tuple[list[bytes], bytes]:
        """Return each photo's feature and the class's tensors. A ``LookupError`` says that some are not there."""
        with self.transaction(write=False):
            query = "select cast(tensors as blob) from learned where version = ? and model = ?"
            tensors = self.rows(query, stored.id, model)
            query = f"select photo, cast(vector as blob) from features where model = ? and photo in {LISTED}"
            vectors = dict(self.rows(query, model, json.dumps(stored.photos)))
        return [vectors[photo] for photo in stored.photos], tensors[0][0]

    def save_learned(self, stored: StoredClass, model: str, vectors: Sequence[bytes], tensors: bytes) -> None:
        """Keep what this base model made of a version, unless that has been erased meanwhile."""
        with self.transaction():
            if self.rows("select 1 from versions where id = ?", stored.id):
                rows = ((photo, model, vector) for photo, vector in zip(stored.photos, vectors, strict=True))
                changed = "on conflict do update set vector = ?3 where vector != ?3"
                self.write_many(f"insert into features values (?1, ?2, ?3) {changed}", rows)
                self.write("insert or replace into learned values (?, ?, ?)", stored.id, model, tensors)

    def _save_version(self, workspace: str, one: StoredClass) -> StoredClass:
        texts = (
            one.key,
            one.name,
            one.description,
            one.source,
            *map(json.dumps, (one.photos, one.sessions, one.boxes)),
        )
        id_ = self.write(
            f"insert into versions values (null, ?, ?{', ?' * len(texts)})", workspace, one.lineage, *texts
        )
        self.write("update versions set lineage = id where id = ? and lineage = 0", id_)
        return replace(one, id=id_, lineage=one.lineage or id_)


def _class(row: tuple) -> StoredClass:
    name, description, source, photos, sessions, boxes, id_, lineage, *_ = row
    lists = (
        tuple(json.loads(photos)),
        tuple(json.loads(sessions)),
        tuple(box and Box(*box) for box in json.loads(boxes)),
    )
    return StoredClass(name, description, source, *lists, id_, lineage)


def _event(row: tuple) -> Event:
    event = Event(*row)
    return replace(event, kept=bool(event.kept))
