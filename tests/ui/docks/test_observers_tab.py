import shutil

import numpy as np
import pytest
from form_user import answer_file_dialogs, select, write
from numpy.testing import assert_allclose
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QMessageBox
from toy_cases import TEMPLATE, draw, write_folder
from viewer_user import LEFT
from written_tables import read_table

import napari_patchaam as pa
from napari_patchaam.ui.docks.observers.seat_dialog import SeatDialog
from napari_patchaam.ui.state.preferences import preferences, user_account

SPAN = {"name": "span", "kind": "distance", "landmarks": ["edge_0", "edge_4"]}


def mark(project, shifts):
    for id in project.ids:
        if (seed := int(id[0])) in shifts:
            project.move(id, draw(seed)[1] + shifts[seed], pin=range(9))
            project.accept(id)


@pytest.fixture
def alone(user, tmp_path):
    """Six images, of which A has accepted the first four."""
    folder = write_folder(tmp_path / "images", annotated=0, blank=6)
    with pa.Project.open(folder, TEMPLATE.changed(measurements=[SPAN])) as project:
        project.configure(annotator="A")
        project.remember_account(user_account())
        mark(project, dict.fromkeys(range(4), 0))
    return folder


@pytest.fixture
def together(alone):
    """B has marked three of them too, and 1.png least like A."""
    with pa.Project.open(alone) as project:
        project.work_as("B")
        mark(project, {0: (0, 1), 1: (0, 4), 2: (0, 2)})
    return alone


def dialog():
    return QApplication.activeModalWidget()


def say_who(user, name, proposals=True):
    question = dialog()
    write(user, question.name, name)
    if not proposals:
        user.push(question.proposals)
    QTest.keyClick(question.name, Qt.Key.Key_Return)
    user.settle()


def listed(user, column=0):
    cases = user.docks["Fit"].cases.cases
    return [cases.data(cases.index(row, column)) for row in range(cases.rowCount())]


def start_round(user, size, proposals=False):
    user.push(user.docks["Fit"].observers.start_round)
    QTest.keyClicks(dialog().count, str(size))
    if proposals:
        user.push(dialog().proposals)
    user.push(dialog().confirm)


def test_a_lone_observer_is_asked_nothing_and_sees_nothing_new(user, state, alone):
    with pa.Project.open(alone) as project:
        project.configure(annotator=None)
        mark(project, {4: 0, 0: 1, 1: 1, 2: 1, 3: 1})
        project.configure(annotator="A")
    user.open(alone)
    dock = user.docks["Fit"]
    assert dialog() is None and state.case.id == "5.png"
    assert not dock.objects.isVisible() and not dock.bar.seat.isVisible() and dock.bar.mirrored.isVisible()
    assert dock.tabs.tabBar().sizeHint().width() <= dock.tabs.width()


def test_nothing_is_shown_until_the_observer_is_known(user, state, together):
    user.open(together)
    assert isinstance(dialog(), SeatDialog) and not dialog().confirm.isEnabled()
    assert state.project is None and not user.viewer.layers
    user.push(dialog().cancel)
    assert state.project is None and user.docks["Fit"].welcome.isVisible()

    user.open(together)
    select(user, dialog().observer, "B")
    user.push(dialog().confirm)
    assert not state.project.write_refusal and user.docks["Fit"].bar.seat.text() == "Working as B"
    assert listed(user) == [f"{seed}.png" for seed in range(6)]
    assert user.docks["Fit"].cases.counts.text() == "3 of 6 accepted"
    assert user.docks["Fit"].bar.name.text() == user.workspace.canvas.image.name == "3.png"


def test_another_account_is_asked_once_though_there_is_one_observer(user, workspace, state, alone):
    preferences().clear()
    user.open(alone)
    assert state.project is None
    say_who(user, "A")
    workspace.opener.close()
    assert user.open(alone).project.annotator == "A" and dialog() is None


def test_a_script_can_answer_for_the_user(user, workspace, state, together):
    user.open(together)
    workspace.opener.admit(workspace.opener.waiting.seat._replace(observer="B"))
    user.settle()
    assert dialog() is None and state.project.annotator == "B"


