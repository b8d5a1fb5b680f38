import imageio.v3 as iio
import numpy as np
import pytest
from form_user import answer_file_dialogs, select, write
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

import napari_patchaam as pa
from napari_patchaam.ui.docks.importing.dialog import ImportDialog

XY = np.array([(100.0, 60), (300, 80), (320, 400), (90, 350), (200, 200)])
FIRST = "synthetic_01.png"


@pytest.fixture
def start(user, monkeypatch):
    def import_files(*paths):
        answer_file_dialogs(monkeypatch, *paths)
        bar = user.docks["Fit"].bar
        user.reveal(bar)
        user.choose(bar.menu, "Import landmarks")
        return bar.findChild(ImportDialog)

    return import_files


def write_pts(path, xy):
    path.write_text(f"version: 1\nn_points: {len(xy)}\n{{\n" + "".join(f"{x} {y}\n" for x, y in xy) + "}\n")
    return path


def test_a_folders_undecided_files_are_shown_then_imported_as_one_step(user, state, unmarked):
    files = [write_pts(image.with_suffix(".pts"), XY + 9 * n) for n, image in enumerate(sorted(unmarked.iterdir()))]
    contents = [file.read_bytes() for file in files]
    project = user.open(unmarked).project
    bar = user.docks["Fit"].bar
    user.push(bar.undecided)
    dialog = bar.findChild(ImportDialog)
    assert "counts from 0 or 1" in dialog.conventions.unsaid.text()
    select(user, dialog.conventions.choices["origin"], "1")
    assert dialog.view.points == pytest.approx(XY[:, ::-1] - 1)
    assert dialog.remarks.toPlainText().startswith(files[0].name)
    user.push(dialog.next)
    assert dialog.view.points == pytest.approx(XY[:, ::-1] + 8)
    assert not project.accepted_ids()
    user.push(dialog.confirm)
    assert len(project.accepted_ids()) == 4
    assert state.case.id == "synthetic_02.png" and state.case.points == pytest.approx(XY[:, ::-1] + 8)
    assert [file.read_bytes() for file in files] == contents
    user.press("Ctrl+Z")
    assert not project.accepted_ids()


def test_millimetres_need_a_pixel_size(user, state, unmarked, start, tmp_path):
    user.open(unmarked)
    dialog = start(write_pts(tmp_path / "synthetic_01.pts", XY / 4))
    select(user, dialog.conventions.choices["origin"], "0")
    select(user, dialog.conventions.choices["unit"], "mm")
    assert "type the pixel size" in dialog.remarks.toPlainText() and not dialog.confirm.isEnabled()
    write(user, dialog.conventions.pixel_size, "0,25")
    QTest.keyClick(dialog.conventions.pixel_size, Qt.Key.Key_Return)
    user.settle()
    assert not state.project.accepted_ids()
    user.push(dialog.confirm)
    assert state.project.case(FIRST).points == pytest.approx(XY[:, ::-1])
    assert state.image.spacing == (0.25, 0.25)


def test_tps_is_turned_upright_and_its_odd_record_is_reported(user, state, unmarked, start, tmp_path):
    rows = "".join(f"{x} {y}\n" for x, y in XY)
    path = tmp_path / "all.tps"
    path.write_text("".join(f"LM=5\n{rows}IMAGE=C:\\scans\\{name}\nSCALE=0.02\n" for name in (FIRST, "gone.png")))
    user.open(unmarked)
    dialog = start(path)
    assert "gone.png" in dialog.remarks.toPlainText()
    select(user, dialog.conventions.choices["scale_unit"], "cm")
    user.push(dialog.confirm)
    assert state.case.points == pytest.approx(np.column_stack([511 - XY[:, 1], XY[:, 0]]))
    assert state.case.spacing == pytest.approx((0.2, 0.2))


def test_hand_work_is_replaced_only_on_request(user, few, samples, start, tmp_path):
    project = user.open(few).project
    before, path = project.case(FIRST).points, tmp_path / "synthetic_01.csv"
    path.write_bytes((samples / "synthetic_09.csv").read_bytes())
    dialog = start(path)
    assert not dialog.confirm.isEnabled()
    user.push(dialog.overwrite)
    user.push(dialog.cancel)
    assert project.case(FIRST).points == pytest.approx(before)
    dialog = start(path)
    user.push(dialog.overwrite)
    user.push(dialog.confirm)
    assert project.case(FIRST).points == pytest.approx(pa.read_landmarks(path, project.template))


def test_masks_become_a_template_and_landmarks(user, state, unmarked, start, tmp_path):
    disc = np.hypot(*(np.indices((512, 512)) - 200)) <= 80
    iio.imwrite(tmp_path / "synthetic_01_mask.png", disc.astype(np.uint8))
    user.open(unmarked)
    user.push(start(tmp_path / "synthetic_01_mask.png").confirm)
    assert np.linalg.norm(state.case.points - 200, axis=1) == pytest.approx(80, abs=1)


def test_a_file_of_another_kind_is_named(user, unmarked, start, tmp_path):
    (tmp_path / "letter.txt").write_text("Dear colleague")
    user.open(unmarked)
    dialog = start(tmp_path / "letter.txt")
    assert "letter.txt" in dialog.remarks.toPlainText() and not dialog.confirm.isEnabled()
    user.push(dialog.cancel)


