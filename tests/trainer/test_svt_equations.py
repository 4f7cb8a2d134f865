"""SV-T's loss, the attention block, and the episodes of CEC and LIMIT."""

import math

import numpy as np
import pytest
import torch

from fscil_demo.model.svt.attention import AttentionBlock
from trainer.config import CecSettings, LimitSettings
from trainer.papers.episodes import CecEpisodes, LimitEpisodes
from trainer.papers.pictures import Pictures
from trainer.papers.svt import episode_loss, guided_losses

CPU = torch.device("cpu")


def noise(classes, photos, side=8):
    pixels = np.random.default_rng(0).integers(0, 256, (classes * photos, side, side, 3), np.uint8)
    return Pictures(pixels, torch.arange(len(pixels)).split(photos), min_crop=0.3)


def test_both_losses_go_through_the_one_head():
    head = torch.nn.Linear(2, 2)
    head.load_state_dict({"weight": torch.tensor([[2.0, 0.0], [0.0, 1.0]]), "bias": torch.tensor([0.0, 1.0])})

    visual, semantic = guided_losses(
        torch.tensor([[1.0, 0.0]]), torch.tensor([[0.0, 2.0], [9.0, 9.0]]), head, torch.tensor([0])
    )

    assert (visual.item(), semantic.item()) == pytest.approx((math.log1p(math.exp(-1)), math.log1p(math.exp(3))))


def test_the_block_gives_what_one_matrix_for_each_query_would():
    torch.manual_seed(0)
    block, features, classes = AttentionBlock(6), 2 * torch.randn(4, 6), 2 * torch.randn(5, 6)
    torch.nn.init.normal_(block.bias)
    query, key, value, out, bias = (
        each.detach().numpy() for each in (block.query, block.key, block.value, block.out, block.bias)
    )

    for feature, logits in zip(features, block(features, classes).detach(), strict=True):
        z = np.vstack([classes, feature])
        weights = np.exp(z @ query @ (z @ key).T / math.sqrt(6))
        z = z + weights / weights.sum(1, keepdims=True) @ z @ value @ out + bias
        z = z - z.mean(1, keepdims=True)
        z = z / np.linalg.norm(z, axis=1, keepdims=True)
        assert logits.tolist() == pytest.approx((16 * z[:-1] @ z[-1]).tolist(), abs=1e-3)


def test_a_cec_episode_turns_each_copied_class_by_one_right_angle_or_more():
    pictures = noise(60, 500)
    episodes = CecEpisodes(pictures, CecSettings())

    episode = episodes.draw(torch.Generator().manual_seed(0))

    assert (episodes.steps, len(episode.support), episode.labels.bincount().tolist()) == (50, 30, [15] * 30)
    assert not {*episode.support.photos.tolist()} & {*episode.queries.photos.tolist()}
    support, queries = (
        pictures.render(views, 8, CPU).unflatten(0, (2, 15, -1)) for views in (episode.support, episode.queries)
    )
    for plain, turned in zip(*torch.cat([support, queries], dim=2), strict=True):
        assert sum(torch.allclose(plain.rot90(k, (2, 3)), turned, atol=0.01) for k in (1, 2, 3)) == 1


def test_limit_s_phases_see_only_the_classes_so_far():
    pictures = noise(60, 100)
    episode = LimitEpisodes(pictures, LimitSettings(), 128).draw(torch.Generator().manual_seed(0))
    classes = torch.cat([episode.kept, pictures.labels[episode.support.photos[::5]]])

    assert (len(episode.kept), len(episode.support), episode.visible.tolist()) == (50, 50, [55] * 64 + [60] * 64)
    assert sorted(classes.tolist()) == list(range(60))
    assert torch.equal(classes[episode.labels], pictures.labels[episode.queries.photos])
    assert (episode.labels < episode.visible).all()
    assert not {*episode.support.photos.tolist()} & {*episode.queries.photos.tolist()}

    def undecided(queries, vectors):
        return torch.zeros(len(queries), len(vectors))

    loss = episode_loss(undecided, episode, torch.arange(128), torch.ones(178, 2), torch.ones(60, 2))
    assert loss.item() == pytest.approx(math.log(55) + math.log(60))


@pytest.mark.parametrize(("classes", "photos"), [(2, 2), (3, 5), (20, 20), (200, 30)])
def test_episodes_shrink_so_that_an_epoch_sees_about_the_whole_set(classes, photos):
    pictures = noise(classes, photos)
    for episodes in (CecEpisodes(pictures, CecSettings()), LimitEpisodes(pictures, LimitSettings(), 16)):
        episode = episodes.draw(torch.Generator().manual_seed(0))
        assert 0.7 <= episodes.steps * (len(episode.support) + len(episode.queries)) / (classes * photos) <= 2


def test_a_tiny_photo_is_shifted_by_whole_pixels_and_a_large_one_is_cropped_inside_itself():
    generator, tiny = torch.Generator().manual_seed(0), noise(1, 1, side=32)
    padded = torch.nn.functional.pad(tiny.render(tiny.plain(tiny.rows), 32, CPU)[0], [4] * 4)
    crops = torch.stack([padded[:, y : y + 32, x : x + 32] for y in range(9) for x in range(9)])

    for view in tiny.render(tiny.augmented(tiny.rows.repeat(20), generator), 32, CPU):
        assert (torch.cat([crops, crops.flip(3)]) - view).abs().amax((1, 2, 3)).min() < 0.01
    transforms = noise(1, 1, side=64).augmented(torch.zeros(200, dtype=torch.long), generator).transforms
    assert transforms.abs().sum(2).max() <= 1 + 1e-6
    assert transforms[:, :, :2].det().abs().min() >= 0.3 - 1e-6
