"""One particular object taught alone: is it recognised, and are others of its kind left alone?"""

from pathlib import Path

import click
import torch

from benchmarks.episodes import percent, print_row, read_features
from fscil_demo import Recognizer
from fscil_demo.cli.command import FOLDER, PlainErrors
from fscil_demo.recognition.teaching import SupportSet

_PROPER_NAMES = ("Rex", "Bella", "Milo", "Coco", "Toby", "Ziggy", "Nala", "Bruno", "Juno", "Suki")
_DRAWS = 3


@click.command(cls=PlainErrors)
@click.argument("folder", type=FOLDER)
@click.option(
    "--kind", "kinds", multiple=True, required=True, help="A word that the names of one kind's folders share."
)
@click.option("--model", type=FOLDER)
def main(folder: Path, kinds: tuple[str, ...], model: Path | None) -> None:
    """FOLDER has one folder of photos for each object."""
    method = Recognizer.load(model).method
    objects = read_features(method, folder)
    groups = {kind: [name for name in objects if name.rstrip("0123456789").endswith(kind)] for kind in kinds}
    print_row("Name, photos", ["its photos recognised", "others of its kind not given its name"])
    for possessive in (False, True):
        for shots in (3, 1):
            own, others = [], []
            for kind, group in groups.items():
                for number, (name, draw) in enumerate((name, draw) for name in group for draw in range(_DRAWS)):
                    label = f"my {kind}" if possessive else _PROPER_NAMES[number % len(_PROPER_NAMES)]
                    features, recognizer = objects[name].roll(draw, dims=0), Recognizer(method)
                    recognizer.learn([SupportSet(label, features[:shots])])
                    rivals = torch.cat([objects[other] for other in group if other != name])
                    own += [answer.label == label for answer in recognizer.predict_features(features[shots:])]
                    others += [answer.label != label for answer in recognizer.predict_features(rivals)]
            title = f"{'my …' if possessive else 'proper name'}, {shots}"
            print_row(title, [percent(torch.tensor(own)), percent(torch.tensor(others))])


if __name__ == "__main__":
    main()