def test_a_second_observer_marks_by_hand_without_seeing_the_first(user, workspace, state, alone):
    project = user.open(alone).project
    dock = user.docks["Fit"]
    user.push(dock.observers.work_as)
    say_who(user, "B", proposals=False)
    assert dock.bar.name.text() == "0.png" and not len(workspace.canvas.handles.data)
    assert dock.guide.crop.example.case.image == "1.png"
    user.press("N")
    assert dock.guide.crop.example.case.image != "1.png"
    for point in draw(1)[1] + 3:
        user.click(point)
    user.press("Enter")
    assert workspace.messages.message == "Accepted 1.png."
    assert_allclose(project.case(project.ids[1]).points, draw(1)[1] + 3, atol=user.pixel)
    assert_allclose(project.case("1.png").points, draw(1)[1])
    user.reveal(dock.options)
    assert dock.options.annotator.text() == "B" and not dock.options.annotator.isEnabled()


@pytest.mark.parametrize(("answer", "observer", "first"), [("No", "C", "A"), ("Yes", "", "C"), ("Cancel", "", "A")])
def test_typing_a_name_does_not_take_over_the_first_observers_work(user, alone, answer, observer, first):
    project = user.open(alone).project
    write(user, user.docks["Fit"].options.annotator, "C")
    user.press("Enter")
    assert isinstance(dialog(), QMessageBox) and project.annotator == "A"
    user.push(next(each for each in dialog().buttons() if each.text().lstrip("&").startswith(answer)))
    assert (project.seat.observer, project.observer_name("")) == (observer, first)


def test_a_blind_round_shows_nothing_of_the_cases_that_it_repeats(user, workspace, state, alone):
    with pa.Project.open(alone) as project:
        mark(project, {4: 0, 5: 0})
    project = user.open(alone).project
    dock, suspects = user.docks["Fit"], user.docks["Model"].suspects
    start_round(user, 6)
    assert sorted(listed(user)) == [f"{seed}.png" for seed in range(6)]
    assert listed(user) == list(project.repeat_rounds[2].cases)
    assert dock.bar.seat.text() == "Working as A, round 2 (blind)"
    assert not len(workspace.canvas.handles.data) and set(listed(user, 2)) == {""}
    assert not dock.guide.crop.isVisible()
    assert {value.text for value in user.docks["Study"].measurements.overlay.values} == {"–"}
    assert not dock.observers.compare.isEnabled() and not dock.observers.agreement.run.isEnabled()
    user.press("F")
    assert "no proposals" in workspace.messages.warning and not state.case.placed.any()
    user.push(suspects.parentWidget().heading)
    assert "blind" in suspects.verdict.text() and not suspects.list.isVisible()

    select(user, dock.observers.round, "1")
    assert state.case.status == "accepted" and dock.observers.compare.isEnabled()


def test_a_round_with_proposals_is_carried_on_after_reopening(user, state, alone):
    user.open(alone)
    start_round(user, 2, proposals=True)
    assert state.case.status == "predicted"
    assert user.docks["Fit"].guide.crop.example.case.image not in listed(user)
    user.press("Enter")
    second = state.case.image
    user.choose(user.docks["Fit"].bar.menu, "Close")
    user.open(alone)
    select(user, dialog().observer, "A")
    assert dialog().round.currentText() == "2: blind, 1 of 2 cases done"
    user.push(dialog().confirm)
    assert (state.case.image, state.case.round) == (second, 2)
    user.press("Enter")
    assert "round is done" in user.workspace.messages.message


def test_a_copy_is_merged_and_another_folder_is_refused(user, state, alone, tmp_path, monkeypatch):
    copy = shutil.copytree(alone, tmp_path / "copy")
    with pa.Project.open(copy) as theirs:
        theirs.work_as("B")
        mark(theirs, {0: 1, 1: 1})
    project = user.open(alone).project
    dock = user.docks["Fit"]
    answer_file_dialogs(monkeypatch, write_folder(tmp_path / "other"))
    user.push(dock.observers.merge)
    assert "no other project" in dock.status.warning.text() and state.case.id == "4.png"
    answer_file_dialogs(monkeypatch, copy)
    user.push(dock.observers.merge)
    assert dock.status.message.text() == "Markings taken in from copy: 2."
    assert list(project.observers.values()) == ["A", "B"] and dock.bar.seat.text() == "Working as A"
    assert state.case.id == "4.png" and len(listed(user)) == 6


