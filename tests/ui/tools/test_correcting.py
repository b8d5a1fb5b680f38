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


def moved(state, before):
    return np.flatnonzero(np.abs(state.case.points - before).max(axis=1) > 1e-9).tolist()


def test_neighbours_follow_a_drag_and_one_undo_takes_it_all_back(user, workspace, state, points):
    centre = user.viewer.scene.camera.center
    user.hold(points[EDGE])
    user.move(points[EDGE] + ASIDE)
    shifts = np.linalg.norm(workspace.canvas.handles.data - points, axis=1)
    assert shifts[EDGE + 1] > 0.3 * shifts[EDGE] and np.median(shifts) < shifts[EDGE + 1]
    assert not moved(state, points)
    followed = workspace.canvas.handles.data.copy()

    user.release(points[EDGE] + ASIDE)
    refitted = state.case.points
    assert list(state.case.pins) == [EDGE] and user.viewer.scene.camera.center == centre
    np.testing.assert_allclose(refitted[EDGE], followed[EDGE])
    assert not np.allclose(refitted, followed)

    user.press("Ctrl+Z")
    np.testing.assert_array_equal(workspace.canvas.handles.data, points)
    user.press("Ctrl+Shift+Z")
    np.testing.assert_array_equal(workspace.canvas.handles.data, refitted)


def test_escape_cancels_a_drag(user, workspace, state, points):
    user.hold(points[EDGE])
    user.move(points[EDGE] + ASIDE)
    user.press("Escape")
    user.release(points[EDGE] + ASIDE)
    np.testing.assert_array_equal(workspace.canvas.handles.data, points)
    assert state.project.undo_label is None


def test_shift_and_arrows_move_one_point_alone_and_it_can_be_unpinned(user, workspace, state, points):
    user.drag(points[EDGE], points[EDGE] + ASIDE, "Shift")
    dragged = state.case.points[EDGE]
    for key in ("Up", "Shift+Right", "Left"):
        user.press(key)
    assert moved(state, points) == [EDGE]
    np.testing.assert_allclose((state.case.points[EDGE] - dragged) * workspace.canvas.zoom, (-1, 9))

    user.press("U")
    assert not state.case.pins and np.linalg.norm(state.case.points[EDGE] - points[EDGE]) < 9
    user.press("Down")
    user.click(state.case.points[EDGE], button=RIGHT)
    assert not state.case.pins and state.project.undo_label == "Unpin"


def test_a_contour_is_grabbed_between_landmarks(user, state, points):
    user.viewer.scene.camera.zoom = 4
    user.viewer.scene.camera.center = points[EDGE]
    between = points[EDGE : EDGE + 2].mean(axis=0)
    user.drag(between, between + ASIDE)
    assert list(state.case.pins) == [EDGE, EDGE + 1]
    np.testing.assert_allclose(state.case.points[EDGE : EDGE + 2].mean(axis=0), between + ASIDE, atol=user.pixel)


def test_the_whole_shape_is_moved_scaled_and_turned(user, state, points):
    state.project.pin(state.case.id, range(len(points)))
    user.drag((30, 30), (50, 20), "Ctrl")
    np.testing.assert_allclose(state.case.points, np.add(points, (20, -10)), atol=user.pixel)

    before = state.case.points
    centre = before.mean(axis=0)
    user.drag(np.add(centre, (0, 200)), np.add(centre, (100, 0)), "Ctrl+Shift")
    quarter_turn = (before - centre)[:, ::-1] * (1, -1)
    np.testing.assert_allclose(state.case.points, centre + quarter_turn / 2, atol=2 * user.pixel)


def test_nothing_moves_pins_or_a_frozen_contour(user, workspace, state, points):
    heart = list(state.topology.chains[2].indices)
    user.drag(points[EDGE], points[EDGE] + ASIDE)
    user.click(state.case.points[heart[13]])
    assert state.selected in heart
    user.press("L")
    held, case = state.case.points[[EDGE, *heart]], state.case.id

    user.press("Left")
    user.press("Delete")
    user.drag(state.case.points[EDGE - 3], state.case.points[EDGE - 3] + ASIDE)
    user.press("F")
    workspace.training.build()
    user.settle()
    user.press("Shift+F")
    np.testing.assert_array_equal(state.project.case(case).points[[EDGE, *heart]], held)
    user.click(state.case.points[heart[13]])
    user.press("L")
    assert not state.case.frozen.any()


