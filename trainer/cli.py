"""The trainer's commands. They check their input before the slow work starts."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fscil_demo.cli.command import FOLDER, Commands, collection_options, note, open_labelled
from fscil_demo.errors import FscilError
from fscil_demo.inputs.collection.collection import Collection
from fscil_demo.inputs.photos import load_photo
from fscil_demo.model.manifest import LOCAL, EncoderNames, read_manifest
from fscil_demo.model.registry import METHODS
from fscil_demo.paths import writing
from trainer.benchmark.plan import drawn_plan, listed_plan
from trainer.config import PRESETS, TrainConfig
from trainer.data import datasets
from trainer.data.classes import (
    at_most,
    read_descriptions,
    read_text_map,
    renamed,
    require_photos,
    without_copies,
)
from trainer.outputs import CHECKPOINT_FILE, prepare_model_folder
from trainer.recipe import BaseSession, recipe_of
from trainer.recipe import train as train_base

if TYPE_CHECKING:
    from fscil_demo.model.checkpoint import BaseCheckpoint

FILE = click.Path(path_type=Path, dir_okay=False)
POSITIVE = click.IntRange(min=1)
_STANDARD_SHOTS = 5
_PARTS = list(dict.fromkeys(part for entry in METHODS.values() for part in entry.parts))
_METHOD_OPTIONS = {"preset", "vision", "without", "epochs", "changes", "domain"}  # that a recipe may or may not use
_TRAINING_OPTIONS = (
    click.option("--method", type=click.Choice(list(METHODS)), default=TrainConfig.method),
    click.option("--preset", type=click.Choice(list(PRESETS)), default="default", help="Which encoders."),
    click.option("--clip", metavar="NAME", help="Another CLIP model, as open_clip's ARCHITECTURE/TAG."),
    click.option("--vision", metavar="NAME", multiple=True, help="Other timm image encoders, or 'none'."),
    click.option("--without", type=click.Choice(_PARTS), multiple=True, help="Switch off a part of the method."),
    click.option("--photos-per-class", type=click.IntRange(min=3), help="Use only N of each base class."),
    click.option("--epochs", type=click.IntRange(min=0), help="Of every stage.  [default: the method's own]"),
    click.option("--set", "changes", metavar="NAME=VALUE", multiple=True, help="Change a setting of lrt or svt-*."),
    click.option("--seed", type=int, default=TrainConfig.seed),
    click.option("--descriptions", type=FILE, help="A JSON object of class names and descriptions."),
)


def _training_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_TRAINING_OPTIONS):
        command = option(command)
    return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
def main() -> None:
    """Make base models from class folders, and benchmark them."""


@main.command()
@click.argument("data", type=FOLDER)
@click.option("--out", type=FOLDER, required=True, metavar="DIR", help="A new or empty folder for the model.")
@collection_options
@_training_options
@click.option("--names", type=FILE, help="A JSON object that renames, merges or (with null) leaves out folders.")
@click.option("--exclude", type=FOLDER, metavar="DIR", help="Leave out photos that have a copy in these class folders.")
@click.option("--domain", type=FOLDER, metavar="DIR", multiple=True, help="More class folders for episodes.")
def train(
    data: Path,
    choices: dict[str, Any],
    out: Path,
    descriptions: Path | None,
    names: Path | None,
    exclude: Path | None,
    domain: tuple[Path, ...],
    **options: Any,
) -> None:
    """Turn DATA, a folder or archive of labelled photos, into a base model."""
    config, classes = _config(**options), renamed(_read(data, choices, ["train", None]).classes(), read_text_map(names))
    if len(classes) < 2:
        raise FscilError(f"{data} needs two or more folders of photos, one for each class.")
    if exclude:
        classes = without_copies(classes, _read(exclude, {}).classes())
    described, domains = read_descriptions(descriptions, list(classes)), [_read(d, {}).classes() for d in domain]
    prepare_model_folder(out, resumable=config.settings is not None)
    _save(train_base(BaseSession(classes, config, described, domains, out)), out)


@main.command()
@click.argument("dataset", type=click.Choice(list(datasets.BENCHMARKS)), default="folders")
@click.option("--data", type=FOLDER, required=True, help="The data set's folder or archive.")
@collection_options
@_training_options
@click.option("--model", type=FOLDER, metavar="DIR", help="Use this base model instead of training one.")
@click.option("--out", type=FOLDER, metavar="DIR", help="Keep the trained base model here.")
@click.option("--splits", type=FOLDER, metavar="DIR", help="The standard session lists.")
@click.option("--base-classes", type=click.IntRange(min=2), help="[default: the standard number, or 60%]")
@click.option(
    "--ways", type=POSITIVE, help="New classes in a session; 2 gives the 21-session run.  [default: standard]"
)
@click.option("--shots", type=click.IntRange(min=0), default=_STANDARD_SHOTS, help="Photos of each new class.")
@click.option("--seeds", type=POSITIVE, default=3, help="Draws of the shots, without --splits.")
@click.option("--test-photos", type=POSITIVE, help="Test on only N of each class.")
@click.option("--json", "json_file", type=FILE, help="Write the results here.")
@click.option("--chart", "chart_file", type=FILE, help="Write a chart here, as HTML.")
@click.option("--by-shots", is_flag=True, help="Also run with each smaller number of shots.")
@click.option("--scores", "scores_file", type=FILE, help="Write a t-SNE of the visual, text and fused scores here.")
def benchmark(
    dataset: str,
    data: Path,
    choices: dict[str, Any],
    descriptions: Path | None,
    model: Path | None,
    out: Path | None,
    splits: Path | None,
    base_classes: int | None,
    ways: int | None,
    shots: int,
    seeds: int,
    test_photos: int | None,
    json_file: Path | None,
    chart_file: Path | None,
    by_shots: bool,
    scores_file: Path | None,
    **options: Any,
) -> None:
    """Run the few-shot class-incremental protocol."""
    if model:
        _refuse_beside("--model", {"out", "base_classes", *options} - {"seed"})
    if splits:
        _refuse_beside("--splits", {"base_classes", "seeds"})
    config, standard = _config(fine_grained=dataset == "cub200", **options), datasets.BENCHMARKS[dataset]
    manifest = read_manifest(model) if model else None
    from fscil_demo.model.checkpoint import BaseCheckpoint
    from fscil_demo.model.loading import method_class, method_for

    if (
        not shots
        and (name := manifest.method if manifest else config.method) in METHODS
        and method_class(name).needs_photos
    ):
        raise FscilError(f"The method {name} cannot learn from words alone. Use --shots 1 or more.")
    loaded, ways = datasets.load(dataset, data, splits, lambda path: _read(path, choices)), ways or standard.ways
    if manifest:
        loaded = datasets.spelt_as(loaded, manifest.classes)
    base_count = base_classes or standard.base_classes or max(2, round(0.6 * len(loaded.train)))
    base_names = manifest.classes if manifest else list(loaded.train)[:base_count]
    if splits:
        plan = listed_plan(loaded.train, splits, ways, shots)
        if manifest and {*manifest.classes} != {*plan.base}:
            raise FscilError(f"The classes of {model} are not those of the base session in {splits}.")
    else:
        plan = drawn_plan(loaded.train, base_names, ways, shots, range(config.seed, config.seed + seeds))
    test = at_most(loaded.test, test_photos)
    require_photos(test, 1, "test photo")
    for shot in plan.shots():  # skipping one would report more shots than were used
        load_photo(shot)
    described = read_descriptions(descriptions, list(loaded.train))
    for file in filter(None, (json_file, chart_file, scores_file)):
        with writing(file, atomic=False):  # its folder is made now, so that a bad path fails before the long run
            pass
    if out:
        prepare_model_folder(out, resumable=config.settings is not None)

    from trainer.benchmark import report
    from trainer.benchmark.run import run_benchmark

    base = BaseCheckpoint.load(model) if model else train_base(BaseSession(plan.base, config, described, out=out))
    if out:
        _save(base, out)
    method = method_for(base)
    usual = (standard.base_classes, standard.ways, _STANDARD_SHOTS)
    result = {
        "dataset": dataset,
        "method": base.manifest.method,
        **run_benchmark(method, plan, test, described),
        "ways": ways,
        "shots": shots,
        "standard_protocol": (len(plan.base), ways, shots) == usual,
        "standard_lists": splits is not None,
        "descriptions": len(described),
        "training_photos": base.manifest.training_photos,
        "encoders": asdict(base.manifest.encoders),
        "settings": base.manifest.settings | (config.settings.model_dump() if config.settings else {}),
    }
    if by_shots:
        fewer = {number: run_benchmark(method, plan.with_shots(number), test, described) for number in range(1, shots)}
        result["by_shots"] = fewer | {shots: dict(result)}
    click.echo(report.table(result))
    if json_file:
        _write(json_file, json.dumps(result, indent=2) + "\n")
    if chart_file:
        _write(chart_file, report.chart(result))
    if scores_file:
        from trainer.benchmark.score_maps import score_maps

        _write(scores_file, report.page("t-SNE of the scores", score_maps(method, plan, test, described)))


def _read(path: Path, choices: dict[str, Any], splits: Sequence[str | None] | None = None) -> Collection:
    collection = open_labelled(path, choices, splits)
    note(collection.summary())
    return collection


def _write(file: Path, content: str) -> None:
    with writing(file, atomic=False):
        file.write_text(content, encoding="utf-8")


def _config(
    method: str,
    preset: str,
    clip: str | None,
    vision: tuple[str, ...],
    epochs: int | None,
    changes: tuple[str, ...],
    **rest: Any,
) -> TrainConfig:
    recipe = recipe_of(method)
    _refuse_beside(f"--method {method}", _METHOD_OPTIONS - {*recipe.options})
    usual = recipe.encoders or PRESETS[preset]
    others = tuple(_absolute(name) for name in vision if name != "none") if vision else usual.vision
    if recipe.encoders and len(others) != len(usual.vision):
        raise click.UsageError(f"{method} trains one image encoder. Give --vision one of timm's transformers.")
    config = TrainConfig(method, EncoderNames(_absolute(clip or usual.clip), others), **rest)
    if not recipe.settings:
        return config if epochs is None else replace(config, epochs=epochs)
    stages = {name: epochs for name in recipe.settings.model_fields if name in ("epochs", "episode_epochs")}
    changed = {name.strip().replace("-", "_"): value.strip() for name, _, value in (c.partition("=") for c in changes)}
    return replace(config, settings=recipe.settings.parse(({} if epochs is None else stages) | changed))


def _absolute(encoder: str) -> str:
    """A model must find a folder of weights from any working directory."""
    return LOCAL + str(Path(encoder.removeprefix(LOCAL)).resolve()) if encoder.startswith(LOCAL) else encoder


def _refuse_beside(option: str, parameters: set[str]) -> None:
    """An option that would be ignored is an error, lest its result be reported as if it had applied."""
    context = click.get_current_context()
    for parameter in context.command.params:
        given = context.get_parameter_source(parameter.name or "") is click.core.ParameterSource.COMMANDLINE
        if given and parameter.name in parameters:
            raise click.UsageError(f"{parameter.opts[0]} has no effect with {option}. Leave one out.")


def _save(model: "BaseCheckpoint", out: Path) -> None:
    model.save(out)
    (out / CHECKPOINT_FILE).unlink(missing_ok=True)
    click.echo(f"Saved {len(model.manifest.classes)} classes to {out}. Try it: fscil serve --model {out}", err=True)
