"""Deleting classes for good: their versions and photos, and every mention of them in the events."""

import hashlib
import json
from collections.abc import Sequence

from fscil_demo.inputs.names import name_key
from fscil_demo.storage.history import LISTED, History

_DELETED = "(deleted class)"
_NAMING_KINDS = "('enroll', 'rename', 'drop', 'retire', 'predict')"
_FOR_EVER = 2**62


def erase(history: History, workspace: str, lineages: Sequence[int]) -> None:
    """Delete classes that are no longer in use. Steps stay, without the names; answers that named them go."""
    with history.transaction():
        lineages = [*lineages, *_mere_copies(history, workspace, lineages)]
        family, chosen = f"workspace = ? and lineage in {LISTED}", (workspace, json.dumps(lineages))
        # A step from history format 1 has no count of its classes. Going back needs it, to tell what is missing.
        for (step,) in history.rows(
            "select id from events where workspace = ? and kept and classes is null", workspace
        ):
            history.write("update events set classes = ? where id = ?", len(history.classes(workspace, step)), step)
        lives = history.rows(f"select key, born, died from versions join lives on version = id where {family}", *chosen)
        _remove_mentions(history, workspace, lives)
        photos = f"select value from versions, json_each(versions.photos) where {family}"
        history.write(f"delete from photos where id in ({photos})", *chosen)
        history.write(f"delete from versions where {family}", *chosen)


def _mere_copies(history: History, workspace: str, lineages: Sequence[int]) -> list[int]:
    """Return the retired classes that never had anything but these classes' photos, as a replaced correction has."""

    def digests(lineage: int) -> set[bytes]:
        photos = "select value from versions, json_each(versions.photos) where workspace = ? and lineage = ?"
        rows = history.rows(f"select jpeg from photos where id in ({photos})", workspace, lineage)
        return {hashlib.sha256(jpeg).digest() for (jpeg,) in rows}

    others = [
        one for one in history.retired(workspace) if one.lineage not in lineages and one.photos and not one.description
    ]
    gone = set().union(*map(digests, lineages)) if others else set()
    first_is_gone = (
        one for one in others if any(hashlib.sha256(jpeg).digest() in gone for jpeg in history.photos(one.photos[:1]))
    )
    return [one.lineage for one in first_is_gone if digests(one.lineage) <= gone]


def _remove_mentions(history: History, workspace: str, lives: Sequence[tuple[str, int, int | None]]) -> None:
    """A name means the class that had it at the time. Steps from before the first kept one count as that one."""
    ((first,),) = history.rows("select min(id) from events where workspace = ? and kept", workspace)
    spans: dict[str, list[range]] = {}
    for key, born, died in lives:
        spans.setdefault(key, []).append(range(0 if born == first else born, (died or _FOR_EVER) + 1))

    def means_one(name: str, event: int) -> bool:
        return any(event in span for span in spans.get(name_key(name), ()))

    query = f"select id, name, file from events where workspace = ? and kind in {_NAMING_KINDS} and name is not null"
    mentions = [(id_, file) for id_, name, file in history.rows(query, workspace) if means_one(name, id_)]
    ids, files = json.dumps([id_ for id_, _ in mentions]), json.dumps([*{file for _, file in mentions if file}])
    history.write(f"delete from events where kind = 'predict' and id in {LISTED}", ids)
    history.write(f"update events set name = null, detail = null where id in {LISTED}", ids)
    # The same photo may have had another answer, before it was taught or corrected.
    history.write(f"update events set file = null where workspace = ? and file in {LISTED}", workspace, files)

    for id_, detail in history.rows(
        "select id, detail from events where workspace = ? and kind = 'experiment'", workspace
    ):
        study = json.loads(detail)
        names = [f"{_DELETED} {n}" if means_one(name, id_) else name for n, name in enumerate(study["classes"], 1)]
        if names != study["classes"]:
            history.write("update events set detail = ? where id = ?", json.dumps(study | {"classes": names}), id_)
