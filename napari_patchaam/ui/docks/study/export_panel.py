"""Exporting a project's tables, masks and pictures in one action."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog

from napari_patchaam.core.errors import Progress
from napari_patchaam.formats.images.drawing import FORMATS
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.export.convert import Report
from napari_patchaam.project.export.figures import DPI
from napari_patchaam.project.export.folder import PARTS, USUAL_PARTS, export_project
from napari_patchaam.ui.state.jobs import Job, is_running
from napari_patchaam.ui.widgets.basics import Panel, button, check_box, fill, row, show_text, text_label
from napari_patchaam.ui.widgets.forms import CollapsibleSection, ComboBox
from napari_patchaam.ui.workspace import Workspace

from .program_choices import ProgramChoices

_FOLDER, _CODED_FOLDER, _KEY, _REPORT = "export", "export with codes", "key to the codes.csv", "study report.html"
_RESOLUTIONS = (150, 300, 600)


class ExportPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._job: Job | None = None
        self._chosen: Path | None = None
        self._written = Path()
        self.parts = {part: check_box(title, lambda _: self.refresh()) for part, title in PARTS.items()}
        for part in USUAL_PARTS:
            self.parts[part].setChecked(True)
        self.figure_format = ComboBox(items=[(format.upper(), format) for format in FORMATS])
        self.dpi = ComboBox(items=[(f"{dpi} dpi", dpi) for dpi in _RESOLUTIONS])
        self.dpi.value = DPI
        self._figure_options = row(self.figure_format, self.dpi)
        self.programs = ProgramChoices(self.refresh)
        self.for_programs = CollapsibleSection("For other programs", self.programs)
        self.coded = check_box("Codes in place of names", lambda _: self.refresh(), "The key stays with the project")
        self.accepted_only = check_box("Accepted cases only", lambda _: self.refresh())
        self.whole_image = check_box(
            "Whole image in pictures", lambda _: None, "Names are often burnt into the corners"
        )
        self.scope, self.outcome = text_label(), text_label()
        self.export = button("Export", self._export)
        self.choose = button("Export to…", self._choose)
        self.reveal = button("Show", self._reveal, "Open what was written")
        buttons = row(self.export, self.choose, self.reveal)
        self.report = button("Study report", self._write_report, "One web page with the tables, plots and methods")
        boxes = list(self.parts.values())
        pairs = [row(*boxes[start : start + 2]) for start in range(0, len(boxes), 2)]
        options = self._figure_options, self.for_programs, self.accepted_only, self.whole_image, self.coded
        fill(self, *pairs, *options, self.scope, buttons, self.report, self.outcome)
        workspace.state.project_opened.connect(self._on_project)
        self._on_project()

    @property
    def folder(self) -> Path:
        assert self.state.project is not None
        return self._chosen or self.state.project.folder / (_CODED_FOLDER if self.coded.isChecked() else _FOLDER)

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
        ready = bool(accepted + others) and bool(self._parts())
        for each in (self.export, self.choose):
            each.setEnabled(ready and not is_running(self._job))
        self.report.setEnabled(bool(accepted + others) and not is_running(self._job))
        self._figure_options.setVisible(self.parts["figures"].isChecked())
        self.programs.predictions.setEnabled(not self.accepted_only.isChecked())

    def _parts(self) -> list[str]:
        return [part for part, box in self.parts.items() if box.isChecked()] + self.programs.parts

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
        key = snapshot.home.path / _KEY if self.coded.isChecked() else None
        work = partial(
            export_project,
            snapshot,
            folder,
            self._parts(),
            accepted_only=self.accepted_only.isChecked(),
            whole_image=self.whole_image.isChecked(),
            figure_format=self.figure_format.value,
            dpi=self.dpi.value,
            key=key,
            predictions=self.programs.predictions.isChecked(),
            validation=self.programs.validation.value,
        )
        self._run("Exporting", work, folder, f" The key to the codes is {key}." if key else "")

    def _write_report(self) -> None:
        assert self.state.project is not None
        snapshot = self.state.project.snapshot()
        path = (self._chosen or snapshot.folder) / _REPORT

        def work(progress: Progress) -> Report:
            from napari_patchaam.project.study_report.page import write_study_report  # matplotlib is slow to import

            return write_study_report(snapshot, path, progress=progress)

        self._run("Writing the report", work, path)

    def _run(self, title: str, work: Callable[..., Report], target: Path, more: str = "") -> None:
        show_text(self.outcome, "")
        done = partial(self._report, target, f"Exported to {target}.{more}")
        self._job = self.jobs.run(title, lambda progress: work(progress=progress), done, ended=self.state.refresh)
        self.refresh()

    def _report(self, target: Path, message: str, report: Report) -> None:
        self._written = target
        self.messages.say(message)
        self.messages.warn_of(report.problems)
        self.while_open(self._show)(report)

    def _show(self, report: Report) -> None:
        show_text(self.outcome, "\n".join([f"Files written: {len(report.written)}.", *report.notes]))
        self.reveal.setEnabled(True)

    def _reveal(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._written)))
