"""Experiments, and explanations."""

import pytest
import torch

from fscil_demo import FscilError
from fscil_demo.evaluation.comparison import Design, baselines, run_comparison
from fscil_demo.model.encoders.towers import ImageTower
from fscil_demo.recognition import advice, explain
from fscil_demo.recognition.teaching import SupportSet
from tests.helpers import CYAN, YELLOW, many_colours, photo, photos


def final(method, classes, design):
    shares, studies = zip(*run_comparison(method, classes, design), strict=True)
    assert (sorted(shares), shares[-1]) == (list(shares), 1)
    return studies[-1]


def test_ten_classes_and_five_seeds_embed_each_photo_once(method, monkeypatch):
    embedded, finish = [], ImageTower.finish
    monkeypatch.setattr(ImageTower, "finish", lambda *given: embedded.append(result := finish(*given)) or result)
    classes = [SupportSet(f"colour {n}", method.embed(photos(colour, 4))) for n, colour in enumerate(many_colours(10))]

    study = final(method, classes, Design(ways=5, shots=2, seeds=5))

    assert sum(len(each.features) for each in embedded) == 40 * len(method.towers)
    assert [result["runs"] for by_shots in study["results"].values() for result in by_shots.values()] == [5] * 8


def test_classes_that_cannot_be_told_apart_are_confused_and_a_distinct_one_is_not(method):
    same, distinct = method.embed([photo(YELLOW)] * 3), method.embed([photo(CYAN)] * 3)
    means = baselines(method)["means"]

    study = final(
        means,
        [SupportSet("a", same), SupportSet("b", same), SupportSet("c", distinct)],
        Design(ways=2, shots=1, seeds=2),
    )

    assert study["confusion"] == [[4, 0, 0, 0], [4, 0, 0, 0], [0, 0, 4, 0]]
    assert [session["new"] for session in study["results"]["means"]["1"]["sessions"]] == [
        None,
        50,
        pytest.approx(200 / 3),
    ]


def test_a_design_leaves_out_base_names_and_small_classes_and_refuses_nonsense(method):
    assert Design(1, 2, 1).usable(method, {"RED": 9, "small": 2, "Rex": 3}) == ["Rex"]
    for values in ((0, 1, 1), (1, 1.5, 1), (1, 1, 21), (None, 1, 1)):
        with pytest.raises(FscilError, match="whole number"):
            Design(*values)


def test_an_explanation_names_the_nearest_photo_and_the_answer_before(recognizer):
    images = photos(YELLOW)
    (before,) = recognizer.predict(images[1])
    recognizer.enroll("Rex", images)

    why = explain.explain(recognizer, recognizer.embed(images[1])[0])

    assert why.nearest[0] == ("Rex", 1, pytest.approx(1, abs=1e-3))
    assert why.before == before


def test_the_text_s_share_is_nothing_without_words_and_everything_without_photos(method, recognizer):
    feature = recognizer.embed(photo((225, 30, 30)))[0]
    zero_shot = type(recognizer)(method.baselines()["zero-shot"])

    assert explain.explain(type(recognizer)(method.without(["text"])), feature).text_share == 0
    assert explain.explain(zero_shot, feature[: method.text.dim]).text_share == 1


def test_a_class_borrows_most_from_the_base_class_whose_words_it_shares(recognizer):
    recognizer.enroll("only words")
    recognizer.enroll("green", photos(YELLOW))

    weights = explain.lenders(recognizer, "green").weights

    assert max(weights, key=weights.get) == "green"
    assert explain.lenders(recognizer, "only words").trust is None


def test_an_odd_photo_is_found_among_new_photos_and_against_earlier_ones(recognizer):
    yellow, cyan = recognizer.embed(photos(YELLOW, 4)), recognizer.embed(photo(CYAN))

    assert advice.odd_photos(recognizer, "Rex", torch.cat([yellow[:2], cyan, yellow[2:]])) == [2]
    assert advice.odd_photos(recognizer, "Rex", yellow) == []
    recognizer.learn([SupportSet("Rex", yellow)])
    assert advice.odd_photos(recognizer, "rex", cyan) == [0]
