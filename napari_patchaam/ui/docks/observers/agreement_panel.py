"""Running the reliability study, and its main figures."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QDialog, QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from napari_patchaam.core.errors import Progress
from napari_patchaam.project.agreement.report import write_agreement
from napari_patchaam.project.agreement.study import agreement
from napari_patchaam.ui.controllers.training import wait_until_warm
from napari_patchaam.ui.state.jobs import Job, cancel, is_running
from napari_patchaam.ui.widgets.basics import Panel, button, check_box, fill, row, text_label
from napari_patchaam.ui.workspace import Workspace

_FOLDER_NAME = "agreement"
_Row = dict[str, Any]


class Findings(NamedTuple):
    summary: list[_Row]
    measurements: list[_Row]
    notes: list[str]
    problems: list[str]
    folder: Path


class AgreementPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._job: Job | None = None
        self.dialog: FindingsDialog | None = None
        self.run = button("Agreement", self._run, f"Write tables and plots into the folder “{_FOLDER_NAME}”")
        self.with_model = check_box(
            "With the model", lambda _: None, "Also fit each case by a model that has not seen it"
        )
        self.with_model.setChecked(True)
        fill(self, row(self.run, self.with_model))
        for signal in (workspace.state.project_opened, workspace.state.listing_changed):
            signal.connect(self._withdraw_if_blind)

    def refresh(self) -> None:
        project = self.state.project
        self.run.setEnabled(project is not None and not project.blind and not is_running(self._job))

    def _withdraw_if_blind(self) -> None:
        if self.state.project is None or self.state.project.blind:
            cancel(self._job)
            self._close_findings()

    def _run(self) -> None:
        assert self.state.project is not None
        snapshot, with_model = self.state.project.snapshot(), self.with_model.isChecked()

        def work(progress: Progress) -> Findings:
            if with_model:
                wait_until_warm(progress)
            study = agreement(snapshot, model=with_model, progress=progress)
            progress(0, 0)  # the last chance to cancel
            written = write_agreement(study, snapshot.folder / _FOLDER_NAME)
            return Findings(
                study.summary(), study.measurements(), study.ratings.notes, study.problems, written[0].parent
            )

        self.messages.warn("")
        self._job = self.jobs.run("Agreement", work, self.while_open(self._show), ended=self.state.refresh)
        self.refresh()

    def _show(self, findings: Findings) -> None:
        self.messages.say(f"The report is in the folder “{findings.folder.name}”.")
        self.messages.warn_of(findings.problems)
        self._close_findings()
        self.dialog = FindingsDialog(findings, self)
        self.dialog.show()

    def _close_findings(self) -> None:
        if self.dialog:
            self.dialog.close()
            self.dialog.deleteLater()
            self.dialog = None


class FindingsDialog(QDialog):
    def __init__(self, findings: Findings, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Agreement")
        self.summary = _table([_summary_cells(each) for each in findings.summary])
        self.measurements = _table([_measurement_cells(each) for each in findings.measurements])
        notes = [f"{note[:1].upper()}{note[1:]}." for note in findings.notes]
        if not findings.measurements:
            notes.insert(0, "An ICC needs a measurement: add one in the Measure tab.")
        self.notes = text_label("\n".join(notes))
        url = QUrl.fromLocalFile(str(findings.folder))
        reveal = button("Show the tables and plots", lambda: QDesktopServices.openUrl(url))
        fill(self, self.summary, self.measurements, self.notes, row(reveal, button("Close", self.close)), margin=8)
        self.measurements.setVisible(bool(findings.measurements))
        self.resize(860, 540)


def _summary_cells(pair: _Row) -> dict[str, str]:
    return {
        "First": pair["first"],
        "Second": pair["second"],
        "Objects": str(pair["objects"]),
        "Mean distance of landmarks": f"{_number(pair['mean_distance'])} {pair['unit']}",
    }


def _measurement_cells(result: _Row) -> dict[str, str]:
    return {
        "Measurement": result["measurement"] + (f" ({result['unit']})" if result["unit"] else ""),
        "First": result["first"],
        "Second": result["second"],
        "n": str(result["n"]),
        "ICC": _number(result["icc"], ".3f"),
        "95% interval": f"{_number(result['icc_low'], '.3f')} to {_number(result['icc_high'], '.3f')}",
        "Bias": _number(result["bias"]),
        "Dahlberg": _number(result["dahlberg"]),
    }


def _number(value: float, form: str = ".3g") -> str:
    return format(value, form) if np.isfinite(value) else "–"


def _table(rows: list[dict[str, str]]) -> QTableWidget:
    titles = list(rows[0]) if rows else []
    table = QTableWidget(len(rows), len(titles))
    table.setHorizontalHeaderLabels(titles)
    table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
    table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    for line, cells in enumerate(rows):
        for place, text in enumerate(cells.values()):
            table.setItem(line, place, QTableWidgetItem(text))
    lines, columns = table.verticalHeader(), table.horizontalHeader()
    assert lines is not None and columns is not None
    lines.hide()
    lines.setDefaultSectionSize(table.fontMetrics().height() + 8)
    columns.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    columns.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    columns.setStretchLastSection(True)
    return table
