import pytest
import torch
import torch.nn.functional as F

from fscil_demo import Recognizer
from fscil_demo.model.lrt_fast.graph import TextGraph
from fscil_demo.model.lrt_fast.metric import Metric
from fscil_demo.model.lrt_fast.photo_classes import transfer
from fscil_demo.model.method import TaughtClass
from fscil_demo.recognition.teaching import SupportSet
from tests.helpers import CYAN, PINK, YELLOW, photo, photos, with_settings, without


def test_whitening_discounts_the_direction_in_which_photos_vary():
    # Shrunk, the variances are 0.7 * 19 + 3 = 16.3 and 0.7 * 1 + 3 = 3.7.
    direction = Metric(torch.diag(torch.tensor([19.0, 1.0]))).directions(torch.tensor([[1.0, 1.0]]))[0]

    assert (direction[0] / direction[1]).item() == pytest.approx((3.7 / 16.3) ** 0.5)
    assert direction.norm().item() == pytest.approx(1)


def test_the_metric_learns_how_taught_photos_vary_but_not_from_a_single_photo():
    metric, diagonal = Metric(torch.eye(2)), torch.tensor([[1.0, 1.0]])

    across, up = metric.adapted([torch.tensor([[-9.0, 0.0], [9.0, 0.0]])], torch.zeros(1, 2)).directions(diagonal)[0]

    assert across < 0.7 * up
    assert metric.adapted([diagonal], diagonal) is metric


def test_a_class_borrows_from_the_base_class_with_the_same_words():
    # The texts are opposites, and the last feature is something that only pictures show.
    texts, offsets = torch.tensor([[1.0, 0.0], [-1.0, 0.0]]), torch.tensor([[2.0, 0.0, 5.0], [-2.0, 0.0, -5.0]])
    graph = TextGraph(texts, offsets)

    related, unrelated = graph.prior(torch.tensor([[1.0, 0.0], [0.0, 1.0]])).tolist()

    assert graph.borrowing(texts[:1])[0].tolist() == pytest.approx([1 / 2.1, -1 / 2.1], abs=1e-5)
    assert related == pytest.approx([2, 0, 10 / 2.1], abs=1e-4)
    assert unrelated == pytest.approx([0, 2, 0], abs=1e-5)


def test_the_prior_counts_for_less_as_photos_are_added():
    means, priors, shots = torch.zeros(3, 1), torch.full((3, 1), 12.0), torch.tensor([1.0, 4.0, 1.0])

    assert transfer(means, shots, priors, torch.tensor([2.0, 2.0, 0.0]))[:, 0].tolist() == pytest.approx([8, 4, 0])


@pytest.fixture
def trusting(method):
    """With random weights no name fits, so trust is forced."""
    return with_settings(method, trust_bias=50.0)


def log_scores(method):
    recognizer = Recognizer(method)
    recognizer.enroll_many({"yellow": photos(YELLOW, 1), "cyan": photos(CYAN, 1)})
    return recognizer.score(recognizer.embed(photos(YELLOW, 2, start=9))).probabilities.clamp_min(1e-30).log()


@pytest.mark.parametrize("part", ["prompts", "graph", "fusion"])
def test_each_part_of_the_method_reaches_the_scores(trusting, part):
    assert (log_scores(trusting) - log_scores(without(trusting, part))).abs().max() > 0.05


def test_transfer_moves_a_prototype_off_its_photos_only_as_far_as_the_name_is_trusted(method, trusting):
    def distance(method):
        recognizer = Recognizer(method)
        recognizer.enroll("yellow", photos(YELLOW))
        return (recognizer.classifier.prototypes[-1] - recognizer.taught[0].features.mean(0)).norm()

    assert distance(trusting) > 0.01
    assert distance(with_settings(method, trust_bias=-50.0)) < 1e-5


def test_a_name_is_trusted_when_its_text_fits_the_photos(method):
    features = method.embed(photos(YELLOW))
    fitting = F.normalize(method.base_classes.clip_part(features).mean(0), dim=0)

    def trust(text):
        learned = {"name": text, "description": 0 * text, "shift": 0 * text}
        return method.classifier([TaughtClass("x", "", features, (1, 1, 1), learned)]).photo_classes.trust.item()

    assert trust(fitting) > 0.9
    assert trust(method.base_classes.reference_texts.mean(0)) < 0.1


def test_teaching_never_changes_the_odds_between_base_classes(recognizer):
    features = recognizer.embed([photo((128, 90, 160))])
    before = recognizer.score(features).probabilities

    recognizer.enroll_many({"yellow": photos(YELLOW), "a word": [], "pink": photos(PINK)})

    after = F.normalize(recognizer.score(features).probabilities[:, :5].double(), p=1, eps=1e-300)
    assert after[0].tolist() == pytest.approx(before[0].tolist(), abs=1e-4)


def test_classes_keep_their_columns_when_some_have_no_photos(recognizer):
    recognizer.enroll_many({"word": [], "yellow": photos(YELLOW), "other word": [], "cyan": photos(CYAN)})

    assert recognizer.classes[5:] == ["word", "yellow", "other word", "cyan"]
    nearest = torch.cdist(
        recognizer.embed([photo(YELLOW, 9), photo(CYAN, 9)]), recognizer.classifier.prototypes
    ).argmin(1)
    assert nearest.tolist() == [6, 8]


def test_repeats_of_one_photo_do_not_make_a_class_look_tight(method):
    def tightness(features):
        taught = method.learn([TaughtClass("x", "", features, (1,) * len(features))])
        return method.classifier(taught).photo_classes.tightness.item()

    one = method.embed(photos(YELLOW, 1))

    assert tightness(one.repeat(4, 1)) == pytest.approx(tightness(one))


def test_a_large_class_does_not_swallow_a_small_neighbour(method):
    # Two clouds that overlap, with the spread of the base classes' own photos.
    generator = torch.Generator().manual_seed(0)
    spread = torch.linalg.cholesky(method.base.tensors["covariance"] + 1e-5 * torch.eye(40))

    def noise(rows):
        return torch.randn(rows, 40, generator=generator) @ spread.T

    shares = []
    for _ in range(10):
        small, large = method.base_classes.centre + noise(1) + 0.6 * noise(2)
        recognizer = Recognizer(method)
        recognizer.learn([SupportSet("class 1", small + noise(3)), SupportSet("class 2", large + noise(100))])
        scores = method.classifier(recognizer.taught).score(small + noise(100)).probabilities
        shares.append((scores[:, -2] > scores[:, -1]).float().mean())

    assert torch.stack(shares).mean() > 0.75


def test_a_photo_s_scores_do_not_depend_on_the_photos_beside_it(recognizer):
    features = recognizer.embed([photo(YELLOW, 9), photo(CYAN), photo(PINK)])
    recognizer.learn([SupportSet("yellow", recognizer.embed(photos(YELLOW))), SupportSet("word", features[:0])])

    alone, together = recognizer.score(features[:1]), recognizer.score(features)

    assert torch.allclose(alone.probabilities[0], together.probabilities[0], atol=1e-4)
    assert torch.allclose(alone.known[0], together.known[0], atol=1e-4)
