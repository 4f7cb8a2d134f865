"""From a Wikipedia title to a description."""

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

import httpx2

from fscil_demo import __version__
from fscil_demo.errors import FscilError
from fscil_demo.names import clean_name

LICENCE = "CC BY-SA 4.0"
_API = "https://en.wikipedia.org/w/api.php"
_ARTICLES = "https://en.wikipedia.org/wiki/"
_TIMEOUT = 10
_WAY_OUT = "Try again later, or type a description yourself."


@dataclass(frozen=True)
class Article:
    """The opening section of an article, as plain text."""

    title: str
    text: str

    @property
    def url(self) -> str:
        """The address to credit."""
        return _ARTICLES + quote(self.title.replace(" ", "_"))


def fetch_article(title: str) -> Article:
    """Return the English article with this title or address, following redirects."""
    if title.strip().startswith(_ARTICLES):
        title = unquote(title.strip().removeprefix(_ARTICLES).partition("#")[0]).replace("_", " ")
    title = clean_name(title, "Wikipedia title")
    if "|" in title:  # the API would read it as two titles
        raise FscilError('A Wikipedia title cannot hold "|". Give one title.')
    try:
        page = _page(title)
        if "missing" in page or "invalid" in page:
            # Titles are case-sensitive and people are not.
            near = _similar_titles(title)
            same = [other for other in near if other.casefold() == title.casefold()]
            if not same:
                raise FscilError(f'Wikipedia has no article "{title}". {_advice(near)}')
            page = _page(same[0])
        if "disambiguation" in page.get("pageprops", {}):
            near = [other for other in _similar_titles(title) if other.casefold() != title.casefold()]
            raise FscilError(f'"{title}" means several things on Wikipedia. {_advice(near)}')
        article = Article(page["title"], page["extract"].strip())
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise FscilError(f"Wikipedia sent a reply that is not an article. {_WAY_OUT}") from error
    if not article.text:
        raise FscilError(f'The article "{article.title}" has no opening text. {_advice([])}')
    return article


def _page(title: str) -> dict[str, Any]:
    reply = _get(action="query", prop="extracts|pageprops", exintro="1", explaintext="1", redirects="1", titles=title)
    page: dict[str, Any] = reply["query"].get("pages", [{"missing": True}])[0]
    return page


def _similar_titles(title: str) -> list[str]:
    try:
        return [str(other) for other in _get(action="opensearch", search=title, limit="6")[1]]
    except (FscilError, LookupError):  # suggestions are a courtesy: the first answer still stands
        return []


def _advice(titles: list[str]) -> str:
    suggestion = "Try " + ", ".join(f'"{title}"' for title in titles) if titles else "Try another title"
    return f"{suggestion}, or type a description yourself."


def _get(**parameters: str) -> Any:
    contact = os.environ.get("FSCIL_CONTACT") or "few-shot class-incremental learning demo"
    try:
        response = httpx2.get(
            os.environ.get("FSCIL_WIKIPEDIA_API") or _API,
            params={"format": "json", "formatversion": "2", **parameters},
            headers={"User-Agent": f"fscil-demo/{__version__} ({contact})"},
            timeout=_TIMEOUT,
        )
    except httpx2.TimeoutException as error:
        raise FscilError(f"Wikipedia did not answer within {_TIMEOUT} seconds. {_WAY_OUT}") from error
    except httpx2.HTTPError as error:
        raise FscilError(
            f"Cannot reach Wikipedia ({error}). Check the network, or type a description yourself."
        ) from error
    if response.status_code == httpx2.codes.TOO_MANY_REQUESTS:
        wait = response.headers.get("Retry-After", "")
        delay = f" for {wait} seconds" if wait.isdigit() else ""
        raise FscilError(f"Wikipedia asks us to slow down{delay}. {_WAY_OUT}")
    if response.status_code != httpx2.codes.OK:
        raise FscilError(f"Wikipedia answered with error {response.status_code}. {_WAY_OUT}")
    return response.json()
