"""LRT's Figure 11: t-SNE of the visual, text and fused scores after the first incremental session."""

from collections.abc import Mapping

import torch
from sklearn.manifold import TSNE

from fscil_demo.evaluation import charts
from fscil_demo.model.method import Method
from fscil_demo.recognition.recognizer import Recognizer
from trainer.benchmark.plan import Plan
from trainer.benchmark.run import supports
from trainer.data.classes import Classes
from trainer.data.features import FeatureCache

_CLASSES, _PHOTOS = 5, 100  # the last base classes and the first new ones, and the most photos of each


def score_maps(method: Method, plan: Plan, test: Classes, descriptions: Mapping[str, str]) -> list[charts.Figure]:
    """Return one figure for each kind of score that the method has."""
    recognizer, cache, session = Recognizer(method), FeatureCache(method.towers), plan.runs[0][0]
    base = [name for name in recognizer.classes if name in test][-_CLASSES:]
    recognizer.learn(supports(method, session, descriptions))
    shown = cache.embedded({name: test[name] for name in [*base, *list(session)[:_CLASSES]]}, _PHOTOS, least=1)
    verdict = recognizer.classifier.score(torch.cat([cache.read(files) for files in shown.values()]))
    fused = verdict.probabilities.clamp_min(1e-30).log()
    figures = []
    for title, scores in (("Visual score", verdict.picture), ("Text score", verdict.text), ("Fused score", fused)):
        if scores is not None and scores.any():
            tsne = TSNE(perplexity=min(30, (len(scores) - 1) / 3), random_state=0)
            points = torch.from_numpy(tsne.fit_transform((scores - scores.mean(1, keepdim=True)).numpy()))
            groups = zip(shown, points.split([len(files) for files in shown.values()]), strict=True)
            figures.append(charts.clusters(title, {name: each.tolist() for name, each in groups}, set(session)))
    return figures