def test_rival_work_is_not_drawn_in_a_blind_round(user, workspace, state, alone, tmp_path):
    with pa.Project.open(alone) as project:
        project.start_round(1)
    copy = shutil.copytree(alone, tmp_path / "copy")
    for folder, shift in (copy, 5), (alone, 0):
        with pa.Project.open(folder) as project:
            project.work_as("", 2)
            mark(project, dict.fromkeys(range(4), shift))
            if folder is alone:
                project.merge(copy)
    user.open(alone)
    dock = user.docks["Fit"]
    select(user, dock.observers.round, "2")
    assert dock.bar.rivals.isVisible() and len(workspace.canvas.handles.data) == 9


def test_compare_lists_the_worst_first_and_a_chosen_reference_trains(user, state, together):
    user.open(together)
    say_who(user, "a")
    project, model = state.project, state.model
    user.push(user.docks["Fit"].observers.compare)
    compare = dialog()
    rows = [[compare.list.topLevelItem(row).text(column) for column in range(3)] for row in range(3)]
    assert rows == [["1.png", "4 px", "A"], ["2.png", "2 px", "A"], ["0.png", "1 px", "A"]]
    assert [choice.text() for choice in compare.choices] == ["A", "B", "Their mean"]
    picture = compare.view.grab().toImage()
    for choice, points in zip(compare.choices, (draw(1)[1], draw(1)[1] + (0, 4)), strict=False):
        swatch = choice.icon().pixmap(8).toImage().pixelColor(4, 4)
        at = compare.view.viewport().mapTo(compare.view, compare.view.mapFromScene(*points[8, ::-1]))
        assert picture.pixelColor(at.x(), at.y() - 2) == swatch  # above the line that joins the two

    user.push(compare.choices[1])
    assert_allclose(project.snapshot().training_cases()[1].points, draw(1)[1] + (0, 4))
    assert state.model is not model and project.model_is_current
    QTest.keyClick(compare.list, Qt.Key.Key_Down)
    user.settle()
    assert compare.title.text().startswith("2.png") and compare.choices[0].isChecked()

    user.push(compare.mean_for_all)
    shifts = [(case.points - draw(seed)[1]).max() for seed, case in enumerate(project.snapshot().training_cases())]
    assert shifts == pytest.approx([0.5, 2, 1, 0]) and project.model_is_current
    user.press("Ctrl+Z")
    user.press("Ctrl+Z")
    assert_allclose(project.snapshot().training_cases()[1].points, draw(1)[1])
    assert state.case.observer == ""


def test_agreement_writes_its_report_and_shows_the_iccs(user, state, together):
    user.open(together)
    say_who(user, "A")
    dock = user.docks["Fit"]
    panel = dock.observers.agreement
    user.push(panel.run, settle=False)
    QTest.mouseClick(dock.status.cancel, LEFT)
    user.settle()
    assert panel.dialog is None and not (together / "agreement").exists()

    user.push(panel.run)
    summary, measurements = panel.dialog.summary, panel.dialog.measurements
    assert [summary.item(0, column).text() for column in range(4)] == ["A", "B", "3", "2.33 px"]
    iccs = [float(row["icc"]) for row in read_table(together / "agreement" / "measurements.csv")]
    assert [float(measurements.item(row, 4).text()) for row in range(3)] == pytest.approx(iccs, abs=1e-3)
    assert iccs[0] == pytest.approx(1) and np.isfinite(iccs).all()
    user.choose(dock.bar.menu, "Look for new")
    assert len(state.project.ids) == 6


def test_agreement_says_what_it_lacks(user, alone):
    user.open(alone)
    dock = user.docks["Fit"]
    user.push(dock.observers.agreement.with_model)
    user.push(dock.observers.agreement.run)
    assert "two observers" in dock.status.warning.text()
