import numpy as np
import pytest
from viewer_user import RIGHT

from napari_patchaam.formats.landmarks.provenance import State

EDGE = 14  # on the outer wall of the right lung, clear of other contours
ASIDE = np.array([0, -18.0])


@pytest.fixture
def points(user, few):
    """Of the proposal that is on show."""
    return user.open(few).case.points


def moved(ws, before):
    return np.flatnonzero(np.abs(ws.case.points - before).max(axis=1) > 1e-9).tolist()


def test_neighbours_follow_a_drag_and_one_undo_takes_it_all_back(user, ws, points):
    centre = user.viewer.scene.camera.center
    user.hold(points[EDGE])
    user.move(points[EDGE] + ASIDE)
    shifts = np.linalg.norm(ws.stage.handles.data - points, axis=1)
    assert shifts[EDGE + 1] > 0.3 * shifts[EDGE] and np.median(shifts) < shifts[EDGE + 1]
    assert not moved(ws, points)
    followed = ws.stage.handles.data.copy()

    user.release(points[EDGE] + ASIDE)
    refitted = ws.case.points
    assert list(ws.case.pins) == [EDGE] and user.viewer.scene.camera.center == centre
    np.testing.assert_allclose(refitted[EDGE], followed[EDGE])
    assert not np.allclose(refitted, followed)

    user.press("Ctrl+Z")
    np.testing.assert_array_equal(ws.stage.handles.data, points)
    user.press("Ctrl+Shift+Z")
    np.testing.assert_array_equal(ws.stage.handles.data, refitted)


def test_escape_cancels_a_drag(user, ws, points):
    user.hold(points[EDGE])
    user.move(points[EDGE] + ASIDE)
    user.press("Escape")
    user.release(points[EDGE] + ASIDE)
    np.testing.assert_array_equal(ws.stage.handles.data, points)
    assert ws.project.undo_label is None


def test_shift_and_arrows_move_one_point_alone_and_it_can_be_unpinned(user, ws, points):
    user.drag(points[EDGE], points[EDGE] + ASIDE, "Shift")
    dragged = ws.case.points[EDGE]
    for key in ("Up", "Shift+Right", "Left"):
        user.press(key)
    assert moved(ws, points) == [EDGE]
    np.testing.assert_allclose((ws.case.points[EDGE] - dragged) * ws.stage.zoom, (-1, 9))

    user.press("U")
    assert not ws.case.pins and np.linalg.norm(ws.case.points[EDGE] - points[EDGE]) < 9
    user.press("Down")
    user.click(ws.case.points[EDGE], button=RIGHT)
    assert not ws.case.pins and ws.project.undo_label == "Unpin"


def test_a_contour_is_grabbed_between_landmarks(user, ws, points):
    user.viewer.scene.camera.zoom = 4
    user.viewer.scene.camera.center = points[EDGE]
    between = points[EDGE : EDGE + 2].mean(axis=0)
    user.drag(between, between + ASIDE)
    assert list(ws.case.pins) == [EDGE, EDGE + 1]
    np.testing.assert_allclose(ws.case.points[EDGE : EDGE + 2].mean(axis=0), between + ASIDE, atol=user.pixel)


def test_the_whole_shape_is_moved_scaled_and_turned(user, ws, points):
    ws.project.pin(ws.case.id, range(len(points)))
    user.drag((30, 30), (50, 20), "Ctrl")
    np.testing.assert_allclose(ws.case.points, np.add(points, (20, -10)), atol=user.pixel)

    before = ws.case.points
    centre = before.mean(axis=0)
    user.drag(np.add(centre, (0, 200)), np.add(centre, (100, 0)), "Ctrl+Shift")
    quarter_turn = (before - centre)[:, ::-1] * (1, -1)
    np.testing.assert_allclose(ws.case.points, centre + quarter_turn / 2, atol=2 * user.pixel)


