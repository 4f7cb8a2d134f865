"""Finding things in scenes, on any annotated sets, beside OWL-ViT and MobileNetV2. docs/finding.md has the results."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

import click

from benchmarks import peers, scenes_speed
from benchmarks.episodes import print_row
from fscil_demo import Detection, Recognizer
from fscil_demo.cli.command import FOLDER, PlainErrors, open_labelled
from fscil_demo.inputs.files import File
from fscil_demo.inputs.photos import load_photo, load_scene
from fscil_demo.inputs.tree import open_tree
from fscil_demo.model.method import Method
from trainer.finding.scenes import Scene, draw, scenes_of

Found = Sequence[Sequence[Detection]]  # for each photo
Taught = Mapping[str, Sequence[Scene]]

_SHOTS, _MATCH = 3, 0.5
_ALONE_TRIES = 8  # of each kind, for each object
_BINS = 5


def names_f1(found: Found, scenes: Sequence[Scene]) -> float:
    """Which taught things does each photo show? A name counts once in a photo."""
    said = [{one.label for one in each} for each in found]
    right = sum(len(names & scene.names) for names, scene in zip(said, scenes, strict=True))
    return 200 * right / (sum(map(len, said)) + sum(len(scene.names) for scene in scenes))


def matches(detections: Sequence[Detection], scene: Scene) -> list[bool]:
    """Say of each detection, surest first, whether it has a thing's name and half the union with its box."""
    left, right = list(scene.things), []
    for one in detections:
        fitting = [thing for thing in left if thing[0] == one.label and thing[1].iou(one.box) >= _MATCH]
        right.append(bool(fitting))
        if fitting:
            left.remove(max(fitting, key=lambda thing: thing[1].iou(one.box)))
    return right


def boxes_f1(found: Found, scenes: Sequence[Scene]) -> float:
    """The same, for each thing by its name and its place."""
    right = sum(sum(matches(each, scene)) for each, scene in zip(found, scenes, strict=True))
    return 200 * right / (sum(map(len, found)) + sum(len(scene.things) for scene in scenes))


def calibration_error(found: Found, scenes: Sequence[Scene]) -> float:
    """Return in points how far the confidences are from the share of right detections, in five bins."""
    gaps = [0.0] * (_BINS + 1)
    for each, scene in zip(found, scenes, strict=True):
        for one, right in zip(each, matches(each, scene), strict=True):
            gaps[int(one.confidence * _BINS)] += one.confidence - right
    return 100 * sum(map(abs, gaps)) / max(1, sum(map(len, found)))


def ours(method: Method, taught: Taught, tried: Sequence[Scene], strangers: Sequence[File]) -> dict[str, float]:
    """Return this project's figures for one draw."""
    plain, boxed, files = Recognizer(method), Recognizer(method), [scene.file for scene in tried]
    photos = {name: [scene.file for scene in scenes] for name, scenes in taught.items()}
    plain.enroll_many(photos)
    boxed.enroll_many(photos, boxes={name: [scene.box_of(name) for scene in taught[name]] for name in taught})
    without, with_boxes = plain.detect(files), boxed.detect(files)
    own = [
        (box, scene.box_of(one.name))
        for one in plain.taught
        for box, scene in zip(one.boxes, taught[one.name], strict=True)
    ]
    figures = {
        "Teaching finds the box": 100 * fmean(box.iou(true) >= _MATCH for box, true in own),
        "`predict` names a thing that is there": 100
        * fmean(p.label in s.names for p, s in zip(plain.predict(files), tried, strict=True)),
        "Names F1, taught without boxes": names_f1(without, tried),
        "Boxes F1, taught without boxes": boxes_f1(without, tried),
        "Names F1, taught with boxes": names_f1(with_boxes, tried),
        "Boxes F1, taught with boxes": boxes_f1(with_boxes, tried),
        "Calibration error, with boxes": calibration_error(with_boxes, tried),
    }
    alone: dict[str, list[bool]] = defaultdict(list)
    for number, one in enumerate(plain.taught):
        kinds = {
            "Alone: its photos recognised": [scene.file for scene in tried if one.name in scene.names],
            "Alone: other things left alone": [scene.file for scene in tried if one.name not in scene.names],
            "Alone: unrelated scenes left alone": strangers[number :: len(plain.taught)],
        }
        for title, some in kinds.items():
            answers = Recognizer(method, [one]).predict(some[:_ALONE_TRIES])
            alone[title] += [(answer.label == one.name) == ("its photos" in title) for answer in answers]
    return figures | {title: 100 * fmean(right) for title, right in alone.items() if right}


def theirs(owl: peers.OwlVit, mobile: peers.MobileNet, taught: Taught, tried: Sequence[Scene]) -> dict[str, float]:
    """Return the peers' figures. OWL-ViT gets the threshold that is best on these very photos."""
    shown = {
        name: [(load_scene(scene.file), scene.box_of(name)) for scene in scenes] for name, scenes in taught.items()
    }
    owl.teach(shown)
    mobile.teach(shown)
    every = [owl.detect(load_photo(scene.file, side=768)) for scene in tried]
    cuts = [[[one for one in each if one.confidence >= t.confidence] for each in every] for e in every for t in e[:4]]
    return {
        "OWL-ViT, names F1": max(names_f1(found, tried) for found in cuts),
        "OWL-ViT, boxes F1": max(boxes_f1(found, tried) for found in cuts),
        "MobileNetV2, names F1": names_f1([mobile.detect(load_photo(scene.file)) for scene in tried], tried),
    }


@click.command(cls=PlainErrors)
@click.argument("sets", nargs=-1, required=True, type=FOLDER)
@click.option("--strangers", type=FOLDER, help="Photos of unrelated scenes.")
@click.option(
    "--half",
    multiple=True,
    metavar="WORD",
    help="Of sets with this in their path, use the half that was not fitted on.",
)
@click.option("--draws", default=2, show_default=True, type=click.IntRange(1))
@click.option("--tries", default=30, show_default=True, type=click.IntRange(1), help="Photos to try in each draw.")
@click.option(
    "--peers/--no-peers", "with_peers", default=True, help="Run OWL-ViT and MobileNetV2 too, and time the first set."
)
def main(
    sets: tuple[Path, ...], strangers: Path | None, half: tuple[str, ...], draws: int, tries: int, with_peers: bool
) -> None:
    """Teach each annotated set's things from three photos each, and try its other photos."""
    method, rivals = Recognizer.load().method, (peers.OwlVit(), peers.MobileNet()) if with_peers else None
    unrelated = click.get_current_context().with_resource(open_tree(strangers)).photos[1::2] if strangers else []
    table: dict[str, dict[Path, list[float]]] = defaultdict(lambda: defaultdict(list))
    for path in sets:
        scenes = scenes_of(open_labelled(path, {}))
        scenes = scenes[1::2] if any(word in str(path) for word in half) else scenes
        for seed in range(draws):
            taught, rest = draw(scenes, _SHOTS, seed)
            figures = ours(method, taught, rest[:tries], unrelated[seed::11])
            for title, figure in (figures | (theirs(*rivals, taught, rest[:tries]) if rivals else {})).items():
                table[title][path].append(figure)
        if rivals and path == sets[0]:
            scenes_speed.compare(method, rivals[0], taught, rest)
    print_row("", [*(f"{path.parent.name}/{path.name}" for path in sets), "mean"])
    for title, row in table.items():
        means = {path: fmean(figures) for path, figures in row.items()}
        print_row(title, [*(means.get(path, "") for path in sets), fmean(means.values())])


if __name__ == "__main__":
    main()
