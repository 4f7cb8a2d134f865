"""The history's tables, as the migrations that make them. docs/formats.md describes the result."""

import safetensors.numpy
from sqlite_utils import Database, Migrations

FORMAT_VERSION = 3
IS_CHANGE = "kind not in ('predict', 'experiment')"

migrations = Migrations("fscil-history")


@migrations()  # recorded by its name: never rename a migration
def version_1(db: Database) -> None:
    """Create the first tables."""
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


@migrations()
def version_2(db: Database) -> None:
    """Keep every version of a class, so that steps can be undone, and list each owner's workspaces."""
    for statement in (
        *(f"alter table {table} rename to old_{table}" for table in ("learned", "photos")),
        *(f"update {t} set workspace = workspace || '/default' where {_OF_VISITOR}" for t in ("events", "classes")),
        *(f"alter table events add {column}" for column in ("classes integer", "detail text", "undo_to integer")),
        "alter table events add kept integer not null default 0",
        "drop index changes_by_workspace",
        f"create index changes_by_workspace on events (workspace, id) where {IS_CHANGE}",
        f"update events set kept = 1 where id in (select max(id) from events where {IS_CHANGE} group by workspace)",
        "create table workspaces (name text primary key, owner text not null, chosen integer, used real not null)",
        "create index workspaces_by_owner on workspaces (owner)",
        """insert into workspaces select distinct workspace,
            iif(substr(workspace, 73) = '/default' and workspace glob 'visitor *', substr(workspace, 1, 72), ''),
            0, cast(strftime('%s', 'now') as real) from events""",
        """create table versions (
            id integer primary key autoincrement, workspace text not null, lineage integer, key text not null,
            name text not null, description text not null, source text not null,
            photos text not null, sessions text not null)""",
        "create index versions_by_workspace on versions (workspace, key)",
        """insert into versions select id, workspace, id, key, name, description, source,
            (select json_group_array('' || id) from (select * from old_photos where class_id = c.id order by id)),
            (select json_group_array(session) from (select * from old_photos where class_id = c.id order by id))
            from classes c""",
        """create table lives (
            version integer not null references versions on delete cascade, born integer not null, died integer)""",
        *(f"create index lives_by_{column} on lives ({column})" for column in ("version", "born", "died")),
        "insert into lives select classes.id, events.id, null from classes join events using (workspace) where kept",
        "create table photos (id text primary key, workspace text not null, jpeg blob not null)",
        "create index photos_by_workspace on photos (workspace)",
        "insert into photos select p.id, workspace, jpeg from old_photos p join classes c on c.id = class_id",
        """create table features (
            photo text not null references photos on delete cascade,
            model text not null, vector blob not null, unique (photo, model))""",
        """create table learned (
            version integer not null references versions on delete cascade,
            model text not null, tensors blob not null, unique (version, model))""",
    ):
        db.execute(statement)
    for class_id, model, content in db.execute("select class_id, model, tensors from old_learned"):
        tensors = safetensors.numpy.load(content)
        photos = db.execute("select id from old_photos where class_id = ? order by id", [class_id]).fetchall()
        for (photo,), vector in zip(photos, tensors.pop("features"), strict=True):
            db.execute("insert into features values (?, ?, ?)", [str(photo), model, vector.astype("<f4").tobytes()])
        db.execute("insert into learned values (?, ?, ?)", [class_id, model, safetensors.numpy.save(tensors)])
    for statement in (
        "drop table old_learned",
        "drop table old_photos",
        "drop table classes",
        "pragma user_version = 2",
    ):
        db.execute(statement)


@migrations()
def version_3(db: Database) -> None:
    """Keep where the thing is in each photo."""
    db.execute("alter table versions add boxes text not null default '[]'")
    db.execute("pragma user_version = 3")


_OF_VISITOR = "workspace glob 'visitor " + "[0-9a-f]" * 64 + "'"
