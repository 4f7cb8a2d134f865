"""What the ``fscil`` and ``trainer`` commands have in common."""

import io
import logging
import sys
from pathlib import Path
from typing import Any

import click

from fscil_demo.errors import FscilError

FOLDER = click.Path(path_type=Path)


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
