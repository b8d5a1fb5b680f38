"""Loading a table of covariates, and typing the patient, covariates, note and exclusion of the case on show."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QFormLayout, QLineEdit, QMenu, QWidget

from napari_patchaam.formats.files.text import listed
from napari_patchaam.formats.importing.covariates import CovariateTable
from napari_patchaam.project.covariates import read_table_for
from napari_patchaam.project.project import Project
from napari_patchaam.ui.widgets.basics import Panel, button, fill, focus_image, menu_button, row, text_label
from napari_patchaam.ui.widgets.forms import CollapsibleSection, TextField, form
from napari_patchaam.ui.workspace import Workspace

from .fields import CaseField, ask, fields_of, menu_text

_TITLE_WIDTH = 90


class FactsPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.load = button(
            "Load a table…", self._choose_table, "CSV or a workbook, with a header and a row for each image"
        )
        self.menu = QMenu(self)
        self.menu.aboutToShow.connect(self._fill_menu)
        self.covariates = menu_button("Covariates", self.menu, "Add or remove one, such as diagnosis, age or sex")
        self.editors: dict[CaseField, QLineEdit] = {}
        self._form = form({})
        self._shown: tuple[Project, str] | None = None
        """Whose values the editors hold."""
        self.section = CollapsibleSection("This case", self._form)
        self.section.heading.setChecked(True)
        fill(self, row(self.load, self.covariates), self.section)
        self.state.case_closing.connect(self._store)

    def refresh(self) -> None:
        project, case = self.state.project, self.state.case
        self.setEnabled(project is not None and not project.blind)
        shown = (project, case.id) if project and case and not project.blind else None
        fields = fields_of(shown[0]) if shown else []
        if shown != self._shown or fields != list(self.editors):
            self._store()
        self._shown = shown
        if fields != list(self.editors):
            self._lay_out(fields)
        for field, editor in self.editors.items():
            if shown and not editor.isModified() and (text := field.read(*shown)) != editor.text():
                editor.setText(text)
                editor.setCursorPosition(0)

    def _lay_out(self, fields: list[CaseField]) -> None:
        layout = self._form.layout()
        assert isinstance(layout, QFormLayout)
        self.editors = {}
        while layout.rowCount():
            layout.removeRow(0)
        for field in fields:
            editor = self.editors[field] = TextField(self._finish_typing, field.hint)
            editor.setFocusPolicy(Qt.FocusPolicy.StrongFocus)  # Tab goes down the form
            editor.editingFinished.connect(self._store)
            layout.addRow(_title(field.title), editor)

    def _finish_typing(self) -> None:
        self._store()
        focus_image(self.workspace)

    def _store(self) -> None:
        for field, editor in self.editors.items():
            if editor.isModified() and self._shown:
                editor.setModified(False)
                with self.messages.reporting():
                    field.write(self._shown[0], [self._shown[1]], editor.text())
                self.state.refresh()

    def _fill_menu(self) -> None:
        project = self.state.project
        assert project is not None
        self.menu.clear()
        self.menu.addAction("Add a covariate…", self._add)
        for name in project.covariate_names:
            self.menu.addAction(f"Remove {menu_text(name)}", partial(self._reporting, project.remove_covariate, name))

    def _reporting(self, command: Callable[[str], None], name: str) -> None:
        with self.messages.reporting():
            command(name)

    def _add(self) -> None:
        project = self.state.project
        assert project is not None
        if name := ask(self, "Add a covariate", "Its name, such as diagnosis, age or sex:"):
            self._reporting(project.add_covariate, name)
            self.section.heading.setChecked(True)

    def _choose_table(self) -> None:
        project = self.state.project
        assert project is not None
        kinds = "Tables (*.csv *.tsv *.txt *.xlsx *.xlsm *.xls *.ods);;All files (*)"
        if path := QFileDialog.getOpenFileName(self, "Load covariates", str(project.folder), kinds)[0]:
            self.messages.warn("")
            snapshot = project.snapshot()
            take = partial(self._take, project, Path(path))
            self.jobs.run("Reading the table", lambda _: read_table_for(snapshot, path), take)

    def _take(self, project: Project, path: Path, table: CovariateTable) -> None:
        def report() -> None:
            if not self.messages.warning:
                rows = f"{len(table.cases)} of {len(project.case_ids)} cases have a row in {path.name}"
                self.messages.say(f"{rows}. Covariates: {listed(table.covariates) or 'none'}.")
                self.messages.warn_of(table.problems)

        self.workspace.bulk.run("Load covariates", len(table.patients), project.taking_covariates(table), report)


def _title(text: str) -> QWidget:
    label = text_label(text)
    label.setMaximumWidth(_TITLE_WIDTH)
    label.setMinimumWidth(min(label.fontMetrics().horizontalAdvance(text) + 4, _TITLE_WIDTH))
    return label