def test_the_zoom_outlasts_a_change_of_convention(user, unmarked, start, tmp_path):
    """A shift of one pixel can only be seen from close up."""
    user.open(unmarked)
    dialog = start(write_pts(tmp_path / "synthetic_01.pts", XY))
    whole, at = dialog.view.transform().m11(), QPointF(200, 200)
    plain = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
    QApplication.sendEvent(dialog.view.viewport(), QWheelEvent(at, at, QPoint(), QPoint(0, 720), *plain, False))
    select(user, dialog.conventions.choices["origin"], "1")
    assert dialog.view.transform().m11() > 5 * whole
    user.push(dialog.cancel)


def test_an_import_that_is_cancelled_halfway_is_still_one_step(user, folder, start, tmp_path, cancel_after):
    tables = [table.rename(tmp_path / table.name) for table in sorted(folder.glob("*.csv"))]
    project = user.open(folder).project
    project.configure(proposals=False)
    user.push(start(*tables).confirm, settle=False)
    cancel_after(lambda: len(project.accepted_ids()) > 5)
    assert 5 < len(project.accepted_ids()) < 16 and QApplication.activeModalWidget() is None
    user.press("Ctrl+Z")
    assert not project.accepted_ids()


def test_the_dialog_asks_what_a_file_leaves_in_doubt_and_the_answer_lasts(user, state, unmarked):
    height, width = pa.read_image(unmarked / FIRST).pixels.shape
    rows = [f"{name},{x / 2},{y / 2},{width // 2},{height // 2}\n" for name, (x, y) in zip("abcde", XY, strict=True)]
    (table := unmarked / "synthetic_01.csv").write_text("name,x,y,image_width,image_height\n" + "".join(rows))
    project, bar = user.open(unmarked).project, user.docks["Fit"].bar
    warning = user.workspace.messages.warning
    assert table.name in warning and warning.endswith("choose Project > Import landmarks") and "--stated" not in warning
    user.push(bar.undecided)
    dialog = bar.findChild(ImportDialog)
    assert dialog.remarks.toPlainText().startswith(f"Left out: {table.name}: ")
    assert "choose “scale the points” or “leave the points”" in dialog.remarks.toPlainText()
    assert not dialog.confirm.isEnabled()
    select(user, dialog.conventions.choices["stated_size"], "scale the points")
    user.push(dialog.confirm)
    assert state.case.points == pytest.approx(XY[:, ::-1]) and not bar.undecided.isVisible()
    table.write_text(table.read_text().replace("a,50.0", "a,60.0"))
    user.choose(bar.menu, "Look for new")
    assert list(project.case(FIRST).points[0]) == [60, 120]


@pytest.mark.parametrize("sides", [("L", "R"), ("", "")])
def test_every_marking_of_an_image_comes_in_and_a_new_project_becomes_one_of_pairs(
    user, unmarked, start, tmp_path, sides
):
    right = XY * (0.5, 1)
    left = right * (-1, 1) + (511, 0)
    rows = (
        f"{FIRST},{observer},{side},p{index},{x + shift},{y}\n"
        for observer, shift in (("A", 0), ("B", 3))
        for side, shape in zip(sides, (left, right), strict=True)
        for index, (x, y) in enumerate(shape)
    )
    (tmp_path / "all.csv").write_text("image,observer,side,name,x,y\n" + "".join(rows))
    project = user.open(unmarked).project
    project.configure(annotator="A", proposals=False)
    dialog = start(tmp_path / "all.csv")
    assert dialog.case.itemText(3) == f"{FIRST}, right, B" and dialog.summary.text() == "Markings to import: 4."
    user.push(dialog.confirm)
    assert project.template.objects_per_image == "pair" and "observers or rounds: 2" in user.workspace.messages.message
    assert start(tmp_path / "all.csv").summary.text() == "Kept as they are: 4."
    for observer, shift in ("A", 0), ("B", 3):
        project.work_as(observer)
        cases = [project.case(id) for id in project.objects_in(FIRST)]
        assert [(case.side, case.mirrored) for case in cases] == [("right", False), ("left", True)]
        assert np.array([case.points[:, ::-1] for case in cases]) == pytest.approx(np.add([right, left], (shift, 0)))


def test_the_user_says_which_column_is_which(user, state, unmarked, start, tmp_path):
    path, rows = tmp_path / "all.csv", (f"54;{FIRST};{y};{x}\n" for x, y in XY)
    path.write_text("Alter;Bild;hoch;quer\n" + "".join(rows))
    user.open(unmarked)
    dialog = start(path)
    columns = dialog.columns
    assert columns.isVisible() and columns.table.item(1, 2).text() == "hoch"
    assert "choose under “Columns”" in dialog.remarks.toPlainText() and not dialog.confirm.isEnabled()
    select(user, columns.roles[1], "image")
    select(user, columns.roles[2], "x, y, x")
    assert dialog.view.points == pytest.approx(XY)
    select(user, columns.roles[2], "y")
    select(user, columns.roles[3], "x")
    assert dialog.view.points == pytest.approx(XY[:, ::-1]) and columns.text.text() == "image=2,y=3,x=4"
    write(user, columns.text, "image=Bild,x=quer,y=9")
    QTest.keyClick(columns.text, Qt.Key.Key_Return)
    user.settle()
    assert "there is no column 9" in dialog.remarks.toPlainText() and not dialog.confirm.isEnabled()
    write(user, columns.text, "image=Bild,x=quer,y=hoch")
    QTest.keyClick(columns.text, Qt.Key.Key_Return)
    user.settle()
    assert [choice.value for choice in columns.roles] == [None, "image", "y", "x"]
    user.push(dialog.confirm)
    assert state.project.case(FIRST).points == pytest.approx(XY[:, ::-1])
