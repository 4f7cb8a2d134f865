"""The commands that change the classes."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fscil_demo.cli.command import FOLDER, PlainErrors, collection_options, note, open_labelled
from fscil_demo.cli.options import model_option, open_workspace, photos_in, workspace_option
from fscil_demo.inputs.boxes import Box, clean_boxes
from fscil_demo.inputs.collection.labels import SPLITS
from fscil_demo.inputs.files import File
from fscil_demo.inputs.names import check_photo_count, clean_description, clean_name
from fscil_demo.inputs.photos import SUFFIXES

if TYPE_CHECKING:
    from fscil_demo.storage.workspace import Workspace


@click.command(cls=PlainErrors)
@click.argument("name")
@click.argument("photos", metavar="[PHOTO]...", nargs=-1, type=click.Path())
@click.option(
    "--box",
    "boxes",
    multiple=True,
    metavar="L,T,R,B|auto",
    help="Where the thing is, in shares of the photo. Give it once for each photo.  [default: auto]",
)
@click.option("--description", metavar="TEXT", help="What the thing is, in English.")
@click.option("--wikipedia", metavar="TITLE", help="Take the description from this English article.")
@model_option
@workspace_option
def enroll(
    name: str,
    photos: tuple[str, ...],
    boxes: tuple[str, ...],
    description: str | None,
    wikipedia: str | None,
    model: Path,
    workspace: str | None,
) -> None:
    """Teach NAME from photos or folders of photos. A known name gets more photos."""
    if description is not None and wikipedia is not None:
        raise click.UsageError("Give --description or --wikipedia, not both.")
    name, files, source = clean_name(name), photos_in(photos), ""
    if _is_path(name, alone=not (files or description or wikipedia)):
        raise click.UsageError(f'The name comes first: fscil enroll NAME "{name}" ...')
    given = clean_boxes([None if box.lower() == "auto" else box for box in boxes] or None, len(files))
    if wikipedia is not None:
        from fscil_demo.inputs.wikipedia import LICENCE, fetch_article

        article = fetch_article(wikipedia)
        description, source = article.text, article.url
        click.echo(f"Description from {source} ({LICENCE})")
    _teach(
        open_workspace(model, workspace, create=True),
        {name: files},
        lambda _: given,
        clean_description(description),
        source,
    )


@click.command("enroll-many", cls=PlainErrors)
@click.argument("collection", type=FOLDER)
@collection_options
@click.option("--split", type=click.Choice(SPLITS), help="Teach only this part.  [default: all]")
@click.option("--dry-run", is_flag=True, help="Show the classes, and teach nothing.")
@model_option
@workspace_option
def enroll_many(
    collection: Path, choices: dict[str, Any], split: str | None, dry_run: bool, model: Path, workspace: str | None
) -> None:
    """Teach every class in COLLECTION: a folder or archive of class folders, or of photos with their labels."""
    found = open_labelled(collection, choices, [split] if split else None)
    found.check_teachable()
    if not dry_run:
        _teach(open_workspace(model, workspace, create=True), found.classes(), found.boxes)
    click.echo(found.summary())


@click.command(cls=PlainErrors)
@click.argument("name")
@click.option("--keep-photos", is_flag=True, help="Keep its photos in the history, so that this can be undone.")
@model_option
@workspace_option
def remove(name: str, keep_photos: bool, model: Path, workspace: str | None) -> None:
    """Forget a taught class and delete its photos."""
    opened = open_workspace(model, workspace)
    click.echo((opened.retire(name) if keep_photos else opened.remove(name)).summary())


@click.command(cls=PlainErrors)
@click.argument("name")
@click.argument("new_name")
@model_option
@workspace_option
def rename(name: str, new_name: str, model: Path, workspace: str | None) -> None:
    """Give a taught class another name."""
    click.echo(open_workspace(model, workspace).rename(name, new_name).summary())


@click.command(cls=PlainErrors)
@model_option
@workspace_option
def undo(model: Path, workspace: str | None) -> None:
    """Take back the last change to the classes."""
    click.echo(open_workspace(model, workspace).undo().summary())


def _teach(
    workspace: "Workspace",
    classes: Mapping[str, Sequence[File]],
    boxes: Callable[[str], Sequence[Box | None]],
    description: str = "",
    source: str = "",
) -> None:
    from tqdm import tqdm

    from fscil_demo.recognition.advice import enrollment_warnings
    from fscil_demo.recognition.shots import Enrollment

    for name, photos in classes.items():
        check_photo_count(name, len(photos))
    recognizer, each = workspace.recognizer(), tqdm(classes.items(), unit="class", delay=2, leave=False)
    enrollments = [
        Enrollment(name, recognizer.shots_for(name, photos, boxes(name)), description, source) for name, photos in each
    ]
    notes = enrollment_warnings(recognizer, enrollments)
    click.echo(workspace.teach(enrollments).summary())
    for warning in notes:
        note(f"Note: {warning}")


def _is_path(name: str, alone: bool) -> bool:
    """Say whether the name was forgotten, so that the first photo, or a lone folder of them, took its place."""
    return (name.lower().endswith(SUFFIXES) and os.path.isfile(name)) or (alone and os.path.isdir(name))
