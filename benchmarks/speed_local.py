"""Speed through Python and the command line."""

import subprocess
import sys
from dataclasses import replace

import torch

from benchmarks.stock import Stock
from benchmarks.timing import Inputs, medians, report
from fscil_demo import Recognizer
from fscil_demo.inputs.boxes import WHOLE
from fscil_demo.inputs.files import File
from fscil_demo.inputs.photos import load_photo, to_jpeg
from fscil_demo.model.encoders.device import choose_device
from fscil_demo.model.method import Method, TaughtClass
from fscil_demo.storage.exports import Export
from fscil_demo.storage.history import History
from fscil_demo.storage.records import StoredClass
from fscil_demo.storage.workspace import Workspace
from fscil_demo.storage.workspace_list import WorkspaceList
from trainer.data.features import FeatureCache

FSCIL = (sys.executable, "-c", "from fscil_demo.cli import main; main()")
_SHOTS = 5


def python(inputs: Inputs) -> None:
    """Predict, embed and enroll, beside stock."""
    model = Recognizer.load()
    stock, small, large, method = Stock(model.classes, choose_device().type), inputs.small, inputs.large, model.method
    for what, files, rounds in (("one photo", small, 30), ("a 12-megapixel JPEG", large * 3, 10)):
        works = [lambda n, p=predict, f=files: p([f[n]]) for predict in (model.predict, stock.predict)]
        report(f"Python: predict {what}", *medians(works, rounds))
    many = [lambda _: model.predict(small), lambda _: stock.predict(small)]
    ours, theirs = medians(many, 1, warm_up=False)
    report(f"Python: predict {len(small)} photos", ours, theirs)
    distinct = [File.on_disk(path) for path in dict.fromkeys(small)]
    cache = FeatureCache(method.towers, inputs.scratch / "features.sqlite")
    (ours,) = medians([lambda _: cache.fill(distinct)], 1, warm_up=False)
    report(f"Trainer: embed {len(distinct)} photos", ours, theirs * len(distinct) / len(small))
    for what, files in (("5 photos", small[:_SHOTS]), ("five 12-megapixel JPEGs", large)):
        enroll = [lambda _, f=files: Recognizer(method).enroll("Rex", f), lambda _, f=files: stock.enroll("Rex", f)]
        report(f"Python: enroll {what}", *medians(enroll, 3), beside="stock enroll")


def scale(inputs: Inputs) -> None:
    """The same steps, with the history, among 10 and among 1,000 taught classes."""
    method, workspaces, small = (
        Recognizer.load().method,
        WorkspaceList(History(inputs.scratch / "scale.sqlite")),
        inputs.small,
    )
    crowd = _crowd(method, to_jpeg(load_photo(small[0])), 1_000)
    ten = replace(crowd, classes=crowd.classes[:10], taught=crowd.taught[:10])
    pair = Workspace(method, workspaces, "thousand"), Workspace(method, workspaces, "ten")
    for workspace, export in zip(pair, (crowd, ten), strict=True):
        workspace.adopt(export)
    enroll = [lambda n, w=workspace: w.enroll(f"new {n}", small[5 * n : 5 * n + _SHOTS]) for workspace in pair]
    report("Workspace: enroll 5 photos among 1,000 classes", *medians(enroll, 7), beside="among 10")
    predict = [lambda n, w=workspace: w.recognizer().predict(small[n]) for workspace in pair]
    report("Workspace: predict among 1,000 classes", *medians(predict, 30), beside="among 10")
    report(
        "Workspace: reopen 1,000 classes", *medians([lambda _: Workspace(method, workspaces, "thousand").state()], 3)
    )
    file = inputs.scratch / "thousand.zip"
    report("Workspace: export 1,000 classes", *medians([lambda _: pair[0].export().write(file)], 1, warm_up=False))
    report("Python: load that export", *medians([lambda _: Recognizer.load(file)], 1, warm_up=False))


def command_line(inputs: Inputs) -> None:
    """Whole processes, beside a stock script that gives one answer."""

    def call(*command: object) -> None:
        subprocess.run([*map(str, command)], check=True, capture_output=True)

    small = inputs.small
    one = [
        lambda n: call(*FSCIL, "predict", small[n]),
        lambda n: call(sys.executable, "-m", "benchmarks.stock", small[n]),
    ]
    report("CLI: fscil predict, one photo", *medians(one, 3), beside="stock script")
    commands = {"enroll, 5 photos": ["enroll", "Rex", *small[:_SHOTS]], "--help": ["--help"], "history": ["history"]}
    for what, arguments in commands.items():
        report(f"CLI: fscil {what}", *medians([lambda _, a=arguments: call(*FSCIL, *a)], 1, warm_up=False))


def _crowd(method: Method, jpeg: bytes, classes: int) -> Export:
    """Made-up classes, each a blend of two held-out photos' features with noise. Only their number matters here."""
    probes, generator = method.base.tensors["probes"].float(), torch.Generator().manual_seed(0)
    centres = probes[torch.randint(len(probes), (classes, 2), generator=generator)].mean(1)
    noise = 0.02 * torch.randn(classes, _SHOTS, probes.shape[1], generator=generator)
    supports = [
        TaughtClass(f"class {n}", "", centre + noise[n], (n + 1,) * _SHOTS, boxes=(WHOLE,) * _SHOTS)
        for n, centre in enumerate(centres)
    ]
    stored = [StoredClass(one.name, photos=("photo",) * _SHOTS, sessions=one.sessions) for one in supports]
    taught = method.without(["prompts"]).learn(supports)
    return Export("crowd", stored, {"photo": jpeg}, method.base.fingerprint, taught, None)