def test_nothing_moves_pins_or_a_frozen_contour(user, ws, points):
    heart = list(ws.topology.chains[2].indices)
    user.drag(points[EDGE], points[EDGE] + ASIDE)
    user.click(ws.case.points[heart[13]])
    assert ws.selected in heart
    user.press("L")
    held, case = ws.case.points[[EDGE, *heart]], ws.case.id

    user.press("Left")
    user.press("Delete")
    user.drag(ws.case.points[EDGE - 3], ws.case.points[EDGE - 3] + ASIDE)
    user.press("F")
    ws.build()
    user.settle()
    user.press("Shift+F")
    np.testing.assert_array_equal(ws.project.case(case).points[[EDGE, *heart]], held)
    user.click(ws.case.points[heart[13]])
    user.press("L")
    assert not ws.case.frozen.any()


def test_states_differ_in_shape_and_keys_show_doubt(user, ws, points):
    user.drag(points[EDGE], points[EDGE] + 3 * ASIDE)  # far off the edge, so that its neighbours are in doubt
    case, symbols = ws.case, np.array([str(symbol) for symbol in ws.stage.handles.symbol])
    kinds = (case.states == State.PINNED, case.point_doubts > 1, (case.point_doubts <= 1) & ~case.held)
    assert [set(symbols[kind]) for kind in kinds] == [{"square"}, {"triangle_up"}, {"disc"}]

    user.viewer.scene.camera.zoom = 30
    for index in np.argsort(-case.point_doubts)[:2]:
        user.press("D")
        assert ws.selected == index and ws.stage.in_view(case.points[[index]])

    lines = len(ws.stage.lines.data)
    user.press("E")
    rim = ws.stage.lines.data[len(ws.topology.edges) :][:16, 0] - case.points[0]
    assert len(ws.stage.lines.data) > lines
    np.testing.assert_allclose(np.einsum("ai,ij,aj->a", rim, np.linalg.inv(case.covariances[0]), rim), 5.99, rtol=0.01)
    user.press("H")
    assert not ws.stage.handles.visible and not ws.stage.lines.visible
    user.press("H")
    assert ws.stage.handles.visible


def test_handles_keep_their_size_on_screen(user, ws, points):
    for zoom in (0.2, 3, 40):
        user.viewer.scene.camera.zoom = zoom
        user.settle()
        on_screen = ws.stage.handles.size * zoom
        assert on_screen.min() > 4.9 and on_screen.max() < 16


def test_keys_and_mouse_work_whichever_of_our_layers_is_active(user, ws, points):
    for count, layer in enumerate([*ws.stage.layers, None], 1):
        user.viewer.layers.selection.active = layer
        user.drag(ws.case.points[EDGE], ws.case.points[EDGE] + (0, -8), "Shift")
        user.press("Left")
        expected = points[EDGE] + count * np.array([0, -8 - 1 / ws.stage.zoom[1]])
        np.testing.assert_allclose(ws.case.points[EDGE], expected, atol=count * user.pixel)


def test_non_square_pixels_are_shown_square_and_clicked_true(user, ws, points):
    ws.project.configure(spacing=(1.0, 0.5))
    user.settle()
    user.press("0")
    assert ws.image.spacing == (1.0, 0.5) and all(tuple(layer.scale) == (2, 1) for layer in ws.stage.layers)
    start = ws.case.points[EDGE]
    user.drag(start, np.add(start, (20, -20)))
    np.testing.assert_allclose(ws.case.pins[EDGE], np.add(start, (20, -20)), atol=user.pixel)


def test_crowded_handles_are_thinned_but_a_pin_still_shows(user, ws, few):
    user.open(few)
    user.drag(ws.case.points[15], ws.case.points[15] + (0, -12), "Shift")
    pin, at = ws.case.points[15], user.on_screen(ws.case.points[15])
    assert user.canvas.grabFramebuffer().pixelColor(at).lightness() > 240
    user.viewer.scene.camera.zoom /= 8
    user.settle()
    shown = ws.stage.handles.data
    assert len(shown) < len(ws.case.points) / 2 and (shown == pin).all(axis=1).any()
    user.press("0")
    np.testing.assert_array_equal(ws.stage.handles.data, ws.case.points)
