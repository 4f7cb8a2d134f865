"""``python -m trainer.finding``. assets/README.md has the command that made the embedded weights."""

from pathlib import Path

import click

from fscil_demo import Recognizer
from fscil_demo.cli.command import FOLDER, PlainErrors, open_labelled
from fscil_demo.inputs.tree import open_tree
from fscil_demo.paths import writing
from fscil_demo.recognition.finding.judges import judges, packed
from trainer.finding.episodes import Episodes, Source
from trainer.finding.fit import fit
from trainer.finding.scenes import scenes_of

_DECAY_FOR_FEW = 0.012  # with less, the judge would often take a part of a thing for all of it
_DECAY_FOR_NAMES = 4e-4


@click.command(cls=PlainErrors)
@click.option("--real", multiple=True, type=FOLDER, help="An annotated set of real photos.")
@click.option("--pasted", multiple=True, type=FOLDER, help="One that benchmarks.pasted made. It counts for less.")
@click.option(
    "--half", multiple=True, metavar="WORD", help="Leave out every second photo of sets with this in their path."
)
@click.option("--alike", multiple=True, metavar="WORD", help="Teach the classes of such sets only all together.")
@click.option("--strangers", required=True, type=FOLDER, help="Photos of other things, named KIND_ANYTHING.")
@click.option("--out", required=True, type=FOLDER)
def main(
    real: tuple[Path, ...],
    pasted: tuple[Path, ...],
    half: tuple[str, ...],
    alike: tuple[str, ...],
    strangers: Path,
    out: Path,
) -> None:
    """Fit the judges of finding, one after another."""
    sources = [
        Source(
            scenes_of(open_labelled(path, {}))[:: 1 + any(word in str(path) for word in half)],
            real=path in real,
            alike=any(word in str(path) for word in alike),
        )
        for path in (*real, *pasted)
    ]
    with open_tree(strangers) as tree:
        episodes = Episodes(Recognizer.load().method, sources, tree.photos[::2])
        judges()["locate"] = fit([*episodes.locating()], may_refuse=False, decay=_DECAY_FOR_FEW)
        judges()["propose"] = fit([*episodes.proposing()], may_refuse=True)
        judges()["name"] = fit([*episodes.naming()], may_refuse=True, decay=_DECAY_FOR_NAMES)
    with writing(out) as partial:
        partial.write_bytes(packed(judges()))


if __name__ == "__main__":
    main()
