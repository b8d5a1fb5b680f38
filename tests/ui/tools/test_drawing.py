"""Starting from nothing: drawing and editing the template."""

import imageio.v3 as iio
import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog

from napari_patchaam import Template
from napari_patchaam.formats.landmarks.provenance import State, Status

CORNERS = np.array([(120, 120), (120, 320), (220, 320), (220, 120)], float)


@pytest.fixture
def dock(user, unmarked):
    user.open(unmarked)
    return user.docks["Landmarks"]


def draw_box(user, dock, name="box", count=12):
    user.push(dock.add_contour)
    user.type(name)
    dock.drawing.count.setValue(count)
    for corner in CORNERS:
        user.click(corner, "Shift")
    user.press("Enter")


def pick(user, dock, landmark, contour=False):
    user.reveal(dock)
    tree, item = dock.landmarks.tree, dock.landmarks.item(landmark)
    item = item.parent() if contour else item
    tree.scrollToItem(item)
    user.pick(tree, tree.visualItemRect(item))


def test_landmarks_are_spaced_evenly_between_key_points(user, workspace, state, dock):
    assert not dock.visibleRegion().isEmpty()
    draw_box(user, dock)
    (contour,) = state.project.template.contours
    assert (contour.name, contour.closed, contour.keys) == ("box", True, ("box_01", "box_05", "box_07", "box_11"))
    np.testing.assert_allclose(state.case.points[[0, 4, 6, 10]], CORNERS, atol=user.pixel)
    gaps = np.linalg.norm(state.case.points - np.roll(state.case.points, 1, axis=0), axis=1)
    np.testing.assert_allclose(gaps, 50, atol=user.pixel)
    assert (state.case.states == State.PINNED).all()

    user.press("Ctrl+Z")
    assert not state.project.template.landmarks and not len(workspace.canvas.handles.data)
    user.press("Ctrl+Shift+Z")
    assert len(workspace.canvas.handles.data) == 12


def test_an_open_contour_is_traced_and_shares_a_point(user, state, dock):
    draw_box(user, dock)
    user.push(dock.add_contour)
    user.push(dock.drawing.closed)
    angles = np.linspace(0, np.pi / 2, 12)
    arc = CORNERS[2] + 100 * np.column_stack([np.sin(angles), np.cos(angles) - 1])
    centre = user.viewer.scene.camera.center
    user.hold(arc[0] + 2, "Ctrl+Shift")
    for point in arc[1:]:
        user.move(point)
    user.release(arc[-1])
    user.click((480, 480))
    user.press("Backspace")
    user.press("Enter")

    contour = state.project.template.contours[1]
    assert (contour.closed, contour.landmarks[0], len(contour.landmarks)) == (False, "box_07", 24)
    assert len(state.project.template.landmarks) == 12 + 23
    points = state.case.points[list(state.topology.chains[1].indices)]
    np.testing.assert_allclose(np.linalg.norm(points - (CORNERS[2] - (0, 100)), axis=1), 100, atol=2 * user.pixel)
    assert user.viewer.scene.camera.center == centre


def test_a_drawing_ends_at_its_start_and_only_escape_discards_it(user, state, dock):
    user.push(dock.add_contour)
    for corner in (*CORNERS, CORNERS[0]):
        user.click(corner)
    assert len(state.project.template.contours) == 1
    for leave, contours in (("Escape", 1), ("N", 2)):
        user.push(dock.add_contour)
        for corner in CORNERS + 150:
            user.click(corner)
        user.press(leave)
        assert len(state.project.template.contours) == contours
    assert state.project.case("synthetic_01.png").placed.all() and not state.case.placed.any()


def test_holding_space_pans_while_drawing(user, workspace, dock):
    user.push(dock.add_contour)
    user.click(CORNERS[0])
    centre = user.viewer.scene.camera.center
    QTest.keyPress(user.canvas, Qt.Key.Key_Space)
    user.drag(CORNERS[1], CORNERS[2])
    QTest.keyRelease(user.canvas, Qt.Key.Key_Space)
    user.click(CORNERS[3])
    assert user.viewer.scene.camera.center != centre and len(workspace.tools.current.vertices) == 2


def test_the_ready_made_chest_template_comes_with_an_example(user, dock):
    user.choose(dock.menu, "Use: Chest")
    assert dock.guide.name.text() == "right_lung_01 (1/166)" and dock.guide.crop.isVisible()


def test_lone_points_are_named_as_they_are_clicked(user, workspace, state, dock):
    user.push(dock.add_points)
    for name, point in zip(("sella", "nasion", "", "sella"), CORNERS, strict=True):
        user.type(name)
        user.click(point)
    assert state.project.template.landmarks == ("sella", "nasion", "point_01")
    assert "already" in workspace.messages.warning
    np.testing.assert_allclose(state.case.points, CORNERS[:3], atol=user.pixel)
    user.press("Escape")
    user.press("Enter")
    assert (state.case.id, state.case.status) == ("synthetic_02.png", Status.PREDICTED)


def test_editing_the_template_keeps_annotated_cases(user, state, dock):
    draw_box(user, dock)
    drawn = state.case.points
    user.press("Enter")

    pick(user, dock, 2)
    user.answer("<b>tip")
    user.choose(dock.landmarks.menu, "Rename")
    pick(user, dock, 5)
    user.choose(dock.landmarks.menu, "Remove")
    pick(user, dock, 0)
    user.choose(dock.landmarks.menu, "Insert")
    user.click((100, 140))

    assert state.project.template.contours[0].landmarks[:4] == ("box_01", "box_03", "box_02", "<b>tip")
    first = state.project.case("synthetic_01.png")
    assert first.status == Status.ACCEPTED
    np.testing.assert_array_equal(first.points, np.insert(np.delete(drawn, 5, axis=0), 1, np.nan, axis=0))
    np.testing.assert_allclose(state.case.points[1], (100, 140), atol=user.pixel)


