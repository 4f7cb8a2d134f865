"""The ``fscil`` command. Commands import torch only when they need it."""

import json
import os
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fscil_demo import __version__
from fscil_demo.command import FOLDER, Commands
from fscil_demo.errors import FscilError
from fscil_demo.history import History
from fscil_demo.manifest import read_manifest
from fscil_demo.names import clean_name, name_key, taught_from
from fscil_demo.paths import EMBEDDED_MODEL

if TYPE_CHECKING:
    from fscil_demo.workspace import Workspace


def _workspace_name(_context: click.Context, _option: click.Parameter, name: str) -> str:
    try:
        return name_key(clean_name(name, "workspace name"))
    except FscilError as error:
        raise click.BadParameter(str(error)) from error


model_option = click.option("--model", type=FOLDER, default=EMBEDDED_MODEL, metavar="DIR", help="Another base model.")
workspace_option = click.option(
    "--workspace", default="default", callback=_workspace_name, metavar="NAME", help="A separate set of classes."
)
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
def serve(model: Path, workspace: str, host: str | None, port: int | None, share: bool) -> None:
    """Start the app, and print its address."""
    from fscil_demo.ui.server import run

    run(model, workspace, host, port, share)


@main.command()
@click.argument("name")
@click.argument("photos", metavar="[PHOTO]...", nargs=-1, type=click.Path())
@click.option("--description", metavar="TEXT", help="What the thing is, in English.")
@click.option("--wikipedia", metavar="TITLE", help="Take the description from this English article.")
@model_option
@workspace_option
def enroll(
    name: str, photos: tuple[str, ...], description: str | None, wikipedia: str | None, model: Path, workspace: str
) -> None:
    """Teach NAME from photos or folders of photos. A known name gets more photos."""
    if description is not None and wikipedia is not None:
        raise click.UsageError("Give --description or --wikipedia, not both.")
    name, files, source = clean_name(name), _files(photos), ""
    if _is_path(name, alone=not (files or description or wikipedia)):
        raise click.UsageError(f'The name comes first: fscil enroll NAME "{name}" ...')
    if wikipedia is not None:
        from fscil_demo.wikipedia import LICENCE, fetch_article

        article = fetch_article(wikipedia)
        description, source = article.text, article.url
        click.echo(f"Description from {source} ({LICENCE})")
    click.echo(_open(model, workspace).enroll(name, files, description, source).summary())


@main.command()
@click.argument("photos", metavar="PHOTO...", nargs=-1, required=True, type=click.Path())
@json_option
@model_option
@workspace_option
def predict(photos: tuple[str, ...], as_json: bool, model: Path, workspace: str) -> None:
    """Say what each photo shows."""
    files, opened = _files(photos), _open(model, workspace)
    answers = opened.recognizer().predict(files)
    opened.record_predictions(files, answers)
    for file, answer in zip(files, answers, strict=True):
        if as_json:
            click.echo(
                json.dumps({"file": file, "label": answer.label, "scores": answer.scores, "known": answer.known})
            )
        else:
            nearest = f"none of these (nearest: {next(iter(answer.scores))})"
            verdict = f"{answer.label} ({answer.confidence:.0%})" if answer.label else nearest
            click.echo(f"{click.format_filename(file)}: {verdict}")


@main.command()
@model_option
@workspace_option
def classes(model: Path, workspace: str) -> None:
    """List the classes: base classes, then taught ones with their photo counts."""
    lines = {name_key(name): name for name in read_manifest(model).classes}
    for stored in History().classes(workspace):
        lines[name_key(stored.name)] = f"{stored.name}\ttaught from {taught_from(len(stored.sessions))}"
    click.echo("\n".join(lines.values()))


@main.command()
@click.argument("name")
@model_option
@workspace_option
def remove(name: str, model: Path, workspace: str) -> None:
    """Forget a taught class and delete its photos."""
    click.echo(_open(model, workspace).remove(name).summary())


@main.command()
@json_option
@workspace_option
def history(as_json: bool, workspace: str) -> None:
    """Show every enrollment, removal and prediction, oldest first."""
    events = History().events(workspace)[::-1]
    for event in events:
        local_time = datetime.fromisoformat(event.time).astimezone()
        click.echo(json.dumps(asdict(event)) if as_json else f"{local_time:%Y-%m-%d %H:%M:%S}  {event.summary()}")
    if not events and not as_json:
        click.echo("Nothing yet. Start with: fscil enroll NAME PHOTO...")


def _open(model: Path, workspace: str) -> "Workspace":
    from fscil_demo.recognizer import Recognizer
    from fscil_demo.workspace import Workspace

    return Workspace(Recognizer.load(model).method, History(), workspace)


def _files(arguments: tuple[str, ...]) -> list[str]:
    from fscil_demo.photos import photo_files

    files = []
    for argument in arguments:
        inside = [str(file) for file in photo_files(Path(argument))] if os.path.isdir(argument) else [argument]
        if not inside:
            raise FscilError(f"The folder {argument} has no photos. Give photo files, or the folder that holds them.")
        files += inside
    return files


def _is_path(name: str, alone: bool) -> bool:
    """Say whether the name was forgotten, so that the first photo, or a lone folder of them, took its place."""
    from fscil_demo.photos import SUFFIXES

    return (name.lower().endswith(SUFFIXES) and os.path.isfile(name)) or (alone and os.path.isdir(name))
