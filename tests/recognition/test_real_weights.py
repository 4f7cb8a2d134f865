"""The embedded base model on the pretrained encoders."""

import pytest
import torch
import torch.nn.functional as F
from PIL import ImageEnhance

from fscil_demo import Recognizer
from fscil_demo.inputs.examples import load_packs
from fscil_demo.inputs.photos import load_photo
from fscil_demo.model.encoders.prompts import encode_prompts
from fscil_demo.paths import EMBEDDED_MODEL
from fscil_demo.recognition.teaching import SupportSet
from tests.helpers import photo_files, without

pytestmark = pytest.mark.weights


@pytest.fixture(scope="module")
def method():
    return Recognizer.load().method


def embed_folders(method, root):
    return {folder.name: Recognizer(method).embed(photo_files(folder)) for folder in sorted(root.iterdir())}


@pytest.fixture(scope="module")
def subjects(method, real_data):
    return embed_folders(method, real_data / "photos" / "subjects")


@pytest.fixture(scope="module")
def everyday(method, real_data):
    return embed_folders(method, real_data / "photos" / "everyday")


def share_on_top(recognizer, classes):
    return (
        torch.tensor(
            [next(iter(p.scores)) == name for name, rows in classes.items() for p in recognizer.predict_features(rows)]
        )
        .double()
        .mean()
    )


def test_the_embedded_model_is_small_and_has_no_faces_or_twins(recognizer):
    assert sum(file.stat().st_size for file in EMBEDDED_MODEL.iterdir()) < 10_000_000
    assert len(recognizer.classes) == 96
    assert not [name for name in recognizer.classes if "face" in name.lower() or "_" in name or name.endswith("head")]
    assert recognizer.base_accuracy() > 0.95


def test_the_prompt_encoder_equals_open_clip_s(method):
    tower = method.text
    prompt = tower.word_vectors(tower.tokens("a painting of one on the old table"))
    tokens = tower.tokenizer(["a painting of one red mug on the old table."]).to(prompt.device)

    ours = encode_prompts(tower, ["red mug"], prompt[None])

    assert F.cosine_similarity(ours, tower.clip.encode_text(tokens).float().cpu()) > 0.9995


def test_each_example_is_refused_until_it_is_taught(recognizer):
    for example in load_packs()[-1].examples:
        *shots, query = example.demonstration
        assert recognizer.predict(query)[0].label is None
        recognizer.enroll(example.name, shots)
        assert recognizer.predict(query)[0].label == example.name


def test_thirteen_objects_are_learned_from_three_photos_and_nothing_is_forgotten(recognizer, subjects, everyday):
    before = recognizer.predict_features(torch.cat([*everyday.values()]))

    for name, features in subjects.items():
        recognizer.learn([SupportSet(name, features[:3])])

    assert share_on_top(recognizer, {name: features[3:] for name, features in subjects.items()}) >= 0.92
    assert share_on_top(recognizer, everyday) >= 0.93
    for name in subjects:
        recognizer.remove(name)
    assert recognizer.predict_features(torch.cat([*everyday.values()])) == before


def test_strangers_are_refused_and_right_answers_are_kept(recognizer, subjects, everyday):
    strangers = recognizer.predict_features(torch.cat([*subjects.values()]))
    right = [
        p for name, rows in everyday.items() for p in recognizer.predict_features(rows) if next(iter(p.scores)) == name
    ]

    assert sum(p.label is None for p in strangers) / len(strangers) >= 0.88
    assert sum(p.label is not None for p in right) / len(right) >= 0.92


def test_my_mug_wins_on_that_mug_and_on_no_other(recognizer, real_data):
    mine, *others = map(load_photo, photo_files(real_data / "photos" / "everyday" / "cup"))
    views = [mine.rotate(angle, fillcolor="white") for angle in (-15, 0, 15)]
    views.append(ImageEnhance.Brightness(mine.transpose(0).rotate(7, fillcolor="white")).enhance(0.8))

    recognizer.enroll("my mug", views[:3])

    assert recognizer.predict(views[3])[0].label == "my mug"
    assert "my mug" not in [answer.label for answer in recognizer.predict(others)]


def test_words_alone_are_enough_and_a_description_gives_a_made_up_name_a_meaning(recognizer, subjects):
    recognizer.enroll("rubber duck")
    recognizer.enroll("Blorp", description="A teddy bear, a soft stuffed toy.")
    recognizer.learn([SupportSet("boot", subjects["fancy_boot"][:3])])

    assert share_on_top(recognizer, {"rubber duck": subjects["duck_toy"], "Blorp": subjects["bear_plushie"]}) >= 0.75


def test_a_fitting_name_is_trusted_and_a_wrong_one_is_not(method, subjects):
    def trust(name):
        recognizer = Recognizer(method)
        recognizer.learn([SupportSet(name, subjects["duck_toy"][:3])])
        return method.classifier(recognizer.taught).photo_classes.trust.item()

    assert trust("rubber duck") > 0.9
    assert trust("steam locomotive") < 0.2


def test_the_graph_borrows_from_related_classes(recognizer, method):
    recognizer.enroll("cheetah")

    borrowing = method.base_classes.graph.borrowing(recognizer.taught[0].learned["name"][None])

    assert recognizer.classes[borrowing.argmax()] == "leopard"


@pytest.mark.parametrize("part", ["prompts", "graph", "fusion"])
def test_the_embedded_model_uses_each_part_of_the_method(method, subjects, part):
    def scores(method):
        recognizer = Recognizer(method)
        recognizer.learn([SupportSet(name, subjects[name][:1]) for name in ("bear_plushie", "wolf_plushie")])
        return recognizer.score(subjects["bear_plushie"][1:]).probabilities.log()

    assert (scores(method) - scores(without(method, part))).abs().max() > 0.1
