"""The ``fscil`` command. Commands import torch only when they need it."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fscil_demo import __version__
from fscil_demo.cli.command import FOLDER, Commands
from fscil_demo.errors import FscilError
from fscil_demo.inputs.names import (
    check_photo_count,
    clean_description,
    clean_name,
    count,
    name_key,
    printable,
    taught_from,
)
from fscil_demo.model.manifest import read_manifest
from fscil_demo.paths import EMBEDDED_MODEL
from fscil_demo.storage.history import History
from fscil_demo.storage.workspace_list import WorkspaceList, workspace_name

if TYPE_CHECKING:
    from fscil_demo.inputs.photos import PhotoSource
    from fscil_demo.storage.exports import Export
    from fscil_demo.storage.workspace import Workspace


def _workspace_name(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    try:
        return None if name is None else workspace_name(name)
    except FscilError as error:
        raise click.BadParameter(str(error)) from error


model_option = click.option("--model", type=FOLDER, default=EMBEDDED_MODEL, metavar="DIR", help="Another base model.")
workspace_option = click.option(
    "--workspace",
    callback=_workspace_name,
    metavar="NAME",
    help="A separate set of classes.  [default: the current one]",
)
examples_option = click.option("--examples", type=FOLDER, multiple=True, metavar="DIR", help="A further example pack.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Teach an image classifier something new from a few photos."""


