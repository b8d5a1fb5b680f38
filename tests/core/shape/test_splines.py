import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_patchaam import Contour, Template, measure
from napari_patchaam.core.shape.splines import outline, segments, share_out, space_evenly, spans
from napari_patchaam.core.shape.topology import Chain, Topology
from napari_patchaam.formats.landmarks.label_masks import label_image
from napari_patchaam.formats.landmarks.records import Record


def test_a_few_clicks_on_a_circle_give_even_landmarks_on_it():
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    curves = spans(100 * np.column_stack([np.sin(angles), np.cos(angles)]), [3, 6], closed=True)
    steps = share_out(curves, 40)
    points = space_evenly(curves, steps, closed=True)
    assert steps == [10, 30]
    expected = np.pi / 2 + np.linspace(0, 2 * np.pi, 40, endpoint=False)
    # Straight lines between the clicks would miss by 3.4.
    np.testing.assert_allclose(points, 100 * np.column_stack([np.sin(expected), np.cos(expected)]), atol=1.5)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.booleans()), min_size=2), st.integers(1, 30))
def test_key_points_stay_exactly_even_among_repeated_clicks(clicks, gaps):
    vertices = np.array(clicks, float)[:, :2]
    anchors = sorted({0, len(clicks) - 1} | {index for index, click in enumerate(clicks) if click[2]})
    curves = spans(vertices, anchors, closed=False)
    steps = share_out(curves, gaps)
    points = space_evenly(curves, steps, closed=False)
    assert len(points) == max(gaps + 1, len(anchors)) and np.isfinite(points).all()
    np.testing.assert_allclose(points[np.cumsum([0, *steps])], vertices[anchors], atol=1e-9)


def on_circle(degrees):
    return 120 + 100 * np.column_stack([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])


@pytest.mark.parametrize(("smooth", "area"), [(True, np.pi * 100**2), (False, 2 * np.sqrt(2) * 100**2)])
def test_screen_mask_and_area_show_the_same_circle_or_octagon(smooth, area):
    names, points = tuple("abcdefgh"), on_circle(np.arange(0, 360, 45))
    template = Template(
        landmarks=names,
        contours=[Contour(name="ring", landmarks=names, closed=True, smooth=smooth)],
        measurements=[{"name": "size", "kind": "area", "contours": ["ring"]}],
    )
    starts, ends = np.moveaxis(segments(template.topology, points)[0], 1, 0)
    on_screen = abs((starts[:, 0] * ends[:, 1] - starts[:, 1] * ends[:, 0]).sum()) / 2
    in_mask = label_image(Record.of(points, template, size=(240, 240))).sum()
    (measured,) = measure(template, points)
    np.testing.assert_allclose([on_screen, in_mask, measured.value], area, rtol=0.01)


def test_a_smooth_contour_keeps_its_corners():
    half_disc = on_circle(np.arange(0, 181, 30))
    curve = outline(Chain(tuple(range(7)), closed=True, corners=(0, 6)), half_disc) - 120
    on_arc, on_diameter = abs(np.linalg.norm(curve, axis=1) - 100) < 0.3, abs(curve[:, 0]) < 1e-9
    assert len(curve) > 40 and (on_arc | on_diameter).all()


def test_an_unplaced_landmark_leaves_a_gap_and_the_rest_smooth():
    points, chain = on_circle(np.arange(0, 360, 30)), Chain(tuple(range(12)), closed=True, corners=())
    points[4] = np.nan
    pieces, edges = segments(Topology(12, (chain,)), points)
    assert set(edges) == set(range(12)) - {3, 4}
    np.testing.assert_allclose(np.linalg.norm(pieces - 120, axis=2), 100, atol=0.3)
    vertices = outline(chain, points)
    np.testing.assert_allclose(
        np.unique(pieces.reshape(-1, 2).round(6), axis=0),
        np.unique(vertices[np.isfinite(vertices[:, 0])].round(6), axis=0),
    )
