"""Finding's geometry, banks and tracking, on made-up patches whose answers can be worked out by hand."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks import scenes
from fscil_demo import Detection, FscilError
from fscil_demo.inputs.boxes import WHOLE, Box, clean_boxes
from fscil_demo.inputs.bursts import differing
from fscil_demo.recognition.finding import appearance, grids
from fscil_demo.recognition.finding.cut_outs import CutOut
from fscil_demo.recognition.finding.finder import Find, found
from fscil_demo.recognition.finding.tracking import Tracker
from trainer.finding.fit import Choice, fit
from trainer.finding.scenes import Scene

LEFT, RIGHT = Box(0.1, 0.2, 0.3, 0.6), Box(0.6, 0.2, 0.9, 0.6)
spans = st.tuples(st.floats(0, 0.8), st.floats(0.05, 0.2))
boxes = st.builds(lambda x, y: Box(x[0], y[0], sum(x), sum(y)), spans, spans)


def test_two_squares_that_share_a_quarter_of_each_have_a_seventh_of_their_union():
    assert Box(0, 0, 0.4, 0.4).iou(Box(0.2, 0.2, 0.6, 0.6)) == pytest.approx(1 / 7)
    assert LEFT.iou(RIGHT) == 0


@settings(max_examples=30, derandomize=True, database=None)
@given(boxes, boxes)
def test_a_box_on_a_cut_out_comes_back_to_its_place(box, frame):
    assert box.seen_from(frame).within(frame) == pytest.approx(box)
    assert grids.inside(box, (7, 11)).any()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([(10, 20, 200, 300)], "outside the photo.*not as pixels"),
        ([(-0.2, 0, 0.5, 0.5)], "outside the photo"),
        ([(0, 0, float("nan"), 1)], "outside the photo"),
        ([(0.5, 0.1, 0.5, 0.9)], "is empty"),
        ([(0.9, 0.1, 0.2, 0.9)], "is empty"),
        ([(0, 0, 1)], "four numbers"),
        ([0.5], "four numbers"),
        ([None, None], "boxes number 2 and the photos 1"),
        ([], "boxes number 0 and the photos 1"),
        ("0,0,1,1", "as a list"),
    ],
)
def test_a_bad_box_is_refused_with_its_cause(given, message):
    with pytest.raises(FscilError, match=message):
        clean_boxes(given, 1)


def test_two_things_that_touch_come_apart_and_one_thing_does_not():
    patches, mask = torch.zeros(6, 10, 2), torch.zeros(6, 10, dtype=torch.bool)
    patches[:, :4, 0], patches[:, 4:, 1], mask[1:5, 1:9] = 1, 1, True

    cut = {grids.box_of(piece) for piece in grids.pieces(mask, patches, 0.1, least=4, depth=2)}

    assert cut == {Box(0.1, 1 / 6, 0.4, 5 / 6), Box(0.4, 1 / 6, 0.9, 5 / 6)}
    assert list(grids.pieces(mask, patches[:, :1].expand(6, 10, 2), 0.1, least=4, depth=2)) == []


def test_the_first_representatives_are_one_of_each_group_the_largest_first():
    vectors = torch.eye(3)[[0, 1, 1, 1, 2, 2]]

    assert vectors[grids.representatives(vectors, 3)].argmax(1).tolist() == [1, 2, 0]


def random_view(seed):
    patches = F.normalize(torch.randn(16, 16, 384, generator=torch.Generator().manual_seed(seed)), dim=-1)
    return appearance.view_of(CutOut(LEFT, Image.new("RGB", (9, 9)), patches[0, 0], patches[:12, :12]), LEFT, patches)


def test_a_class_of_any_size_keeps_under_170_kb_and_its_newest_view():
    views = {}
    for photo in range(30):
        views = appearance.joined([(0, views), (photo, random_view(photo))])

        assert sum(tensor.nbytes for tensor in views.values()) < 170_000
        assert views["photo"][-1] == photo
        assert appearance.are_sound(views, photo + 1)


def test_dropping_a_photo_leaves_none_of_its_patches():
    views = appearance.joined([(photo, random_view(photo)) for photo in range(3)])

    left = appearance.of_photos(views, [0, 2])

    assert left["photo"].tolist() == [0, 1]
    assert torch.equal(left["near"], views["near"][[0, 2]])
    assert not appearance.are_sound(views, 2)


def test_of_looks_at_one_thing_the_surest_stays_and_doubtful_ones_go():
    looks = [Find(LEFT.widened(0.3), {"a": 0.6}), Find(LEFT, {"b": 0.9}), Find(RIGHT, {"a": 0.3, "b": 0.1})]

    assert [(one.label, one.box) for one in found(looks)] == [("b", LEFT)]


class Script:
    """Stands for a finder. Each frame is a box and its chances, or None for an empty frame."""

    def search(self, frame, patches):
        self.frame, mask = frame, grids.inside(frame[0], (40, 40)) if frame else torch.zeros(40, 40)
        self.patches = F.one_hot(mask.long(), 2).float()
        return self

    def proposals(self, most, least_chance):
        return [(self.frame[0], 2.0)] if self.frame else []

    def look(self, frame, search, proposals):
        return [Find(box, frame[1]) for box, _ in proposals]


def labels(frames):
    tracker = Tracker(Script())
    return ["".join(one.label for one in tracker.follow(frame)) for frame in frames]


def test_a_label_outlasts_a_missed_frame_and_a_wavering_score_but_not_the_thing():
    ahead, behind = (LEFT, {"a": 0.5, "b": 0.3}), (LEFT, {"a": 0.35, "b": 0.45})

    assert labels([ahead, behind, ahead, None, behind, (LEFT, {"a": 0.3}), None, None]) == [*"aaaaaaa", ""]


def test_a_thing_that_is_swapped_for_another_gets_the_new_name():
    assert labels([(LEFT, {"a": 0.95, "b": 0.01})] + [(LEFT, {"a": 0.01, "b": 0.95})] * 7)[-1] == "b"


def test_a_box_follows_a_moving_thing():
    tracker = Tracker(Script())
    for step in range(12):
        true = Box(0.05 * step, 0.2, 0.05 * step + 0.3, 0.6)
        (shown,) = tracker.follow((true, {"a": 0.9}))

        assert shown.box.iou(true) > 0.6


def test_a_burst_keeps_one_shot_of_each_pose_whatever_the_exposure():
    def frame(place, light):
        image = Image.new("RGB", (320, 240), (light,) * 3)
        image.paste((light + 100, light, light), (place, 80, place + 60, 160))
        return image

    frames = [frame(20, 90), frame(20, 110), frame(130, 90), frame(130, 91), frame(240, 90)]

    assert differing(frames, 6) in ([0, 2, 4], [1, 2, 4])
    assert len(differing(frames, 2)) == 2
    assert differing(frames[:2], 6) == [1]


def test_the_benchmark_s_scores_of_a_case_worked_by_hand():
    truth = [Scene(None, None, [("a", LEFT), ("b", RIGHT)])]
    said = [[Detection("a", 0.9, LEFT), Detection("a", 0.9, LEFT), Detection("b", 0.9, WHOLE)]]

    assert scenes.names_f1(said, truth) == 100
    assert scenes.boxes_f1(said, truth) == 40  # one right, of three said and two there
    assert scenes.calibration_error(said, truth) == pytest.approx(100 * (0.9 - 1 / 3))


def test_a_fitted_judge_gives_the_probabilities_of_its_examples():
    choices = [Choice(torch.tensor([[clue]]), torch.tensor([right])) for clue, right in [(0.0, 0.2), (1.0, 0.9)] * 5]

    assert fit(choices, may_refuse=True)(torch.tensor([[0.0], [1.0]])).sigmoid().tolist() == pytest.approx(
        [0.2, 0.9], abs=0.03
    )
