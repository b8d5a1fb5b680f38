"""Names, contrast, the magnifier and the close-up."""

import imageio.v3 as iio
import numpy as np
import pytest
from napari._qt.utils import QImg2array
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from viewer_user import MIDDLE

from napari_patchaam import Template

TIP = np.array([300.0, 340.0])


def texts(sheet):
    return [label.text for label, _ in sheet.arranged()] if sheet.isVisible() else []


def test_overlapping_points_are_placed_under_a_magnifier_named_and_told_apart(user, workspace, state, tmp_path):
    pixels = np.tile(np.linspace(20, 60, 900).astype(np.uint8), (900, 1))
    pixels[290:296, 350:356] = 255
    iio.imwrite(tmp_path / "scan.png", pixels)
    Template(landmarks=("upper", "<b>lower", "chin")).save(tmp_path / "template.json")
    user.open(tmp_path)
    aids, canvas = workspace.mouse.aids, workspace.canvas

    def spot_in_magnifier():
        """From its centre, in image pixels."""
        grey = QImg2array(aids.magnifier.grab().toImage())[..., :3].min(axis=2)
        return (np.argwhere(grey > 250).mean(axis=0) + 0.5 - np.array(grey.shape) / 2) / (3 * canvas.zoom)

    user.hover(TIP)
    assert aids.magnifier.isVisible() and not aids.magnifier.geometry().contains(user.on_screen(TIP))
    np.testing.assert_allclose(spot_in_magnifier(), (292.5, 352.5) - TIP, atol=user.pixel)
    user.press("G")
    assert not aids.magnifier.isVisible()
    user.press("G")

    user.click(TIP)
    assert not canvas.lines.data[:, 1].any(), "no ring while the next is asked for"
    clicked = state.case.points[0]
    user.press("Down")
    np.testing.assert_allclose((state.case.points[0] - clicked) * canvas.zoom, (1, 0))
    user.click(TIP + np.array([0, 5]) / canvas.zoom)
    user.click((600, 600))
    assert not aids.magnifier.isVisible() and canvas.lines.data[:, 1].any()

    between = state.case.points[:2].mean(axis=0) - (0, 1) / canvas.zoom
    user.hover(between)
    assert texts(aids.tag) == ["upper  (+1)"]
    for index in 0, 1, 0, 1:
        user.click(between)
        assert state.selected == index
    assert texts(aids.tag) == ["<b>lower  (+1)"]
    upper, aside = state.case.points[0], np.array([0, 30])
    user.hold(between)
    user.move(between + aside)
    assert aids.magnifier.isVisible()
    np.testing.assert_allclose(spot_in_magnifier(), (292.5, 352.5) - state.preview[1], atol=user.pixel)
    user.release(between + aside)
    np.testing.assert_array_equal(state.case.points[0], upper)
    assert not aids.magnifier.isVisible()
    user.hover((100, 100))
    assert not texts(aids.tag)


def test_names_contrast_and_close_up_on_a_proposal(user, workspace, state, few):
    user.open(few)
    canvas, camera, template = workspace.canvas, user.viewer.scene.camera, state.project.template
    contours = {contour.name for contour in template.contours}
    assert not contours & set(texts(canvas.sheet))
    user.press("I")
    assert contours <= set(texts(canvas.sheet)) and not set(template.landmarks) & set(texts(canvas.sheet))

    view = (*camera.center, camera.zoom)
    for index in np.argsort(-state.case.point_doubts)[:2]:
        user.press("D")
        assert camera.zoom > 1.5 * view[-1]
        np.testing.assert_allclose(camera.center[-2:], state.case.points[index])
    camera.zoom = 20
    user.settle()
    assert {template.landmarks[index], *(note.also[0] for note in template.landmark_notes if note.also)} & set(
        texts(canvas.sheet)
    )
    user.press("Z")
    assert (*camera.center, camera.zoom) == pytest.approx(view)

    def relative_window():
        dark, bright = state.shown.display.contrast
        return (np.array(canvas.image.contrast_limits) - dark) / (bright - dark)

    points, on_landmark = state.case.points, state.case.points[14]
    QTest.keyPress(user.canvas, Qt.Key.Key_W)
    user.drag(on_landmark, on_landmark + np.array([0, -60]))
    QTest.keyRelease(user.canvas, Qt.Key.Key_W)
    low, high = relative_window()
    assert 0.05 < low == pytest.approx(1 - high)
    user.trace([(30, 30), (50, 30), (70, 30)], button=MIDDLE)
    window = relative_window()
    assert window[0] > low + 0.05 and np.ptp(window) == pytest.approx(high - low)
    np.testing.assert_array_equal(state.case.points, points)

    user.press("C")
    user.press("D")
    for _ in range(2):  # The first was read ahead, before C was pressed.
        user.press("N")
        assert (*camera.center, camera.zoom) == pytest.approx(view)
        stored = iio.imread(state.case.path)
        assert 0.5 < np.corrcoef(canvas.image.data.ravel(), stored.ravel())[0, 1] < 0.98
        np.testing.assert_array_equal(state.image.pixels, stored)
    user.press("C")
    np.testing.assert_array_equal(canvas.image.data, stored)
    np.testing.assert_allclose(relative_window(), window)
    user.press("Shift+W")
    np.testing.assert_allclose(relative_window(), (0, 1), atol=1e-6)
