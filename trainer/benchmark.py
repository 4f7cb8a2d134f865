"""Runs a plan through the same recognizer that the app uses."""

from collections.abc import Mapping
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from torch import Tensor
from tqdm import tqdm

from fscil_demo.experiment import SessionResult, run_sessions, summarise
from fscil_demo.model.base import BaseModel
from fscil_demo.model.methods import method_for
from fscil_demo.recognizer import Lesson, Recognizer
from trainer.features import FeatureCache
from trainer.folders import Classes
from trainer.protocol import Plan
from trainer.train import embedded


def run_benchmark(model: BaseModel, plan: Plan, test: Classes, descriptions: Mapping[str, str]) -> dict[str, Any]:
    """Return the mean figures, their spread over the runs, and the accuracy after each session.

    A base class that is not in the data set is tested on the model's own held-out probes.
    """
    method = method_for(model)
    cache = FeatureCache(method.towers)
    tested = {*model.manifest.classes, *(name for session in plan.runs[0] for name in session)}
    test = embedded({name: files for name, files in test.items() if name in tested}, cache, least=1)
    cache.fill(plan.shots())

    def test_features(name: str) -> Tensor:
        if name in test:
            return cache.read(test[name])
        own = model.tensors["probe_classes"] == model.manifest.classes.index(name)
        return model.tensors["probes"][own].float()

    def lesson(name: str, files: list[Path]) -> Lesson:
        return Lesson(name, cache.read(files) if files else method.embed([]), descriptions.get(name))

    runs = []
    for number, run in enumerate(plan.runs, 1):
        sessions = [[lesson(name, files) for name, files in session.items()] for session in run]
        results = run_sessions(Recognizer(method), sessions, test_features)
        runs.append(list(tqdm(results, f"Run {number} of {len(plan.runs)}", len(run) + 1, unit="session")))
    return {**aggregate(runs), "test_photos": sum(map(len, test.values()))}


def aggregate(runs: list[list[SessionResult]]) -> dict[str, Any]:
    """Return each figure's mean over the runs, and under ``spread`` its standard deviation."""
    summaries = [summarise(run) for run in runs]
    figures = {name: [summary[name] for summary in summaries] for name in summaries[0]}
    sessions = [
        {
            "classes": results[0].classes,
            "accuracy": fmean(result.accuracy for result in results),
            "spread": _spread([result.accuracy for result in results]),
            "base": fmean(result.base for result in results),
            "new": None if results[0].new is None else fmean(result.new or 0 for result in results),
        }
        for results in zip(*runs, strict=True)
    ]
    return {
        **{name: fmean(values) for name, values in figures.items()},
        "spread": {name: _spread(values) for name, values in figures.items()},
        "sessions": sessions,
        "runs": len(runs),
    }


def _spread(values: list[float]) -> float | None:
    return stdev(values) if len(values) > 1 else None
