"""The commands on whole workspaces and their history."""

import json
import os
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click

from fscil_demo.cli.command import FOLDER, PlainErrors
from fscil_demo.cli.options import (
    exported_workspace,
    json_option,
    listed_workspace,
    model_option,
    open_workspace,
    workspace_option,
)
from fscil_demo.errors import FscilError, printable
from fscil_demo.inputs.names import count
from fscil_demo.storage.history import History
from fscil_demo.storage.workspace_list import WorkspaceList


@click.command(cls=PlainErrors)
@click.argument("name", required=False)
def workspaces(name: str | None) -> None:
    """List the workspaces, the current one first. With NAME, make that one current."""
    mine = WorkspaceList(History())
    if name is not None:
        mine.choose(name)
    click.echo("\n".join(mine.names()))


@click.command(cls=PlainErrors)
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@model_option
@workspace_option
def export(file: Path, model: Path, workspace: str | None) -> None:
    """Write the workspace to FILE, a zip that answers the same anywhere."""
    from fscil_demo.storage.exports import is_export

    if os.path.isfile(file) and file.stat().st_size and not is_export(file):
        raise FscilError(f"{file} exists and is not an export. Choose another name.")
    exported = exported_workspace(model, workspace)
    exported.write(file)
    click.echo(f"Exported {count(len(exported.classes), 'class')} to {printable(str(file))}")


@click.command("import", cls=PlainErrors)
@click.argument("file", type=FOLDER)
@model_option
@workspace_option
def import_(file: Path, model: Path, workspace: str | None) -> None:
    """Read an exported FILE into a new workspace, which becomes the current one."""
    from fscil_demo.storage.exports import read_export

    exported = read_export(file)
    opened = open_workspace(model, workspace or WorkspaceList(History()).unused_name(exported.name), create=True)
    if exported.model != opened.method.base.fingerprint:
        click.echo("It was made with another base model, so its classes are learned again from their photos.", err=True)
    opened.adopt(exported, choose=workspace is None)
    click.echo(f'Imported {count(len(exported.classes), "class")} into the workspace "{opened.name}"')


@click.command(cls=PlainErrors)
@json_option
@workspace_option
def history(as_json: bool, workspace: str | None) -> None:
    """Show every step, oldest first."""
    mine = WorkspaceList(History())
    events = mine.history.events(listed_workspace(mine, workspace))[::-1]
    for event in events:
        local_time = datetime.fromisoformat(event.time).astimezone()
        click.echo(json.dumps(asdict(event)) if as_json else f"{local_time:%Y-%m-%d %H:%M:%S}  {event.summary()}")
    if not events and not as_json:
        click.echo("Nothing yet. Start with: fscil enroll NAME PHOTO...")
