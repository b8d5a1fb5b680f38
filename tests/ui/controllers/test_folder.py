"""Going through a folder."""

import imageio.v3 as iio
import numpy as np
import tifffile
from qtpy.QtCore import QEvent, Qt
from qtpy.QtGui import QContextMenuEvent, QKeyEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLineEdit
from viewer_user import LEFT

from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.ui.docks.landmarks.landmark_list import LandmarkList


def column(cases, number):
    return [cases.cases.index(row, number).data() for row in range(cases.cases.rowCount())]


def test_accept_shows_the_next_case_at_once_and_the_model_relearns(user, workspace, state, few):
    user.open(few)
    user.press("Enter", settle=False)
    assert (state.case.id, state.case.status) == ("synthetic_18.png", Status.PREDICTED)
    np.testing.assert_array_equal(workspace.canvas.image.data, iio.imread(few / "synthetic_18.png"))
    np.testing.assert_array_equal(workspace.canvas.handles.data, state.case.points)
    seen = state.case.points
    user.settle()
    assert state.model.case_count == 4
    np.testing.assert_array_equal(state.case.points, seen)

    user.press("Ctrl+Z")
    assert (state.case.id, state.case.status, state.model.case_count) == ("synthetic_17.png", Status.PREDICTED, 3)
    for _ in range(3):
        user.push(user.docks["Fit"].bar.accept)
    assert "Every case is accepted" in workspace.messages.message


def test_enter_accepts_only_when_it_is_meant_to(user, state, few):
    user.open(few)
    options = user.docks["Fit"].options
    for field in (user.docks["Study"].spacing.findChildren(QLineEdit)[0], options.annotator):
        user.reveal(field)
        QTest.mouseClick(field, LEFT)
        user.type("1")
        user.press("Enter")
    user.press("Escape")  # the first field's Enter asked for a ruler
    assert len(state.project.accepted_ids()) == 3

    for repeat in (False, True, True):  # the key is held down
        event = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_Return, Qt.KeyboardModifier.NoModifier, "\r", repeat)
        QApplication.sendEvent(user.canvas, event)
        user.settle()
    assert len(state.project.accepted_ids()) == 4
    assert state.project.case("synthetic_17.png").accepted_by == "1"


def test_fit_all_puts_what_was_not_found_first_and_flags_it(user, workspace, state, few):
    iio.imwrite(few / "z_noise.png", np.random.default_rng(0).integers(0, 255, (512, 512), np.uint8))
    (few / "z_torn.png").write_bytes((few / "synthetic_17.png").read_bytes()[:2000])
    user.open(few)
    dock = user.docks["Fit"]
    user.push(dock.buttons["fit all"])
    assert "z_torn.png" in dock.status.warning.text()
    assert (column(dock.cases, 0)[0], column(dock.cases, 1)[0]) == ("z_noise.png", "! not found")
    summaries = [state.project.summary(id) for id in column(dock.cases, 0)[1:4]]
    assert column(dock.cases, 2)[:4] == ["", *(f"{each.expected_error:.1f} px" for each in summaries)]
    doubts = [each.doubt for each in summaries]
    assert doubts == sorted(doubts, reverse=True)

    user.pick(dock.cases.table, dock.cases.table.visualRect(dock.cases.cases.index(0, 0)))
    assert dock.bar.flag.isVisible() and "a guess" in dock.bar.flag.text()
    user.press("Enter")
    assert (state.case.id, state.case.status) == ("z_noise.png", Status.PREDICTED)
    workspace.browser.show("z_torn.png")
    user.settle()
    assert "z_torn.png" in dock.bar.flag.text() and not dock.bar.accept.isEnabled()


def test_fit_all_can_be_cancelled(user, state, few):
    for number in range(60):
        (few / f"z{number}.png").hardlink_to(few / "synthetic_17.png")
    user.open(few)
    status = user.docks["Fit"].status
    user.press("Shift+F", settle=False)
    user.until(lambda: status.bar.isVisible() and status.bar.value() >= 3)
    assert status.bar.maximum() == 63
    user.push(status.cancel)
    assert 3 <= state.project.counts()[Status.PREDICTED] < 63


def test_undoing_fit_all_can_be_cancelled_and_carried_on(user, workspace, state, few, cancel_after):
    for number in range(12):
        (few / f"z{number}.png").hardlink_to(few / "synthetic_17.png")
    user.open(few)
    before = state.project.counts()[Status.NEW]
    user.press("Shift+F")
    user.press("Ctrl+Z", settle=False)
    cancel_after(lambda: state.project.counts()[Status.NEW] >= 3)
    assert 3 <= state.project.counts()[Status.NEW] < before and "of 15 cases" in workspace.messages.message
    user.press("Ctrl+Z")
    assert state.project.counts()[Status.NEW] == before
    user.press("Ctrl+Shift+Z")
    assert state.project.counts()[Status.PREDICTED] == 15 and state.project.redo_label is None