def test_states_differ_in_shape_and_keys_show_doubt(user, workspace, state, points):
    user.drag(points[EDGE], points[EDGE] + 3 * ASIDE)  # far off the edge, so that its neighbours are in doubt
    case, symbols = state.case, np.array([str(symbol) for symbol in workspace.canvas.handles.symbol])
    kinds = (case.states == State.PINNED, case.point_doubts > 1, (case.point_doubts <= 1) & ~case.held)
    assert [set(symbols[kind]) for kind in kinds] == [{"square"}, {"triangle_up"}, {"disc"}]

    user.viewer.scene.camera.zoom = 30
    for index in np.argsort(-case.point_doubts)[:2]:
        user.press("D")
        assert state.selected == index and workspace.canvas.in_view(case.points[[index]])

    lines = len(workspace.canvas.lines.data)
    user.press("E")
    rim = workspace.canvas.lines.data[len(state.topology.edges) :][:16, 0] - case.points[0]
    assert len(workspace.canvas.lines.data) > lines
    np.testing.assert_allclose(np.einsum("ai,ij,aj->a", rim, np.linalg.inv(case.covariances[0]), rim), 5.99, rtol=0.01)
    user.press("H")
    assert not workspace.canvas.handles.visible and not workspace.canvas.lines.visible
    user.press("H")
    assert workspace.canvas.handles.visible


def test_handles_keep_their_size_on_screen(user, workspace, points):
    for zoom in (0.2, 3, 40):
        user.viewer.scene.camera.zoom = zoom
        user.settle()
        on_screen = workspace.canvas.handles.size * zoom
        assert on_screen.min() > 4.9 and on_screen.max() < 16


def test_keys_and_mouse_work_whichever_of_our_layers_is_active(user, workspace, state, points):
    for count, layer in enumerate([*workspace.canvas.layers, None], 1):
        user.viewer.layers.selection.active = layer
        user.drag(state.case.points[EDGE], state.case.points[EDGE] + (0, -8), "Shift")
        user.press("Left")
        expected = points[EDGE] + count * np.array([0, -8 - 1 / workspace.canvas.zoom[1]])
        np.testing.assert_allclose(state.case.points[EDGE], expected, atol=count * user.pixel)


def test_non_square_pixels_are_shown_square_and_clicked_true(user, workspace, state, points):
    state.project.configure(spacing=(1.0, 0.5))
    user.settle()
    user.press("0")
    assert state.image.spacing == (1.0, 0.5)
    for layer in workspace.canvas.layers:
        assert tuple(layer.scale) == (1.0, 0.5) and [str(unit) for unit in layer.units] == ["millimeter"] * 2
    on_screen = workspace.canvas.handles.size * 0.5 * user.viewer.scene.camera.zoom
    assert 5 <= round(on_screen.min()) <= 9
    start = state.case.points[EDGE]
    user.drag(start, np.add(start, (20, -20)))
    np.testing.assert_allclose(state.case.pins[EDGE], np.add(start, (20, -20)), atol=user.pixel)


def test_crowded_handles_are_thinned_but_a_pin_still_shows(user, workspace, state, few):
    user.open(few)
    user.drag(state.case.points[15], state.case.points[15] + (0, -12), "Shift")
    pin, at = state.case.points[15], user.on_screen(state.case.points[15])
    assert user.canvas.grabFramebuffer().pixelColor(at).lightness() > 240
    user.viewer.scene.camera.zoom /= 8
    user.settle()
    shown = workspace.canvas.handles.data
    assert len(shown) < len(state.case.points) / 2 and (shown == pin).all(axis=1).any()
    user.press("0")
    np.testing.assert_array_equal(workspace.canvas.handles.data, state.case.points)
