"""Runs a plan through the same recognizer that the app uses."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from tqdm import tqdm

from fscil_demo.evaluation.protocol import aggregate, run_sessions
from fscil_demo.model.method import Method
from fscil_demo.recognition.recognizer import Recognizer
from fscil_demo.recognition.teaching import SupportSet
from trainer.benchmark.plan import Plan
from trainer.data.classes import Classes
from trainer.data.features import FeatureCache


def run_benchmark(method: Method, plan: Plan, test: Classes, descriptions: Mapping[str, str]) -> dict[str, Any]:
    """Return the mean figures, their spread over the runs, and the accuracy after each session.

    A base class that is not in the data set is tested on the model's own held-out probes.
    """
    model, cache = method.base, FeatureCache(method.towers)
    tested = {*model.manifest.classes, *(name for session in plan.runs[0] for name in session)}
    test = cache.embedded({name: files for name, files in test.items() if name in tested}, least=1)
    cache.fill(plan.shots())

    def test_features(name: str) -> Tensor:
        return cache.read(test[name]) if name in test else model.probes_of(name)

    runs = []
    for number, run in enumerate(plan.runs, 1):
        sessions = [supports(method, session, descriptions) for session in run]
        results = run_sessions(Recognizer(method), sessions, test_features)
        runs.append(list(tqdm(results, f"Run {number} of {len(plan.runs)}", len(run) + 1, unit="session")))
    return {**aggregate(runs), "test_photos": sum(map(len, test.values()))}


def supports(method: Method, session: Classes, descriptions: Mapping[str, str]) -> list[SupportSet]:
    """Return a session whose photos are in the feature cache."""
    read = FeatureCache(method.towers).read
    return [
        SupportSet(name, read(files) if files else method.embed([]), descriptions.get(name))
        for name, files in session.items()
    ]