@main.command()
@model_option
@workspace_option
@click.option("--host", envvar="GRADIO_SERVER_NAME", help="Address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(1, 65535), envvar="GRADIO_SERVER_PORT", help="[default: 7860, or the next]")
@click.option("--share", is_flag=True, help="Make a public link. Each browser gets its own workspace.")
@examples_option
@click.option("--start-from", type=FOLDER, metavar="FILE", help="An export whose classes every new visitor gets.")
def serve(**options: Any) -> None:
    """Start the app, and print its address."""
    if os.environ.get("SPACES_ZERO_GPU"):
        import fscil_demo.sharing.zero_gpu  # noqa: F401  (before anything imports torch)
    from fscil_demo.ui.launch import run

    run(**options)


@main.command()
@click.argument("name")
@click.argument("photos", metavar="[PHOTO]...", nargs=-1, type=click.Path())
@click.option("--description", metavar="TEXT", help="What the thing is, in English.")
@click.option("--wikipedia", metavar="TITLE", help="Take the description from this English article.")
@model_option
@workspace_option
def enroll(
    name: str,
    photos: tuple[str, ...],
    description: str | None,
    wikipedia: str | None,
    model: Path,
    workspace: str | None,
) -> None:
    """Teach NAME from photos or folders of photos. A known name gets more photos."""
    if description is not None and wikipedia is not None:
        raise click.UsageError("Give --description or --wikipedia, not both.")
    name, files, source = clean_name(name), _files(photos), ""
    if _is_path(name, alone=not (files or description or wikipedia)):
        raise click.UsageError(f'The name comes first: fscil enroll NAME "{name}" ...')
    if wikipedia is not None:
        from fscil_demo.inputs.wikipedia import LICENCE, fetch_article

        article = fetch_article(wikipedia)
        description, source = article.text, article.url
        click.echo(f"Description from {source} ({LICENCE})")
    _teach(_open(model, workspace), {name: files}, clean_description(description), source)


@main.command("enroll-many")
@click.argument("folders", type=FOLDER)
@model_option
@workspace_option
def enroll_many(folders: Path, model: Path, workspace: str | None) -> None:
    """Teach every class in FOLDERS, a folder or zip with one folder of photos for each."""
    from fscil_demo.inputs.class_folders import open_class_folders

    with open_class_folders(folders) as found:
        _teach(_open(model, workspace), found)


@main.command()
@click.argument("photos", metavar="PHOTO...", nargs=-1, required=True, type=click.Path())
@json_option
@model_option
@workspace_option
def predict(photos: tuple[str, ...], as_json: bool, model: Path, workspace: str | None) -> None:
    """Say what each photo shows."""
    files, opened = _files(photos), _open(model, workspace)
    answers = opened.recognizer().predict(files)
    opened.record_predictions(files, answers)
    for file, answer in zip(files, answers, strict=True):
        if as_json:
            click.echo(json.dumps(answer.as_json(file)))
        else:
            nearest = f"none of these (nearest: {answer.nearest})"
            verdict = f"{answer.label} ({answer.confidence:.0%})" if answer.label else nearest
            click.echo(f"{click.format_filename(file)}: {verdict}")


@main.command()
@model_option
@workspace_option
def classes(model: Path, workspace: str | None) -> None:
    """List the classes: base classes, then taught ones with their photo counts."""
    lines = {name_key(name): name for name in read_manifest(model).classes}
    history = History()
    for stored in history.classes(workspace or WorkspaceList(history).current()):
        lines[name_key(stored.name)] = f"{stored.name}\ttaught from {taught_from(len(stored.sessions))}"
    click.echo("\n".join(lines.values()))


@main.command()
@click.argument("name")
@click.option("--keep-photos", is_flag=True, help="Keep its photos in the history, so that this can be undone.")
@model_option
@workspace_option
def remove(name: str, keep_photos: bool, model: Path, workspace: str | None) -> None:
    """Forget a taught class and delete its photos."""
    opened = _open(model, workspace)
    click.echo((opened.retire(name) if keep_photos else opened.remove(name)).summary())


@main.command()
@click.argument("name")
@click.argument("new_name")
@model_option
@workspace_option
def rename(name: str, new_name: str, model: Path, workspace: str | None) -> None:
    """Give a taught class another name."""
    click.echo(_open(model, workspace).rename(name, new_name).summary())


@main.command()
@model_option
@workspace_option
def undo(model: Path, workspace: str | None) -> None:
    """Take back the last change to the classes."""
    click.echo(_open(model, workspace).undo().summary())


@main.command()
@click.argument("name", required=False)
def workspaces(name: str | None) -> None:
    """List the workspaces, the current one first. With NAME, make that one current."""
    workspaces = WorkspaceList(History())
    if name is not None:
        workspaces.choose(name)
    click.echo("\n".join(workspaces.names()))


@main.command()
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@model_option
@workspace_option
def export(file: Path, model: Path, workspace: str | None) -> None:
    """Write the workspace to FILE, a zip that answers the same anywhere."""
    from fscil_demo.storage.exports import is_export

    if os.path.isfile(file) and file.stat().st_size and not is_export(file):
        raise FscilError(f"{file} exists and is not an export. Choose another name.")
    exported = _export(model, workspace)
    exported.write(file)
    click.echo(f"Exported {count(len(exported.classes), 'class')} to {click.format_filename(file)}")


@main.command("import")
@click.argument("file", type=FOLDER)
@model_option
@workspace_option
def import_(file: Path, model: Path, workspace: str | None) -> None:
    """Read an exported FILE into a new workspace, which becomes the current one."""
    from fscil_demo.storage.exports import read_export

    exported = read_export(file)
    opened = _open(model, workspace or WorkspaceList(History()).unused_name(exported.name))
    if exported.model != opened.method.base.fingerprint:
        click.echo("It was made with another base model, so its classes are learned again from their photos.", err=True)
    opened.adopt(exported, choose=workspace is None)
    click.echo(f'Imported {count(len(exported.classes), "class")} into the workspace "{opened.name}"')


@main.command()
def examples() -> None:
    """Download a pack of real photos for the page to offer."""
    from tqdm import tqdm

    from fscil_demo.inputs.examples import download

    folder, credit = download(lambda files: tqdm(files, "Downloading", unit="photo"))
    click.echo(f"The photos are in {folder}, and the page offers them from its next start.\n{credit}")


@main.command()
@click.argument("space", metavar="USER/NAME")
@click.option("--hardware", type=click.Choice(["cpu", "zerogpu"]), default="cpu", show_default=True)
@click.option("--bucket", metavar="USER/NAME", help="Keep visitors' history in this private bucket.")
@click.option("--private", is_flag=True, help="Make the Space private.")
@click.option("--dry-run", type=FOLDER, metavar="DIR", help="Write the Space's files here, and upload nothing.")
@model_option
@click.option(
    "--workspace", callback=_workspace_name, metavar="NAME", help="Publish its classes for visitors to start with."
)
@examples_option
def deploy(
    space: str,
    hardware: str,
    bucket: str | None,
    private: bool,
    dry_run: Path | None,
    model: Path,
    workspace: str | None,
    examples: tuple[Path, ...],
) -> None:
    """Create or update a Hugging Face Space."""
    from fscil_demo.inputs.examples import load_packs
    from fscil_demo.sharing.space import Space, check_hub_name

    if bucket is not None:
        check_hub_name(bucket, "bucket")
    start = _export(model, workspace) if workspace else None
    described = Space(space, hardware, model, load_packs(examples), start)
    with tempfile.TemporaryDirectory() as scratch:
        described.write(dry_run or Path(scratch))
        click.echo(f"Wrote {dry_run}" if dry_run else f"Deployed {described.upload(Path(scratch), bucket, private)}")


@main.command()
@json_option
@workspace_option
def history(as_json: bool, workspace: str | None) -> None:
    """Show every step, oldest first."""
    workspaces = WorkspaceList(History())
    events = workspaces.history.events(workspace or workspaces.current())[::-1]
    for event in events:
        local_time = datetime.fromisoformat(event.time).astimezone()
        click.echo(json.dumps(asdict(event)) if as_json else f"{local_time:%Y-%m-%d %H:%M:%S}  {event.summary()}")
    if not events and not as_json:
        click.echo("Nothing yet. Start with: fscil enroll NAME PHOTO...")


def _open(model: Path, workspace: str | None) -> "Workspace":
    from fscil_demo.model.registry import load_method
    from fscil_demo.storage.workspace import Workspace

    workspaces = WorkspaceList(History())
    return Workspace(load_method(model), workspaces, workspace or workspaces.current())


def _export(model: Path, workspace: str | None) -> "Export":
    exported = _open(model, workspace).export()
    if not exported.classes:  # most likely a mistyped name, which must not replace a good export
        raise FscilError(f'The workspace "{exported.name}" has no classes. `fscil workspaces` lists the others.')
    return exported


def _teach(
    workspace: "Workspace", classes: Mapping[str, Sequence["PhotoSource"]], description: str = "", source: str = ""
) -> None:
    from tqdm import tqdm

    from fscil_demo.recognition.advice import enrollment_warnings
    from fscil_demo.recognition.shots import Embedder, Enrollment

    for name, photos in classes.items():
        check_photo_count(name, len(photos))
    embedder, each = Embedder(workspace.method.embed), tqdm(classes.items(), unit="class", delay=2, leave=False)
    enrollments = [Enrollment(name, list(embedder.shots(photos)), description, source) for name, photos in each]
    notes = enrollment_warnings(workspace.recognizer(), enrollments)
    click.echo(workspace.teach(enrollments).summary())
    for note in notes:
        click.echo(f"Note: {printable(note)}", err=True)


def _files(arguments: tuple[str, ...]) -> list[str]:
    from fscil_demo.inputs.photos import photo_files

    files = []
    for argument in arguments:
        inside = [str(file) for file in photo_files(Path(argument))] if os.path.isdir(argument) else [argument]
        if not inside:
            raise FscilError(f"The folder {argument} has no photos. Give photo files, or the folder that holds them.")
        files += inside
    return files


def _is_path(name: str, alone: bool) -> bool:
    """Say whether the name was forgotten, so that the first photo, or a lone folder of them, took its place."""
    from fscil_demo.inputs.photos import SUFFIXES

    return (name.lower().endswith(SUFFIXES) and os.path.isfile(name)) or (alone and os.path.isdir(name))
