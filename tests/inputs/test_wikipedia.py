import json

import pytest

from fscil_demo import FscilError
from fscil_demo.inputs import wikipedia
from fscil_demo.inputs.wikipedia import fetch_article
from fscil_demo.ui.tab_state import TabState
from tests import wikipedia_stand_in


@pytest.mark.parametrize(
    ("typed", "title"),
    [
        (" Zorblet ", "Zorblet"),
        ("Zorblets", "Zorblet"),
        ("quill pod", "Quill Pod"),
        ("Tea & Co", "Tea & Co"),
        ("https://en.wikipedia.org/wiki/Tea_%26_Co#History", "Tea & Co"),
    ],
)
def test_a_title_finds_its_article_however_it_is_typed(typed, title):
    article = fetch_article(typed)

    assert (article.title, article.text) == (title, wikipedia_stand_in.ARTICLES[title])


def test_the_credit_links_to_the_article_and_the_request_names_the_app():
    assert fetch_article("Tea & Co").url == "https://en.wikipedia.org/wiki/Tea_%26_Co"
    assert wikipedia_stand_in.requests[-1][1]["User-Agent"].startswith("fscil-demo/")


@pytest.mark.parametrize(
    ("title", "message"),
    [
        ("Nothing", 'no article "Nothing"'),
        ("Zorb", 'Try "Zorblet"'),
        ("Mercury", r"several things.*Mercury \(planet\)"),
        ("Stub", "no opening text"),
        ("Busy", "slow down for 30 seconds.*FSCIL_CONTACT"),
        ("Blocked", "error 403.*FSCIL_CONTACT"),
        ("Broken", "error 503"),
        ("Portal", "not an article"),
        ("Hang up", "Cannot reach Wikipedia"),
        ("A|B", "one title"),
        ("  ", "title is empty"),
    ],
)
def test_a_failed_look_up_says_why(title, message):
    with pytest.raises(FscilError, match=message):
        fetch_article(title)


@pytest.mark.parametrize(
    ("contact", "named"),
    [("", "(https://huggingface.co/spaces/someone/demo)"), ("zoë@example.invalid", "(zo%C3%AB@example.invalid)")],
)
def test_on_a_space_the_request_names_the_space_or_the_operator(monkeypatch, contact, named):
    monkeypatch.setenv("SPACE_ID", "someone/demo")
    monkeypatch.setenv("FSCIL_CONTACT", contact)

    with pytest.raises(FscilError):
        fetch_article("Broken")

    assert wikipedia_stand_in.requests[-1][1]["User-Agent"].endswith(named)


def test_recorded_replies_are_understood(real_data, monkeypatch):
    def replay(name):
        reply = json.loads((real_data / "wikipedia" / f"{name}.json").read_bytes())
        monkeypatch.setattr(wikipedia, "_get", lambda *_, **__: reply)

    replay("redirect")
    assert fetch_article("Adams, Douglas").title == "Douglas Adams"
    replay("disambiguation")
    with pytest.raises(FscilError, match="several things"):
        fetch_article("Douglas Adams (disambiguation)")


@pytest.mark.parametrize(
    ("title", "description", "expected"),
    [
        ("Zorblet", "A zorblet is green.", ("A zorblet is green.", "https://en.wikipedia.org/wiki/Zorblet (edited)")),
        ("Zorblet", "Entirely my own words.", ("Entirely my own words.", "")),
        (
            "Quill Pod",
            wikipedia_stand_in.ARTICLES["Zorblet"],
            ("A teal pod.", "https://en.wikipedia.org/wiki/Quill_Pod"),
        ),
        ("", "", ("", "")),
    ],
)
def test_the_page_credits_only_the_article_that_the_text_came_from(title, description, expected):
    tab = TabState()
    tab.fetch("Zorblet", "en")

    assert tab.description_and_source(description, title, "en") == expected


@pytest.mark.parametrize(
    ("title", "language"),
    [
        ("Zorbling", "de"),
        ("https://de.m.wikipedia.org/wiki/Zorbling#Top", "en"),
        ("紫猫", "zh"),
        ("https://zh.wikipedia.org/zh-cn/紫猫", "en"),
    ],
)
def test_another_language_leads_to_the_english_article(title, language):
    assert fetch_article(title, language).url == "https://en.wikipedia.org/wiki/Zorblet"


@pytest.mark.parametrize(
    ("title", "language", "message"),
    [
        ("Heimatdorf", "de", "no English article"),
        ("Zorblet", "a.b/", "Wikipedia's code"),
        ("Slow", "en", "did not answer"),
    ],
)
def test_a_missing_translation_a_bad_language_and_a_slow_reply_are_explained(title, language, message, monkeypatch):
    if title == "Slow":
        monkeypatch.setattr("fscil_demo.inputs.wikipedia._TIMEOUT", 0.1)

    with pytest.raises(FscilError, match=message):
        fetch_article(title, language)
