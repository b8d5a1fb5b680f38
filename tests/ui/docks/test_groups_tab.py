"""The Groups tab, and the case list's columns."""

import pytest
from form_user import answer_file_dialogs, select, write
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QContextMenuEvent, QTextDocumentFragment
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from toy_cases import write_folder
from viewer_user import LEFT
from written_tables import read_table

from napari_patchaam.project.project import Project


@pytest.fixture
def tab(user, tmp_path):
    user.open(write_folder(tmp_path / "images", annotated=8, blank=1))
    user.workspace.browser.show("0.png")
    user.reveal(user.docks["Study"].groups)
    user.settle()
    return user.docks["Study"].groups


def editor(tab, title):
    return next(editor for field, editor in tab.facts.editors.items() if field.title == title)


def listed(user, id):
    cases = user.docks["Fit"].cases.cases
    return {
        cases.headerData(column, Qt.Orientation.Horizontal): cases.data(cases.index(cases.ids.index(id), column))
        for column in range(3, cases.columnCount())
    }


def test_a_table_is_loaded_its_groups_are_compared_and_a_click_opens_a_case(user, state, tab, tmp_path, monkeypatch):
    rows = "".join(f"{seed};{['<i>mild', 'severe'][seed % 2]};P{seed}\n" for seed in (*range(8), 77))
    (tmp_path / "clinical.csv").write_text("File;Diagnosis;Patient\n" + rows)
    answer_file_dialogs(monkeypatch, tmp_path / "clinical.csv")
    user.push(tab.facts.load)
    assert "'77' (line 10)" in user.workspace.messages.warning
    assert listed(user, "3.png") == {"Patient": "P3", "Diagnosis": "severe"}

    panel, plot = tab.comparison, tab.comparison.view.scores
    select(user, panel.by, "Groups by Diagnosis")
    assert "Patients by Diagnosis: <i>mild (4), severe (4)." in panel.findings.text()
    assert "<i>mild" in QTextDocumentFragment.fromHtml(panel.view.legend.text()).toPlainText()
    QTest.mouseClick(plot, LEFT, pos=QPoint(*plot.positions()[5].round().astype(int).tolist()))
    user.settle()
    assert state.case.id == "5.png" and not panel.outdated.isVisible()
    select(user, panel.view.choice, "From <i>mild to severe")
    assert panel.view.shapes.isVisible()

    write(user, editor(tab, "Exclusion"), "rotated")
    user.press("Enter")
    assert state.case.id == "5.png" and panel.outdated.isVisible() and not panel.save.isEnabled()
    user.push(panel.compare)
    user.push(panel.save)
    scored = [row["image"] for row in read_table(tmp_path / "images/groups/scores.csv")]
    assert scored == [f"{seed}.png" for seed in range(8) if seed != 5]

    state.project.work_as(round=state.project.start_round(3))
    user.settle()
    assert panel.view.comparison is None and not tab.facts.editors and listed(user, state.project.ids[0]) == {}


def test_what_is_typed_goes_to_the_case_that_it_was_typed_for(user, workspace, state, tab):
    user.answer("Age")
    user.choose(tab.facts.menu, "Add a covariate")
    write(user, editor(tab, "Age"), "12")
    user.press("Tab")
    user.type("a brace")
    workspace.browser.show("1.png")
    user.settle()
    assert listed(user, "0.png") == {"Age": "12", "Note": "a brace"}
    assert listed(user, "1.png") == {"Age": "", "Note": ""} and editor(tab, "Note").text() == ""

    cases = user.docks["Fit"].cases
    place = cases.table.visualRect(cases.cases.index(2, 0))
    user.pick(cases.table, place)
    QApplication.sendEvent(
        cases.table.viewport(), QContextMenuEvent(QContextMenuEvent.Reason.Mouse, place.center(), place.center())
    )
    user.answer("blurred")
    user.choose(QApplication.activePopupWidget(), "Exclude")
    assert state.project.exclusion("2.png") == "blurred" == listed(user, "2.png")["Exclusion"]
    write(user, cases.search, "brace")
    user.settle()
    assert "0.png" in cases.cases.ids and "1.png" not in cases.cases.ids
    user.press("Enter")

    user.reveal(tab)
    write(user, editor(tab, "Age"), "14")
    folder, id = state.project.folder, state.case.id
    user.close()
    with Project.open(folder) as project:
        assert project.covariates(id) == {"Age": "14"}
