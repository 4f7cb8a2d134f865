"""The options that several commands have, and what they lead to."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fscil_demo.cli.command import FOLDER, note
from fscil_demo.errors import FscilError
from fscil_demo.inputs.files import File
from fscil_demo.inputs.tree import open_tree
from fscil_demo.paths import EMBEDDED_MODEL
from fscil_demo.storage.history import History
from fscil_demo.storage.workspace_list import WorkspaceList, workspace_name

if TYPE_CHECKING:
    from fscil_demo.storage.exports import Export
    from fscil_demo.storage.workspace import Workspace


def check_workspace_name(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    """Tidy an option's value, or refuse it."""
    try:
        return None if name is None else workspace_name(name)
    except FscilError as error:
        raise click.BadParameter(str(error)) from error


model_option = click.option("--model", type=FOLDER, default=EMBEDDED_MODEL, metavar="DIR", help="Another base model.")
workspace_option = click.option(
    "--workspace",
    callback=check_workspace_name,
    metavar="NAME",
    help="A separate set of classes.  [default: the current one]",
)
examples_option = click.option("--examples", type=FOLDER, multiple=True, metavar="DIR", help="A further example pack.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


def open_workspace(model: Path, name: str | None, create: bool = False) -> "Workspace":
    """Return the named workspace, or the current one. Only a command that adds classes may ``create`` it."""
    mine = WorkspaceList(History())
    name = mine.current() if name is None else name if create else mine.existing(name)
    from fscil_demo.model.loading import load_method
    from fscil_demo.storage.workspace import Workspace

    return Workspace(load_method(model), mine, name)


def listed_workspace(mine: WorkspaceList, name: str | None) -> str:
    """Return the workspace to list. One that does not exist has an empty list, which comes with the reason."""
    try:
        return mine.existing(name or mine.current())
    except FscilError as error:
        note(str(error))
        return name or ""


def exported_workspace(model: Path, name: str | None) -> "Export":
    """Return a workspace as an export. An empty one must not replace a good export."""
    exported = open_workspace(model, name).export()
    if not exported.classes:
        raise FscilError(f'The workspace "{exported.name}" has no classes. `fscil workspaces` lists the others.')
    return exported


def photos_in(arguments: Sequence[str]) -> list[File]:
    """Return the files, each named by its path. A folder stands for the photos in it, at any depth."""
    files = []
    for argument in arguments:
        if not os.path.isdir(argument):
            files.append(File.on_disk(argument, argument))
            continue
        with open_tree(argument) as tree:
            tree.skip_others()
            if not tree.photos:
                raise FscilError(f"The folder {argument} has no photos.", *tree.skipped.lines())
            note(*tree.skipped.lines())
            files += [replace(photo, name=photo.origin) for photo in tree.photos]
    return files
