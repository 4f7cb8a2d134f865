"""New-class accuracy in other domains, with the base classes competing, for several base models."""

from pathlib import Path
from statistics import fmean

import click

from benchmarks.episodes import percent, print_row, read_features, teach
from fscil_demo import Recognizer
from fscil_demo.cli.command import FOLDER, PlainErrors

_DRAWS = {5: 6, 1: 12}  # one photo is the noisier draw


@click.command(cls=PlainErrors)
@click.argument("domains", nargs=-1, required=True, type=FOLDER)
@click.option("--model", "models", multiple=True, required=True, type=FOLDER)
@click.option("--numbered", is_flag=True, help='Name the classes "class 1", "class 2" and so on.')
def main(domains: tuple[Path, ...], models: tuple[Path, ...], numbered: bool) -> None:
    """Teach each folder of class folders in DOMAINS to each model, from the same draws of photos."""
    print_row("Model, photos", [*(domain.name for domain in domains), "mean"])
    for model in models:
        method = Recognizer.load(model).method
        features = [read_features(method, domain) for domain in domains]
        for shots, draws in _DRAWS.items():
            accuracies = [
                fmean(percent(teach(method, classes, [shots], seed, numbered).right()) for seed in range(draws))
                for classes in features
            ]
            print_row(f"{model.name}, {shots}", [*accuracies, fmean(accuracies)])


if __name__ == "__main__":
    main()
