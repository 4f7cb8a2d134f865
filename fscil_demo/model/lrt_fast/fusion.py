"""``lrt-fast``'s score: LRT's Eq. 6, text plus picture, as nested contests.

A prototype from a hundred photos, one from a single photo and a bare name do not give comparable
cosines. So each contest is between classes that can show the same kind of evidence: base classes
among themselves, taught classes among themselves, those two sides against each other, and last
the classes known only by words against all that have photos. Teaching never reorders base classes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from fscil_demo.model.lrt_fast.base_classes import BaseClasses
from fscil_demo.model.lrt_fast.photo_classes import PhotoClasses
from fscil_demo.model.lrt_fast.rejection import base_acceptance, photo_acceptance, words_acceptance
from fscil_demo.model.method import Borrowing, Classifier, TaughtClass, Verdict

# How readily "my mug" gives a photo back to "cup", and from how far inside the edge of its reach.
_OBJECT_YIELDS, _OBJECT_MARGIN = 2.0, 1.0
_MAX_ACCEPTANCE = 8.0  # more certainty than this about a photo class does not weigh further against words


class _Field(NamedTuple):
    """The classes scored so far. Each tensor is (photos, classes)."""

    log_probabilities: Tensor
    acceptance: Tensor
    text: Tensor  # each class's text cosine, or a stand-in for one that is not trusted
    # The two terms of the logit by which the class meets the base classes, over a usual base class's.
    by_words: Tensor
    by_picture: Tensor


class FusedClassifier(Classifier):
    """Scores photos against the base classes and these taught ones."""

    def __init__(self, base: BaseClasses, taught: Sequence[TaughtClass]) -> None:
        self.base = base
        with_photos = [one for one in taught if len(one.features)]
        words_only = [one for one in taught if not len(one.features)]
        self.photo_classes = PhotoClasses(base, with_photos) if with_photos else None
        texts = [base.mix_texts(one.learned["name"], one.learned["description"]) for one in words_only]
        self._word_texts = torch.stack(texts) if texts else base.texts[:0]
        self._word_offsets = base.graph.prior(self._word_texts)
        self._word_prototypes = base.metric.directions(self._word_offsets)
        # Scoring puts the words-only classes last; this restores the order in which classes were taught.
        last = [False] * len(base.offsets) + [not len(one.features) for one in taught]
        self._order = torch.tensor(last).argsort(stable=True).argsort()
        transferred = self.photo_classes.transferred if self.photo_classes else base.offsets[:0]
        self.prototypes = torch.cat([base.offsets, transferred, self._word_offsets])[self._order] + base.centre

    def borrowing(self, column: int) -> Borrowing:
        """Return the base classes' weights in a taught class's prior, and the trust in its name."""
        row, photos = int(self._order[column]) - len(self.base.offsets), self.photo_classes
        if photos and row < len(photos.texts):
            return Borrowing(self.base.graph.borrowing(photos.texts[row]), photos.trust[row].item())
        return Borrowing(self.base.graph.borrowing(self._word_texts[row - (len(photos.texts) if photos else 0)]))

    def is_kind(self, column: int) -> bool:
        """Its name fits its photos, or they differ too much to show one object."""
        row, photos = int(self._order[column]) - len(self.base.offsets), self.photo_classes
        return not photos or row >= len(photos.texts) or bool(photos.kind[row])

    def score(self, features: Tensor) -> Verdict:
        """Score (photos, dim) features, each photo by itself."""
        base, s = self.base, self.base.settings
        directions = base.directions(features)
        likeness, text = directions @ base.prototypes.T, base.clip_part(features) @ base.texts.T
        by_words, by_picture = s.base_scale * s.base_text * (text - text.mean(1, keepdim=True)), s.base_scale * likeness
        acceptance = base_acceptance(base, likeness, base.text_fit(features, text))
        field = _Field((by_words + by_picture).log_softmax(1), acceptance, text, by_words, by_picture)
        if self.photo_classes:
            field = self._add_photo_classes(self.photo_classes, field, features, directions, likeness)
        if len(self._word_texts):
            field = self._add_word_classes(field, features, directions)
        probabilities = field.log_probabilities.exp()
        fits = field.acceptance.sigmoid()
        columns = (each[:, self._order] for each in (field.by_words, field.by_picture, fits))
        return Verdict(probabilities[:, self._order], (probabilities * fits).sum(1), *columns)

    def _add_photo_classes(
        self, taught: PhotoClasses, field: _Field, features: Tensor, directions: Tensor, base_likeness: Tensor
    ) -> _Field:
        base, s = self.base, self.base.settings
        offsets = features - base.centre
        text = base.clip_part(features) @ taught.texts.T
        tuned = base.clip_part(offsets) @ taught.shifts.T
        acceptance = photo_acceptance(base, taught, directions, base.text_fit(features, text), tuned)
        accepted = F.logsigmoid(acceptance - _OBJECT_MARGIN * taught.one_object)
        yielding = _OBJECT_YIELDS * taught.one_object

        # A name is set against the name of the base class that the photo resembles, so that one
        # which is not trusted neither wins nor loses anything.
        rival_text = ((s.side_scale * base_likeness).softmax(1) * field.text).sum(1, keepdim=True)
        picture = (1 + s.side_few * (1 - taught.one_object) / taught.shots) * (directions @ taught.side_prototypes.T)
        words = s.side_text * taught.trust * (text - rival_text) + s.side_prompt * tuned
        usual_text = field.text.mean(1, keepdim=True)
        terms = s.side_scale * (words + s.side_text * taught.trust * (rival_text - usual_text)), s.side_scale * picture
        bias = s.side_bias - s.side_trusted * taught.trust
        taught_side = s.side_scale * (picture + words) + bias + (s.side_reach + yielding) * accepted
        base_side = s.side_scale * base_likeness + s.side_reach * F.logsigmoid(field.acceptance)
        side = taught_side.logsumexp(1, keepdim=True) - base_side.logsumexp(1, keepdim=True)

        picture = taught.metric.directions(offsets - taught.centre) @ taught.prototypes.T
        sharpening = s.taught_crowding - s.taught_doubt * (1 / taught.shots).mean()
        picture = taught.handicap * picture * torch.exp(taught.crowding**2 * sharpening)
        picture = picture + (s.taught_few * picture + s.taught_few_bias) / taught.shots
        words = base.clip_part(offsets - taught.offsets.mean(0)) @ taught.contrasts.T
        words = (s.taught_text + s.taught_text_few / taught.shots) * words
        among_taught = s.taught_scale * (picture + words) + (s.taught_reach + yielding) * accepted

        stand_in = (base.clip_part(features) @ base.reference_texts.mean(0))[:, None] + s.words_stand_in
        shares, text = among_taught.log_softmax(1) + F.logsigmoid(side), torch.lerp(stand_in, text, taught.trust)
        return _join(field, F.logsigmoid(-side), _Field(shares, acceptance, text, *terms))

    def _add_word_classes(self, field: _Field, features: Tensor, directions: Tensor) -> _Field:
        base, s = self.base, self.base.settings
        text = base.clip_part(features) @ self._word_texts.T
        words = s.words_scale * text + s.words_graph * (directions @ self._word_prototypes.T) + s.words_bias
        backing = field.log_probabilities + s.words_reach * field.acceptance.clamp(-_MAX_ACCEPTANCE, _MAX_ACCEPTANCE)
        rival = (s.words_scale * field.text + backing).logsumexp(1, keepdim=True)
        shares = torch.cat([rival, words], dim=1).log_softmax(1)
        acceptance = words_acceptance(base, base.text_fit(features, text))
        # The graph's guess at its looks comes from its words too.
        by_words = words - s.words_scale * field.text.mean(1, keepdim=True)
        return _join(field, shares[:, :1], _Field(shares[:, 1:], acceptance, text, by_words, torch.zeros_like(text)))


def _join(old: _Field, log_share: Tensor, new: _Field) -> _Field:
    """Return both fields side by side, the old one scaled to its (photos, 1) share."""
    scaled = old._replace(log_probabilities=old.log_probabilities + log_share)
    return _Field(*(torch.cat(pair, dim=1) for pair in zip(scaled, new, strict=True)))
