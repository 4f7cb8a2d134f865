"""What the server remembers of one browser tab."""

from dataclasses import dataclass, field

from torch import Tensor

from fscil_demo.wikipedia import Article, fetch_article

EDITED = " (edited)"


@dataclass(frozen=True)
class Query:
    """The photo being tried. It is embedded once, and asked about again whenever the classes change."""

    file: str
    features: Tensor  # (1, dim)
    answers: list[str | None] = field(default_factory=list)  # those already in the history


@dataclass
class Tab:
    """Handlers change this in place, so that a slow one sees what quicker ones did meanwhile."""

    query: Query | None = None
    article: Article | None = None
    article_title: str = ""  # as it was typed

    def fetch(self, title: str, name: str = "") -> Article:
        """Look up the title, or else the name, and remember the article."""
        self.article, self.article_title = fetch_article(title or name), title
        return self.article

    def description_and_source(self, title: str, description: str) -> tuple[str, str]:
        """Return what to teach and whom to credit. A title that was typed but not fetched is fetched now."""
        unedited = self.article is not None and description == self.article.text
        if title and (not description or (unedited and title != self.article_title)):
            description = self.fetch(title).text
        if not self.article or not _derived(description, self.article.text):
            return description, ""
        return description, self.article.url + ("" if description == self.article.text else EDITED)


def _derived(text: str, original: str) -> bool:
    """Say whether the texts have three words in a row in common."""

    def triples(words: list[str]) -> set[tuple[str, ...]]:
        return set(zip(words, words[1:], words[2:], strict=False))

    return text == original or bool(triples(text.split()) & triples(original.split()))
