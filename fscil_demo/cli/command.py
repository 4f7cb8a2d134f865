"""What the ``fscil`` and ``trainer`` commands have in common."""

import functools
import io
import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from fscil_demo.errors import FscilError, printable
from fscil_demo.inputs.collection.collection import Collection
from fscil_demo.inputs.collection.reader import open_collection

FOLDER = click.Path(path_type=Path)
_CHOICES = {
    "labels": ("FILE|folders|names", "Where the classes are named, if that is unclear."),
    "level": ("N", "Which level of nested folders names the classes.  [default: 1]"),
    "column": ("NAME", "Which column of a table names the classes."),
    "encoding": ("NAME", "The code page of names or tables that are not UTF-8."),
}


class PlainErrors(click.Command):
    """A command that shows an ``FscilError`` as one line, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, with the project's own notices on standard error."""
        if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has a code page that lacks most names
            sys.stdout.reconfigure(errors="backslashreplace")
        log = logging.getLogger("fscil_demo")
        log.handlers, log.propagate = [logging.StreamHandler()], False
        log.setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except FscilError as error:
            raise click.ClickException(str(error)) from error


class Commands(click.Group):
    """A group of such commands."""

    command_class = PlainErrors


def note(*lines: str) -> None:
    """Say something on standard error."""
    for line in lines:
        click.echo(printable(line), err=True)


def collection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how a collection is read. The command gets them as one dict, ``choices``."""

    @functools.wraps(command)
    def gathered(**options: Any) -> None:
        choices = {name: options.pop(name) for name in _CHOICES}
        command(choices=choices, **options)

    for name, (metavar, text) in reversed(_CHOICES.items()):
        click.option(f"--{name}", metavar=metavar, help=text)(gathered)
    return gathered


def open_labelled(path: Path, choices: dict[str, Any], splits: Sequence[str | None] | None = None) -> Collection:
    """Open a collection until the command ends, and say what was skipped and what could be read another way."""
    found = click.get_current_context().with_resource(open_collection(path, **choices))
    found = found if splits is None else found.only(splits)
    note(*found.notes(), *str(found.alternative or "").splitlines())
    return found
