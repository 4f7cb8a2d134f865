"""Methods to compare with: class means, zero-shot CLIP and BiMC. None of them refuses a photo."""

from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.model.encoders.text import TextTower
from fscil_demo.model.encoders.words import encode_names, encode_sentences
from fscil_demo.model.method import Classifier, Method, Progress, TaughtClass, Verdict, no_progress

BIMC_SETTINGS = {"alpha": 0.6, "beta": 0.65}
_PLAIN_TEMPLATE = ("a photo of a {}.",)


class _NearestPrototype(Classifier):
    def __init__(self, prototypes: Tensor, scale: float, by_words: bool) -> None:
        self.prototypes, self._scale, self._by_words = prototypes, scale, by_words

    def score(self, features: Tensor) -> Verdict:
        logits = self._scale * F.normalize(features, dim=-1) @ F.normalize(self.prototypes, dim=-1).T
        text, picture = (logits, None) if self._by_words else (None, logits)
        return Verdict(logits.softmax(1), torch.ones(len(features)), text, picture)


class Means(Method):
    """The nearest class mean, by cosine."""

    needs_photos = True

    def learn(
        self, supports: Sequence[TaughtClass], known: Sequence[TaughtClass] = (), progress: Progress = no_progress
    ) -> list[TaughtClass]:
        """There is nothing to learn beyond the features."""
        self._require_photos(supports)
        return list(supports)

    def classifier(self, taught: Sequence[TaughtClass]) -> _NearestPrototype:
        """Append the taught classes' means."""
        return _NearestPrototype(self._with_means(taught), 32, by_words=False)


class ZeroShot(Method):
    """CLIP's nearest name. Photos are ignored."""

    def learn(
        self, supports: Sequence[TaughtClass], known: Sequence[TaughtClass] = (), progress: Progress = no_progress
    ) -> list[TaughtClass]:
        """Encode the names."""
        names = plain_names(self.text, [one.name for one in supports])
        return [replace(one, learned={"name": name}) for one, name in zip(supports, names, strict=True)]

    def classifier(self, taught: Sequence[TaughtClass]) -> _NearestPrototype:
        """Append the taught classes' texts."""
        texts = torch.vstack([self.base.tensors["name_texts"], *(one.learned["name"] for one in taught)])
        return _NearestPrototype(texts, 100, by_words=True)


class Bimc(Method):
    """BiMC, bi-level modality calibration, with its ensemble."""

    needs_photos = True

    def learn(
        self, supports: Sequence[TaughtClass], known: Sequence[TaughtClass] = (), progress: Progress = no_progress
    ) -> list[TaughtClass]:
        """Encode the names and descriptions."""
        self._require_photos(supports)
        return [replace(one, learned=bimc_texts(self.text, one.name, one.description)) for one in supports]

    def classifier(self, taught: Sequence[TaughtClass]) -> "_BimcClassifier":
        """Calibrate the new prototypes and pool the sessions' covariances."""
        return _BimcClassifier(self, taught)


class _BimcClassifier(Classifier):
    def __init__(self, method: Bimc, taught: Sequence[TaughtClass]) -> None:
        tensors, settings = method.base.tensors, method.base.manifest.settings
        self._alpha, self._base_count = settings["alpha"], len(tensors["means"])
        base = F.normalize(tensors["means"], dim=-1)
        new = F.normalize(torch.vstack([base[:0], *(one.features.mean(0) for one in taught)]), dim=-1)
        borrowed = F.normalize((16 * new @ base.T).softmax(1) @ base, dim=-1)
        self.prototypes = torch.cat([base, F.normalize(0.9 * new + 0.1 * borrowed, dim=-1)])

        names = torch.vstack([tensors["name_texts"], *(one.learned["name"] for one in taught)])
        self._sentences = [*tensors["sentences"].split(tensors["sentence_counts"].tolist())]
        self._sentences += [one.learned["sentences"] for one in taught]
        descriptions = F.normalize(torch.stack([sentences.mean(0) for sentences in self._sentences]), dim=-1)
        self._weights = F.normalize(torch.lerp(self.prototypes, (names + descriptions) / 2, settings["beta"]), dim=-1)

        pooled = len(base) * _shrunk(tensors["total_covariance"], 1)
        for session in {one.sessions[0] for one in taught}:
            members = [one.features for one in taught if one.sessions[0] == session]
            features = torch.cat(members)
            pooled = pooled + len(members) * _shrunk(features.T.cov(correction=int(len(features) > 1)), 5)
        self._whitening = torch.linalg.cholesky(torch.linalg.inv(pooled / len(names)))

    def score(self, features: Tensor) -> Verdict:
        distances = torch.cdist(features @ self._whitening, self.prototypes @ self._whitening).square()
        by_spread = (-distances / features.shape[1]).softmax(1)
        by_words = torch.stack([(features @ sentences.T).amax(1) for sentences in self._sentences], dim=1).softmax(1)
        second = torch.cat([by_spread[:, : self._base_count], by_words[:, self._base_count :]], dim=1)
        scores = self._alpha * (features @ self._weights.T).softmax(1) + (1 - self._alpha) * second
        return Verdict(F.normalize(scores, p=1, dim=1), torch.ones(len(features)))


def plain_names(tower: TextTower, names: Sequence[str]) -> Tensor:
    """Return (names, dim) in the one template that the baselines' authors use."""
    return encode_names(tower, names, _PLAIN_TEMPLATE)


def bimc_texts(tower: TextTower, name: str, description: str) -> dict[str, Tensor]:
    """Return a class's ``name`` feature and its ``sentences``; with no description, the name stands in."""
    plain = plain_names(tower, [name])
    return {"name": plain[0], "sentences": encode_sentences(tower, name, description) if description else plain}


def _shrunk(covariance: Tensor, strength: float) -> Tensor:
    return covariance + strength * covariance.diagonal().mean() * torch.eye(len(covariance))
