"""Each equation of LRT, on a case small enough to work out by hand."""

import math

import pytest
import torch
import torch.nn.functional as F

from fscil_demo.model.encoders.prompts import encode_prompts
from fscil_demo.model.lrt.head import Head, blend_texts, class_relations, convolve, propagation
from fscil_demo.model.lrt.method import session_loss
from trainer.papers.lrt_losses import cut_mix, draw_boxes, imagined_loss, joined_prompt, margin_loss

EAST, NORTH, WEST, SIXTY = [1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.5, math.sqrt(3) / 2]


def rows(*vectors):
    return torch.tensor(vectors)


def same(tensor, expected):
    return torch.allclose(tensor, torch.tensor(expected).float(), atol=1e-5)


def head(tau=2.0, graph=False, fusion="scores"):
    return Head(torch.eye(2), torch.tensor(tau), 10.0, graph, fusion)


def test_eq_4_relates_directions_and_not_lengths():
    assert same(class_relations(rows(EAST, [0.0, 5.0], SIXTY))[0], [1, 0, 0.5])


def test_eq_5_normalises_by_both_degrees():
    # A + I has the rows (2, .5, 0), (.5, 2, 0) and (0, 0, 2): west's negative cosines are no edges.
    assert same(propagation(rows(EAST, SIXTY, WEST)), [[0.8, 0.2, 0], [0.2, 0.8, 0], [0, 0, 1]])
    # Here the degrees differ: 2.5, and 2.5 + sqrt(3) / 2.
    assert propagation(rows(EAST, SIXTY, NORTH))[0, 1] == pytest.approx(0.5 / math.sqrt(2.5 * (2.5 + math.sqrt(3) / 2)))


def test_eq_5_mixes_the_nodes_then_applies_w_and_the_leaky_relu():
    transferred = convolve(rows([10.0, 0.0], [0.0, 10.0]), rows(EAST, SIXTY), weights=rows([1.0, 1.0], [0.0, -1.0]))

    assert same(transferred, [[8, 6], [2, 0.2 * -6]])


@pytest.mark.parametrize(
    ("fusion", "expected"),
    [("text", [10, 10 * math.sqrt(3)]), ("visual", [5, -5]), ("scores", [15, 10 * math.sqrt(3) - 5])],
)
def test_eq_3_and_6_add_tau_times_the_text_s_cosine_to_the_picture_s(fusion, expected):
    assert same(head(fusion=fusion).logits(rows(SIXTY), means=rows(EAST, WEST), texts=rows(EAST, NORTH))[0], expected)


def test_proto_add_takes_one_cosine_with_the_sum():
    logits = head(fusion="prototypes").logits(rows(NORTH), means=rows(EAST, WEST), texts=rows(EAST, NORTH))

    assert same(logits[0], [0, 10 / math.sqrt(2)])


def test_a_class_without_photos_takes_after_the_class_whose_words_it_shares():
    centre, transferred = head(graph=True).transfer(rows(EAST, WEST, [0.0, 0.0]), rows(NORTH, EAST, NORTH))

    assert same(centre, [0, 0])
    assert same(transferred[2], EAST)


def test_a_description_counts_two_in_ten_and_nothing_if_there_is_none():
    blended = blend_texts(rows(EAST, EAST), rows(NORTH, [0.0, 0.0]), 0.2)

    assert same(blended, [[0.8 / math.sqrt(0.68), 0.2 / math.sqrt(0.68)], EAST])


def test_eq_7_joins_two_prompts_into_one_sentence(tower):
    prompts = tower.word_vectors(tower.tokens("big old runs fast one red is here")).view(2, 4, -1)

    ours = tower.encode_with([joined_prompt(tower, ["dog", "sports car"], (1, 0), 2)], prompts.flatten(0, 1))

    sentence = tower.tokenizer(["one red sports car is here big old dog runs fast."])
    assert F.cosine_similarity(ours, tower.clip.encode_text(sentence).float()) > 0.9995
    assert len(joined_prompt(tower, ["word " * 60] * 2, (0, 1), 8)) <= tower.max_words
    assert (
        F.cosine_similarity(
            encode_prompts(tower, ["dog"], prompts[:1]), tower.encode([tower.tokens("big old dog runs fast.")])
        )
        > 0.9995
    )


def test_eq_8_pastes_one_box_of_forty_to_sixty_percent():
    ones, zeros = torch.ones(1, 3, 4, 4), torch.zeros(1, 3, 4, 4)
    assert cut_mix(ones, zeros, rows([0.25, 0.0, 0.75]))[0, 0].tolist() == [[0, 1, 1, 1]] * 3 + [[0, 0, 0, 0]]

    boxes = draw_boxes(200, torch.Generator().manual_seed(0))
    shares = cut_mix(torch.ones(200, 1, 224, 224), torch.zeros(200, 1, 224, 224), boxes).mean((1, 2, 3))
    assert 0.39 < shares.min() < 0.42 < 0.58 < shares.max() < 0.61


def test_eq_9_sets_a_mixed_photo_against_every_pair_s_text():
    loss = imagined_loss(rows(EAST), rows(SIXTY, NORTH, WEST), own=torch.tensor([0]), scale=2)

    assert loss.item() == pytest.approx(-math.log(math.e / (math.e + 1 + math.e**-2)))


def test_eq_10_adds_the_margin_to_the_true_angle_and_never_rewards_a_wider_one():
    loss = margin_loss(rows([math.cos(0.3), 0.2]), torch.tensor([0]), margin=0.4, scale=3)
    assert loss.item() == pytest.approx(math.log(1 + math.exp(3 * 0.2 - 3 * math.cos(0.7))), rel=1e-5)

    losses = [margin_loss(rows([c, 0.0]), torch.tensor([0]), 0.4, 1).item() for c in torch.linspace(-1, 1, 99).tolist()]
    assert losses == sorted(losses, reverse=True)


@pytest.mark.parametrize(
    ("fused", "rehearsal", "margins"),
    [(0, 0, [1 - math.sqrt(3)]), (1, 0, [2 - math.sqrt(3)]), (0, 1, [1 - math.sqrt(3), -2, -2])],
)
def test_eq_11_is_cross_entropy_over_all_seen_classes(fused, rehearsal, margins):
    small = Head(torch.eye(2), torch.tensor(2.0), 1.0, False, "scores")
    settings = {"session_fused": fused, "session_rehearsal": rehearsal}

    loss = session_loss(small, rows(SIXTY), torch.tensor([1]), rows(EAST, WEST), rows(EAST, NORTH), settings)

    assert loss.item() == pytest.approx(sum(math.log1p(math.exp(m)) for m in margins) / len(margins), rel=1e-5)
