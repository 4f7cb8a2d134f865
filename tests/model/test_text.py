import open_clip
import pytest
import torch
import torch.nn.functional as F

from fscil_demo.model.encoders.prompts import STEPS, encode_prompts, initial_prompts, tune_prompts
from fscil_demo.model.encoders.text import TextTower
from fscil_demo.model.encoders.towers import load_text
from fscil_demo.model.encoders.words import encode_descriptions, encode_names, encode_sentences

TEXTS = ["a cat", "a photo of a very long-haired dog, asleep on a sofa.", "猫"]


def stock(tower, texts):
    return tower.clip.encode_text(tower.tokenizer(texts).to(tower.clip.text_projection.device)).float().cpu()


def assert_same_direction(ours, theirs):
    assert F.cosine_similarity(ours, theirs).min() > 0.9995


def test_texts_encode_as_in_open_clip(tower):
    assert_same_direction(tower.encode([tower.tokens(text) for text in TEXTS]), stock(tower, TEXTS))


def test_a_prompt_made_of_words_encodes_as_that_sentence_does_in_open_clip(tower):
    prompt = tower.word_vectors(tower.tokens("a painting of one on the old table"))

    ours = encode_prompts(tower, ["mug", "red sports car"], prompt.repeat(2, 1, 1))

    sentences = [f"a painting of one {name} on the old table." for name in ("mug", "red sports car")]
    assert_same_direction(ours, stock(tower, sentences))


def test_a_tower_that_reads_both_ways_and_pools_its_last_position_encodes_as_in_open_clip():
    text = {"width": 32, "heads": 2, "layers": 2, "no_causal_mask": True, "pool_type": "last", "proj_bias": True}
    clip = open_clip.CustomTextCLIP(24, {"layers": 1, "width": 64}, text).eval()
    tower = TextTower(clip, open_clip.SimpleTokenizer())

    assert_same_direction(
        tower.encode([tower.tokens(text) for text in TEXTS]), clip.encode_text(tower.tokenizer(TEXTS))
    )


def test_an_end_token_spelt_out_in_a_text_is_dropped(tower):
    assert tower.tokens("red <end_of_text> car") == tower.tokens("red car")


def test_words_past_the_77th_token_of_a_description_count(tower):
    opening = "It is " + "very " * 90

    one, other = encode_descriptions(tower, [("thing", opening + "red."), ("thing", opening + "blue.")])

    assert not torch.equal(one, other)


def test_a_description_is_split_by_sentence(tower):
    assert len(encode_sentences(tower, "thing", "It is red, e.g. like blood. It is round! Is it big?")) == 3
    assert encode_descriptions(tower, [("thing", "")]).abs().sum() == 0


def tune(tower, names, own):
    negatives = F.normalize(torch.randn(30, tower.dim, generator=torch.Generator().manual_seed(1)), dim=-1)
    losses = []
    result = tune_prompts(
        tower, names, encode_names(tower, names), own, negatives, torch.zeros(len(names), 30), losses.append
    )
    return *result, losses


def test_tuning_lowers_the_loss_and_turns_the_text_to_its_photos(tower):
    own = torch.eye(tower.dim)[:1]

    prompts, shifts, losses = tune(tower, ["mug"], own)

    assert len(losses) == STEPS + 1
    assert losses[-1] < losses[0] - 0.5
    assert (shifts * own).sum() > 0.01
    moved = encode_prompts(tower, ["mug"], prompts) - encode_prompts(tower, ["mug"], initial_prompts(tower, 1))
    assert shifts.flatten().tolist() == pytest.approx(moved.flatten().tolist(), abs=0.01)
    assert all(parameter.grad is None for parameter in tower.clip.parameters())


def test_a_class_gets_the_same_prompt_alone_as_in_company(tower):
    own = torch.eye(tower.dim)[:2]

    alone, together = tune(tower, ["mug"], own[:1])[1], tune(tower, ["mug", "a longer name"], own)[1]

    assert F.cosine_similarity(alone, together[:1]) > 0.99


def test_the_tower_stays_out_of_float16_in_a_run_that_uses_it(tiny_names):
    tower = load_text(tiny_names.clip, float32=True)
    texts = [tower.tokens("a photo of a dog")]

    with torch.autocast("cpu", torch.float16):
        inside = tower.encode(texts)

    assert torch.equal(inside, tower.encode(texts))
