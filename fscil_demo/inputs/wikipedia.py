"""From a Wikipedia title, in any language, to an English description."""

import functools
import os
import re
import string
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

import httpx2

from fscil_demo.errors import FscilError
from fscil_demo.inputs.names import clean_name
from fscil_demo.version import __version__

LICENCE = "CC BY-SA 4.0"
EDITED = " (edited)"
_API = "https://{language}.wikipedia.org/w/api.php"
_ARTICLES = "https://en.wikipedia.org/wiki/"
_LANGUAGE = "[a-z]{2,3}(?:-[a-z]{1,9}){0,2}|simple"  # it becomes part of the host's name
# Where a language has several scripts, the script's code can stand in place of "wiki".
_ADDRESS = re.compile(rf"(?:https?://)?({_LANGUAGE})(?:\.m)?\.wikipedia\.org/(?:wiki|{_LANGUAGE})/([^#?]+).*")
_TIMEOUT = 10
_CHOICES = 8
_WAY_OUT = "Try again later, or type a description yourself."
_CONTACT = "Wikipedia allows more to an app whose operator sets FSCIL_CONTACT to their email or web address."


class WhichArticleError(FscilError):
    """The title names no article, or several. ``titles`` are some that it may mean."""

    def __init__(self, problem: str, titles: list[str]) -> None:
        suggestion = "Try " + ", ".join(f'"{title}"' for title in titles) if titles else "Try another title"
        super().__init__(f"{problem} {suggestion}, or type a description yourself.")
        self.problem, self.titles = problem, titles


@dataclass(frozen=True)
class Article:
    """The opening section of an English article, as plain text."""

    title: str
    text: str

    @property
    def url(self) -> str:
        """The address to credit."""
        return _ARTICLES + quote(self.title.replace(" ", "_"))

    def credit(self, description: str) -> str:
        """Return the source of a description: this article, if the two share three words in a row."""
        if description == self.text:
            return self.url
        ours, theirs = ({*zip(w, w[1:], w[2:], strict=False)} for w in (description.split(), self.text.split()))
        return self.url + EDITED if ours & theirs else ""


def is_article_credit(source: str) -> bool:
    """Say whether ``Article.credit`` could have given this."""
    return source.startswith(_ARTICLES) and len(source) < 4000


def fetch_article(title: str, language: str = "en") -> Article:
    """Return the English article for a title in that language, or for an article's address."""
    if address := _ADDRESS.fullmatch(title.strip()):
        language, title = address[1], unquote(address[2]).replace("_", " ")
    title, language = clean_name(title, "Wikipedia title"), language.strip().lower()
    if not re.fullmatch(_LANGUAGE, language):
        raise FscilError('Give the language as Wikipedia\'s code for it, such as "en", "de" or "ja".')
    if "|" in title:  # the API would read it as two titles
        raise FscilError('A Wikipedia title cannot hold "|". Give one title.')
    try:
        page = _one_page(title, language)
        if language != "en":
            if not page.get("langlinks"):
                raise WhichArticleError(f'"{page["title"]}" has no English article, and the model reads English.', [])
            page = _one_page(page["langlinks"][0]["title"], "en")
        article = Article(page["title"], page["extract"].strip())
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise FscilError(f"Wikipedia sent a reply that is not an article. {_WAY_OUT}") from error
    if not article.text:
        raise WhichArticleError(f'The article "{article.title}" has no opening text.', [])
    return article


def _one_page(title: str, language: str) -> dict[str, Any]:
    page = _page(title, language)
    if "missing" in page or "invalid" in page:
        # Titles are case-sensitive and people are not.
        near = _similar_titles(title, language)
        same = [other for other in near if other.casefold() == title.casefold()]
        if not same:
            raise WhichArticleError(f'Wikipedia has no article "{title}".', near)
        page = _page(same[0], language)
    if "disambiguation" in page.get("pageprops", {}):
        near = [other for other in _similar_titles(title, language) if other.casefold() != title.casefold()]
        raise WhichArticleError(f'"{title}" means several things on Wikipedia.', near)
    return page


def _page(title: str, language: str) -> dict[str, Any]:
    extract = {"prop": "extracts|pageprops", "exintro": "1", "explaintext": "1"}
    wanted = extract if language == "en" else {"prop": "langlinks|pageprops", "lllang": "en"}
    reply = _get(_api(language), action="query", redirects="1", converttitles="1", titles=title, **wanted)
    page: dict[str, Any] = reply["query"].get("pages", [{"missing": True}])[0]
    return page


def _similar_titles(title: str, language: str) -> list[str]:
    try:
        return [str(other) for other in _get(_api(language), action="opensearch", search=title, limit=str(_CHOICES))[1]]
    except (FscilError, LookupError):  # suggestions are a courtesy: the first answer still stands
        return []


def _api(language: str) -> str:
    return (os.environ.get("FSCIL_WIKIPEDIA_API") or _API).replace("{language}", language)


def _user_agent() -> str:
    """Wikimedia asks who runs the app. A Space's own page says that."""
    space = os.environ.get("SPACE_ID")
    usual = f"https://huggingface.co/spaces/{space}" if space else "few-shot class-incremental learning demo"
    contact = quote(os.environ.get("FSCIL_CONTACT") or usual, safe=string.punctuation + " ")  # a header is ASCII
    return f"fscil-demo/{__version__} ({contact})"


@functools.lru_cache(256)  # Wikipedia asks for it
def _get(api: str, **parameters: str) -> Any:
    try:
        response = httpx2.get(
            api,
            params={"format": "json", "formatversion": "2", **parameters},
            headers={"User-Agent": _user_agent()},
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
        raise FscilError(f"Wikipedia asks us to slow down{delay}. {_WAY_OUT} {_CONTACT}")
    if response.status_code == httpx2.codes.FORBIDDEN:
        raise FscilError(f"Wikipedia refused the request (error 403). {_WAY_OUT} {_CONTACT}")
    if response.status_code != httpx2.codes.OK:
        raise FscilError(f"Wikipedia answered with error {response.status_code}. {_WAY_OUT}")
    if "error" in (reply := response.json()):  # raised, so that it is not cached
        raise FscilError(f"Wikipedia could not answer. {_WAY_OUT}")
    return reply
