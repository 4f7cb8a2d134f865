"""The commands that ask what the classes are, and what photos show."""

import json
from pathlib import Path

import click

from fscil_demo.cli.command import FOLDER, PlainErrors, note
from fscil_demo.cli.options import (
    json_option,
    listed_workspace,
    model_option,
    open_workspace,
    photos_in,
    workspace_option,
)
from fscil_demo.errors import printable
from fscil_demo.inputs.names import name_key, taught_from
from fscil_demo.model.manifest import read_manifest
from fscil_demo.storage.history import History
from fscil_demo.storage.workspace_list import WorkspaceList


@click.command(cls=PlainErrors)
@click.argument("photos", metavar="PHOTO...", nargs=-1, required=True, type=click.Path())
@json_option
@model_option
@workspace_option
def predict(photos: tuple[str, ...], as_json: bool, model: Path, workspace: str | None) -> None:
    """Say what each photo shows."""
    files, opened = photos_in(photos), open_workspace(model, workspace)
    answers = opened.recognizer().predict(files)
    opened.record_predictions([file.name for file in files], answers)
    for file, answer in zip(files, answers, strict=True):
        if as_json:
            click.echo(json.dumps(answer.as_json(file.name)))
        else:
            nearest = f"none of these (nearest: {answer.nearest})"
            verdict = f"{answer.label} ({answer.confidence:.0%})" if answer.label else nearest
            click.echo(f"{printable(file.name)}: {verdict}")


@click.command(cls=PlainErrors)
@click.argument("photos", metavar="PHOTO...", nargs=-1, required=True, type=click.Path())
@json_option
@click.option("--draw", type=FOLDER, metavar="DIR", help="Write a copy of each photo with its boxes into this folder.")
@model_option
@workspace_option
def detect(photos: tuple[str, ...], as_json: bool, draw: Path | None, model: Path, workspace: str | None) -> None:
    """Find every taught thing in each photo."""
    files, recognizer = photos_in(photos), open_workspace(model, workspace).recognizer()
    from fscil_demo.recognition.drawing import save_drawn
    from fscil_demo.recognition.prediction import detections_json

    if not recognizer.taught:
        note("Nothing has been taught yet, so there is nothing to find. `fscil enroll` teaches a thing.")
    for file in files:
        (found,) = recognizer.detect(file)
        things = (f"{one.label} ({one.confidence:.0%}) at {','.join(f'{s:.2f}' for s in one.box)}" for one in found)
        line = f"{printable(file.name)}: {'; '.join(things) or 'nothing that was taught'}"
        click.echo(json.dumps(detections_json(file.name, found)) if as_json else line)
        if draw:
            save_drawn(file, found, draw)


@click.command(cls=PlainErrors)
@model_option
@workspace_option
def classes(model: Path, workspace: str | None) -> None:
    """List the classes: base classes, then taught ones with their photo counts."""
    lines = {name_key(name): name for name in read_manifest(model).classes}
    history = History()
    for stored in history.classes(listed_workspace(WorkspaceList(history), workspace)):
        lines[name_key(stored.name)] = f"{stored.name}\ttaught from {taught_from(len(stored.sessions))}"
    click.echo("\n".join(lines.values()))
