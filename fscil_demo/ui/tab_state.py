"""What the server remembers of one browser tab. It is in memory only."""

from dataclasses import dataclass, field

from fscil_demo.evaluation.walkthrough import Tour
from fscil_demo.inputs.boxes import WHOLE, Box
from fscil_demo.inputs.wikipedia import Article, fetch_article
from fscil_demo.recognition.answers import Inquiry
from fscil_demo.recognition.live import LiveView
from fscil_demo.recognition.prediction import Prediction
from fscil_demo.recognition.shots import Shot
from fscil_demo.recognition.teaching import SupportSet


@dataclass(frozen=True)
class Form:
    """What the visitor had put in the teaching form when an example took its place."""

    photos: dict[str, Shot] = field(default_factory=dict)
    name: str = ""
    description: str = ""
    title: str = ""
    article: Article | None = None


@dataclass(frozen=True)
class Question:
    """Dropped files, what the visitor has said about them, and the choice that is still open."""

    files: object
    answers: dict[str, str] = field(default_factory=dict)
    option: str = ""


@dataclass
class Tried:
    """Photos that were embedded once, and their latest answers."""

    shots: list[Shot] = field(default_factory=list)
    question: object = None  # the workspace, step and options that the answers are for
    answers: list[Prediction] = field(default_factory=list)
    lineages: set[int] = field(default_factory=set)  # the taught classes that they were ever taken for
    inquiry: Inquiry | None = None  # a single photo's, until it has been searched for further things
    places: list[Prediction] = field(default_factory=list)  # its answer for each thing in it
    chosen: int = 0  # the one that is shown in full, and that a correction applies to

    def choose_near(self, box: Box | None) -> None:
        """Choose the place that is most like this box."""
        overlaps = [(place.box or WHOLE).iou(box or WHOLE) for place in self.places]
        self.chosen = overlaps.index(max(overlaps)) if overlaps else 0


@dataclass
class TabState:
    """Handlers change this in place, so that a slow one sees what quicker ones did meanwhile."""

    draft: dict[str, Shot] = field(default_factory=dict)  # the photos in the teaching form, by a passing id
    example: Form = field(default_factory=Form)  # what the last example put in the form
    put_aside: Form | None = None
    article: Article | None = None
    article_title: str = ""  # as it was typed
    tried: Tried = field(default_factory=Tried)
    last_deletion: int | None = None  # the last deleting step that the page was drawn after
    live: LiveView = field(default_factory=LiveView)
    focus: int = 0  # the lineage of the class that the map and the graph explain
    questions: dict[str, Question] = field(default_factory=dict)  # by the drop zone that asks
    uploaded: list[SupportSet] = field(default_factory=list)  # classes for an experiment
    running: bool = False  # its experiment goes on for as long as this is true
    study: int | None = None  # the experiment whose results are shown
    tour: Tour | None = None
    tour_step: int = 0

    def fetch(self, title: str, language: str) -> Article:
        """Look up a title, and remember the article."""
        self.article, self.article_title = fetch_article(title, language or "en"), title
        return self.article

    def description_and_source(self, description: str, title: str, language: str) -> tuple[str, str]:
        """Return what to teach and whom to credit. A title that was typed but not fetched is fetched now."""
        description, unedited = description or "", self.article is not None and description == self.article.text
        if title and (not description or (unedited and title != self.article_title)):
            description = self.fetch(title, language).text
        return description, self.article.credit(description) if self.article else ""

    def clear(self) -> None:
        """Forget everything."""
        vars(self).update(vars(TabState()))