def test_a_saved_template_is_traced_in_another_project(user, workspace, state, dock, few, tmp_path, monkeypatch):
    path = str(tmp_path / "box.json")
    for name in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, name, lambda *_: (path, ""))
    draw_box(user, dock)
    drawn = state.case.points
    user.choose(dock.menu, "Save")
    user.open(few)
    user.choose(dock.menu, "Load")
    assert state.project.template == Template.load(path)

    user.press("T")
    for corner in CORNERS[:3] + 40:
        user.click(corner, "Shift")
    user.press("Enter")
    assert "3 to Shift-click, not 2" in workspace.messages.warning
    user.click(CORNERS[3] + 40, "Shift")
    user.press("Enter")
    np.testing.assert_allclose(state.case.points, drawn + 40, atol=2 * user.pixel)

    user.drag(state.case.points[1], state.case.points[1] + (0, 25), "Shift")
    pick(user, dock, 0, contour=True)
    user.choose(dock.landmarks.menu, "Space evenly")
    np.testing.assert_allclose(state.case.points, drawn + 40, atol=2 * user.pixel)


def test_the_list_edits_key_points_and_whole_contours(user, state, dock):
    draw_box(user, dock)
    drawn, menu = state.case.points, dock.landmarks.menu
    for key in (".", ".", ".", ","):
        user.press(key)
    assert dock.landmarks.current.landmark == 1
    user.choose(menu, "Make it a key point")
    pick(user, dock, 0, contour=True)
    user.choose(menu, "Make it open")
    pick(user, dock, 0, contour=True)
    user.answer("rib")
    user.choose(menu, "Rename")
    (contour,) = state.project.template.contours
    assert (contour.name, contour.closed, contour.keys[:2]) == ("rib", False, ("rib_01", "rib_02"))
    np.testing.assert_array_equal(state.case.points, drawn)

    pick(user, dock, 0, contour=True)
    user.push(dock.landmarks.freeze)
    assert state.case.frozen.all() and dock.landmarks.freeze.text() == "Unfreeze"
    user.choose(menu, "Remove")
    assert not state.project.template.landmarks
    user.press("Ctrl+Z")
    np.testing.assert_array_equal(state.case.points, drawn)


def test_a_double_click_finishes_a_contour_without_zooming(user, state, dock):
    user.push(dock.add_contour)
    zoom = user.viewer.scene.camera.zoom
    for corner in CORNERS:
        user.click(corner)
    QTest.mouseDClick(user.canvas, Qt.MouseButton.LeftButton, pos=user.on_screen(CORNERS[-1]))
    user.settle()
    assert len(state.project.template.contours) == 1 and user.viewer.scene.camera.zoom == zoom


def test_a_contour_in_the_making_is_kept_when_the_project_is_closed(user, state, unmarked):
    user.open(unmarked)
    dock = user.docks["Landmarks"]
    user.push(dock.add_contour)
    for point in (100, 100), (100, 300), (300, 200):
        user.click(point)
    user.choose(dock.bar.menu, "Close")
    user.open(unmarked)
    assert state.case.placed.sum() == 24


def test_a_trace_clings_to_the_edge_and_its_smooth_contour_is_resampled_and_mirrored(user, workspace, state, tmp_path):
    centre, canvas = np.array([250, 140]), workspace.canvas
    rows, columns = np.ogrid[:500, :500]
    iio.imwrite(tmp_path / "disc.png", np.where(np.hypot(rows - 250, columns - 140) < 100, 180, 60).astype(np.uint8))
    user.open(tmp_path)
    dock, angles = user.docks["Landmarks"], np.linspace(0, 6, 20)
    hand = centre + (100 + 6 / canvas.zoom[0]) * np.column_stack([np.sin(angles), np.cos(angles)])

    def sizes(points):
        return np.linalg.norm(points - centre, axis=1)

    user.push(dock.add_contour)
    user.type("right eye")
    dock.drawing.count.setValue(8)
    user.trace(hand[:4], "Ctrl")
    assert sizes(np.array([vertex.point for vertex in workspace.tools.current.vertices])).min() > 102
    user.press("Backspace")
    user.click(np.add(centre, (0, 100)), "Shift")
    user.trace(hand[1:])
    user.press("Enter")
    np.testing.assert_allclose(sizes(state.case.points), 100, atol=1.5)
    drawn = canvas.marks.segments.mean(axis=1)
    np.testing.assert_allclose(sizes(drawn), 100, atol=2)  # an octagon's sides would be at 92
    assert [str(symbol) for symbol in canvas.handles.symbol] == ["star"] + ["square"] * 7

    pick(user, dock, 0, contour=True)
    user.answer("12")
    user.choose(dock.landmarks.menu, "Number of landmarks")
    right = state.case.points
    assert len(state.case.pins) == 12
    np.testing.assert_allclose(sizes(right), 100, atol=2)

    pick(user, dock, 0, contour=True)
    user.choose(dock.landmarks.menu, "Copy, mirrored")
    user.click((260, 380))
    assert state.project.template.contours[1].name == "left eye"
    np.testing.assert_allclose(
        state.case.points[12:], (right - right.mean(axis=0)) * (1, -1) + (260, 380), atol=user.pixel
    )
    pick(user, dock, 0, contour=True)
    user.choose(dock.landmarks.menu, "Make it a polygon")
    assert [contour.smooth for contour in state.project.template.contours] == [False, True]
