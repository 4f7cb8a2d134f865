"""The walkthrough's facts, each computed when it is first asked for. No workspace is touched."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fscil_demo.errors import FscilError
from fscil_demo.evaluation.forgetting import naive_fine_tune
from fscil_demo.inputs.examples import drawn_pack
from fscil_demo.inputs.names import clean_name, name_key
from fscil_demo.inputs.photos import load_scene, to_jpeg
from fscil_demo.model.method import Method, ProgressReport
from fscil_demo.paths import EXAMPLE_SCENE
from fscil_demo.recognition.prediction import Detection, Prediction
from fscil_demo.recognition.recognizer import Recognizer
from fscil_demo.recognition.shots import Shot, features_of
from fscil_demo.recognition.teaching import support_of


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
        return recognizer.inquiry(self.query).prediction

    @cached_property
    def before(self) -> Recognizer:
        """The base model alone."""
        return Recognizer(self.method)

    @cached_property
    def enrollment(self) -> tuple[Recognizer, list[ProgressReport]]:
        """The recognizer that was taught, and what it reported meanwhile."""
        recognizer, reports = Recognizer(self.method), list[ProgressReport]()
        recognizer.learn([support_of(self.method, self.name, self.shots, self.description)], reports.append)
        return recognizer, reports

    @cached_property
    def scene(self) -> tuple[Recognizer, bytes, list[Detection], list[str]]:
        """A recognizer that also knows the drawn things; their scene, what it finds there, and their names."""
        recognizer, drawn = Recognizer(self.method, self.enrollment[0].taught), drawn_pack().examples
        recognizer.enroll_many(
            {one.name: one.demonstration[:-1] for one in drawn if name_key(one.name) != name_key(self.name)}
        )
        (found,) = recognizer.detect(EXAMPLE_SCENE)
        return recognizer, to_jpeg(load_scene(EXAMPLE_SCENE)), found, [one.name for one in drawn]

    @cached_property
    def naive(self) -> tuple[float, float, bool]:
        """What ``naive_fine_tune`` makes of the same photos."""
        return naive_fine_tune(self.method.base, features_of(self.shots, self.method), self.query.feature)
