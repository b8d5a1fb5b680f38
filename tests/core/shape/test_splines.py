import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_patchaam.core.shape.splines import share_out, space_evenly, spans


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
