"""Exporting a project's tables, masks and pictures in one action."""

from functools import partial
from pathlib import Path

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog

from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.export.convert import Report
from napari_patchaam.project.export.folder import PARTS, export_project
from napari_patchaam.ui.state.jobs import Job, is_running
from napari_patchaam.ui.widgets.basics import Panel, button, check_box, fill, row, show_text, text_label
from napari_patchaam.ui.workspace import Workspace

_FOLDER_NAME = "export"


class ExportPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._job: Job | None = None
        self._chosen: Path | None = None
        self.parts = {part: check_box(title, lambda _: self.refresh()) for part, title in PARTS.items()}
        for box in self.parts.values():
            box.setChecked(True)
        self.accepted_only = check_box("Accepted cases only", lambda _: self.refresh())
        self.whole_image = check_box(
            "Whole image in pictures", lambda _: None, "Names are often burnt into the corners"
        )
        self.scope, self.outcome = text_label(), text_label()
        self.export = button("Export", self._export)
        self.choose = button("Export to…", self._choose)
        self.reveal = button("Show", self._reveal, "Open the folder")
        buttons = row(self.export, self.choose, self.reveal)
        fill(self, *self.parts.values(), self.accepted_only, self.whole_image, self.scope, buttons, self.outcome)
        workspace.state.project_opened.connect(self._on_project)
        self._on_project()

    @property
    def folder(self) -> Path:
        assert self.state.project is not None
        return self._chosen or self.state.project.folder / _FOLDER_NAME

    def refresh(self) -> None:
        if (project := self.state.project) is None:
            return
        counts = project.counts()
        accepted = len(project.accepted_ids())
        others = 0 if self.accepted_only.isChecked() else counts[Status.PREDICTED] + counts[Status.EDITED]
        unchecked = f", and {others} not accepted, which are marked so" if others else ""
        several = project.template.objects_per_image != "one" or accepted != counts[Status.ACCEPTED]
        what = "Markings" if several else "Cases"
        self.scope.setText(f"{what}: {accepted} accepted{unchecked}. They go into the folder “{self.folder.name}”.")
        self.export.setToolTip("An earlier export is brought up to date; files that you edited are left alone")
        ready = bool(accepted + others) and any(box.isChecked() for box in self.parts.values())
        for each in (self.export, self.choose):
            each.setEnabled(ready and not is_running(self._job))

    def _on_project(self) -> None:
        self._chosen = None
        self.reveal.setEnabled(False)
        show_text(self.outcome, "")

    def _choose(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Export to a folder", str(self.folder.parent)):
            self._chosen = Path(folder)
            self._export()

    def _export(self) -> None:
        assert self.state.project is not None
        snapshot, folder = self.state.project.snapshot(), self.folder
        accepted_only, whole_image = self.accepted_only.isChecked(), self.whole_image.isChecked()
        parts = [part for part, box in self.parts.items() if box.isChecked()]
        show_text(self.outcome, "")
        work = partial(export_project, snapshot, folder, parts, accepted_only=accepted_only, whole_image=whole_image)
        self._job = self.jobs.run("Exporting", lambda p: work(progress=p), self._report, ended=self.state.refresh)
        self.refresh()

    def _report(self, report: Report) -> None:
        self.messages.say(f"Exported to {self.folder}.")
        self.messages.warn_of(report.problems)
        self.while_open(self._show)(report)

    def _show(self, report: Report) -> None:
        show_text(self.outcome, "\n".join([f"Files written: {len(report.written)}.", *report.notes]))
        self.reveal.setEnabled(True)

    def _reveal(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.folder)))
