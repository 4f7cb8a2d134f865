"""The ``fscil`` command. Commands import torch only when they need it."""

import click

from fscil_demo.cli.asking import classes, detect, predict
from fscil_demo.cli.serving import deploy, examples, serve
from fscil_demo.cli.teaching import enroll, enroll_many, remove, rename, undo
from fscil_demo.cli.workspaces import export, history, import_, workspaces
from fscil_demo.version import __version__


@click.group(
    commands=[
        serve,
        examples,
        deploy,
        enroll,
        enroll_many,
        remove,
        rename,
        undo,
        predict,
        detect,
        classes,
        workspaces,
        export,
        import_,
        history,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def main() -> None:
    """Teach an image classifier something new from a few photos."""
