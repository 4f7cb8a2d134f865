"""The walkthrough's facts, each computed when it is first asked for. No workspace is touched."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fscil_demo.errors import FscilError
from fscil_demo.evaluation.forgetting import naive_fine_tune
from fscil_demo.inputs.names import clean_name
from fscil_demo.model.method import Method, ProgressReport
from fscil_demo.recognition.prediction import Prediction
from fscil_demo.recognition.recognizer import Recognizer, SupportSet
from fscil_demo.recognition.shots import Shot, features_of


@dataclass(frozen=True)
class Tour:
    """One new thing: photos to teach from, and one more to try."""

    method: Method
    name: str
    description: str
    shots: Sequence[Shot]
    query: Shot

    @classmethod
    def of(cls, method: Method, name: str, description: str, photos: Sequence[Shot]) -> "Tour":
        """Keep the last photo back, to try."""
        if len(photos) < 2:
            raise FscilError("The walkthrough needs two photos or more: some to teach from, and one to try.")
        return cls(method, clean_name(name), description, photos[:-1], photos[-1])

    def answer(self, recognizer: Recognizer) -> Prediction:
        """Return what a recognizer makes of the photo that was kept back."""
        return recognizer.predict_features(self.query.feature[None])[0]

    @cached_property
    def before(self) -> Recognizer:
        """The base model alone."""
        return Recognizer(self.method)

    @cached_property
    def enrollment(self) -> tuple[Recognizer, list[ProgressReport]]:
        """The recognizer that was taught, and what it reported meanwhile."""
        recognizer, reports = Recognizer(self.method), list[ProgressReport]()
        recognizer.learn(
            [SupportSet(self.name, features_of(self.shots, self.method), self.description)], reports.append
        )
        return recognizer, reports

    @cached_property
    def naive(self) -> tuple[float, float, bool]:
        """What ``naive_fine_tune`` makes of the same photos."""
        return naive_fine_tune(self.method.base, features_of(self.shots, self.method), self.query.feature)