def test_the_reason_for_not_finding_is_shown_with_its_remedy(user, workspace, state, folder):
    pixels = iio.imread(folder / "synthetic_17.png")
    iio.imwrite(folder / "synthetic_17.png", 255 - pixels)
    iio.imwrite(folder / "synthetic_18.png", pixels[:, ::-1])
    user.open(folder)
    dock = user.docks["Fit"]
    assert column(dock.cases, 1)[16:18] == ["! inverted?", "! mirrored?"]
    assert dock.bar.flag.text().startswith("The image looks inverted") and "Tick Inverted" in dock.bar.flag.text()
    rows_at = dock.cases.table.mapToGlobal(dock.cases.table.rect().topLeft()), dock.cases.table.size()
    user.press("N")
    assert dock.bar.flag.text().startswith("The image looks mirrored") and "Tick Mirrored" in dock.bar.flag.text()
    user.press("Enter")
    assert "looks mirrored" in workspace.messages.message and state.case.status == Status.PREDICTED
    user.press("B")
    assert not workspace.messages.message

    user.push(dock.bar.inverted)
    assert np.array_equal(workspace.canvas.image.data, pixels) and not dock.bar.flag.isVisible()
    assert (dock.cases.table.mapToGlobal(dock.cases.table.rect().topLeft()), dock.cases.table.size()) == rows_at
    user.press("Ctrl+Z")
    assert np.array_equal(workspace.canvas.image.data, 255 - pixels) and not dock.bar.inverted.isChecked()
    user.press("Ctrl+Shift+Z")
    user.press("N")
    user.press("Enter")  # it asks again
    user.push(dock.bar.mirrored)
    assert not dock.bar.flag.isVisible() and column(dock.cases, 1)[16:18] == ["○ predicted"] * 2

    user.drag(state.case.points[0], state.case.points[0] + 9)
    user.press("Enter")
    user.press("B")
    landmarks = user.docks["Landmarks"].findChild(LandmarkList)
    user.reveal(landmarks)
    listed = [landmarks.item(index).text(1) for index in range(len(state.case.points))]
    assert state.case.status == Status.ACCEPTED and listed.count("■ pinned") == 1
    assert workspace.messages.message
    user.choose(dock.bar.menu, "Close")
    assert not workspace.messages.message


def test_the_list_is_filtered_and_searched_and_the_keys_follow_it(user, state, few):
    user.open(few)
    cases = user.docks["Fit"].cases
    for _ in range(cases.filter.findText("Accepted")):
        QTest.keyClick(cases.filter, Qt.Key.Key_Down)
    visited = []
    for key in ("N", "PageDown", "B", "B"):
        user.press(key)
        visited.append(state.case.id[-6:-4])
    assert visited == ["01", "02", "01", "03"]
    assert cases.table.currentIndex().row() == 2

    QTest.mouseClick(cases.search, LEFT)
    user.type("_02")
    user.press("Enter")
    assert column(cases, 0) == [state.case.id] == ["synthetic_02.png"]


def test_frames_of_a_stack_are_cases_with_sensible_contrast(user, workspace, state, few):
    frames = np.stack([iio.imread(few / f"synthetic_{n}.png") for n in (17, 18)]).astype(np.uint16) * 8 + 1000
    frames[:, :6, :40] = 65535  # a burnt-in label
    tifffile.imwrite(few / "a.tif", frames, photometric="minisblack")
    user.open(few)
    user.press("Enter")
    assert (state.case.id, state.case.status) == ("a.tif#1", Status.PREDICTED)
    np.testing.assert_array_equal(workspace.canvas.image.data, frames[1])
    dark, bright = workspace.canvas.image.contrast_limits
    assert 1000 <= dark < np.median(frames) < bright <= 3040


def test_a_mirrored_case_is_fitted_by_the_same_model(user, workspace, state, few):
    iio.imwrite(few / "synthetic_18.png", iio.imread(few / "synthetic_17.png")[:, ::-1])
    user.open(few)
    expected = state.case.points * (1, -1) + (0, 511)
    user.press("N")
    user.push(user.docks["Fit"].bar.mirrored)
    np.testing.assert_allclose(workspace.canvas.handles.data, expected, atol=0.1)


def test_the_lists_menu_acts_on_all_selected_cases_in_one_step(user, state, few):
    user.open(few)
    cases = user.docks["Fit"].cases
    rows = [cases.table.visualRect(cases.cases.index(row, 0)) for row in (0, 1)]
    user.pick(cases.table, rows[0])
    QTest.mouseClick(cases.table.viewport(), LEFT, Qt.KeyboardModifier.ShiftModifier, rows[1].center())

    def choose(text):
        at = rows[1].center()
        event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, at, cases.table.viewport().mapToGlobal(at))
        QApplication.sendEvent(cases.table.viewport(), event)
        user.choose(QApplication.activePopupWidget(), text)

    user.answer("patient 7")
    choose("Patient")
    assert column(cases, cases.cases.columnCount() - 1)[:3] == ["patient 7", "patient 7", ""]
    choose("Withdraw")
    assert (state.project.accepted_ids(), state.model.case_count) == (["synthetic_03.png"], 1)
    user.push(user.docks["Fit"].bar.undo)
    assert state.model.case_count == 3
