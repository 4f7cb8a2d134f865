import json

import numpy as np
import plotly.graph_objects as go
import pytest

from fscil_demo.ui.map.figure import PrototypeMap
from fscil_demo.ui.map.projection import Projection
from tests.helpers import YELLOW, encoded, photos

CENTRES = np.eye(16, dtype=np.float32)[:3]
GROUPS = np.repeat(np.arange(3), 10)
PROTOTYPES = (CENTRES[GROUPS] + 0.1 * np.random.default_rng(0).normal(size=(30, 16))).astype(np.float32)


def nearest_groups(layout, points):
    return GROUPS[np.linalg.norm(points[:, None] - layout.points[None, :30], axis=2).argmin(1)].tolist()


def test_the_map_is_a_pca_at_once_then_a_umap_and_a_umap_at_once_next_time():
    projection = Projection(PROTOTYPES)
    assert projection.layout.kind == "PCA"

    projection.start()
    assert projection.finished.wait(600)
    again = Projection(PROTOTYPES)
    again.start()

    assert projection.layout.kind == again.layout.kind == "UMAP"
    assert np.array_equal(projection.layout.points, again.layout.points)
    assert nearest_groups(again.layout, again.layout.with_points(CENTRES).points[30:]) == [0, 1, 2]


def test_new_points_land_by_their_like_and_move_nothing():
    layout = Projection(PROTOTYPES).layout

    one, four = layout.with_points(CENTRES[:1]), layout.with_points(CENTRES[[0, 1, 2, 0]])

    assert nearest_groups(layout, four.points[30:]) == [0, 1, 2, 0]
    assert np.array_equal(four.points[:31], one.points)
    assert np.array_equal(one.points[:30], layout.points)
    assert 0.01 < np.linalg.norm(four.points[30] - four.points[33]) < 0.2


def test_a_close_up_keeps_the_arrow_and_the_photos_in_proportion():
    layout, mean = Projection(PROTOTYPES).layout.with_points(CENTRES[:1]), CENTRES[0]
    spread = np.eye(16, dtype=np.float32)[5]

    centre, places = layout.close_up(
        30, mean + 0.2 * (CENTRES[1] - mean) / 2**0.5, mean, mean + [[0.4], [-0.4]] * spread
    )

    arrow = layout.points[30] - centre
    assert np.linalg.norm(places - centre, axis=1) == pytest.approx([2 * np.linalg.norm(arrow)] * 2, rel=1e-4)
    assert arrow @ (layout.points[10:20].mean(0) - layout.points[:10].mean(0)) > 0


def test_the_figure_is_valid_plotly_and_names_stay_text(recognizer):
    prototype_map, name, images = PrototypeMap(recognizer), "<b>R&D</b>", photos(YELLOW)
    recognizer.enroll(name, images)
    query = recognizer.embed(images[0])[0], name

    figure = go.Figure(
        json.loads(prototype_map.draw(recognizer, name, [encoded(i, "JPEG") for i in images], query).plot)
    )

    line, _spokes, mean, base, taught, star = figure.data
    assert [len(trace.x) for trace in (mean, base, taught, star)] == [1, 5, 1, 1]
    assert len({trace.marker.symbol for trace in (mean, base, taught, star)}) == 4
    assert taught.text == taught.hovertext == ("&lt;b&gt;R&amp;D&lt;/b&gt;",)
    assert line.x == pytest.approx((star.x[0], taught.x[0]))
    (arrow,) = figure.layout.annotations
    assert (arrow.ax, arrow.x, len(figure.layout.images)) == pytest.approx((mean.x[0], taught.x[0], 3), abs=1e-3)
