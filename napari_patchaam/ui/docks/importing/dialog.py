"""Importing landmark files: the points are shown on their images before anything changes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QFileDialog, QPlainTextEdit, QSizePolicy, QWidget

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.shape.topology import Topology
from napari_patchaam.formats.images.reading import read_image
from napari_patchaam.formats.landmarks.label_masks import MASK_ENDINGS
from napari_patchaam.formats.landmarks.registry import LANDMARK_ENDINGS
from napari_patchaam.project.project import Project
from napari_patchaam.ui.controllers.bulk_edits import CaseSteps
from napari_patchaam.ui.state.display_image import PreviewImage
from napari_patchaam.ui.state.jobs import Job, cancel
from napari_patchaam.ui.widgets.basics import button, check_box, column, fill, row, text_label
from napari_patchaam.ui.widgets.forms import CollapsibleSection, ComboBox
from napari_patchaam.ui.widgets.shape_view import ShapeView
from napari_patchaam.ui.workspace import Workspace

from .column_table import ColumnTable
from .conventions_form import ConventionsForm
from .preview import ImportPreview, Marking, read_for_import

_LONGEST_SIDE = 3000  # of a picture; enough to see whether a point is one pixel off
_MOST_REMARKS = 200


def import_landmarks(workspace: Workspace, parent: QWidget, files: Sequence[Path] = ()) -> ImportDialog | None:
    """Open the dialog on `files`, or on those that the user picks."""
    if (project := workspace.state.project) is None:
        workspace.messages.warn("First open the folder of images that the landmarks belong to.")
        return None
    if not files:
        kinds = {"Landmarks": LANDMARK_ENDINGS, "Label masks": MASK_ENDINGS, "All files": {""}}
        filters = ";;".join(f"{title} (*{' *'.join(sorted(endings))})" for title, endings in kinds.items())
        names, _ = QFileDialog.getOpenFileNames(parent, "Import landmarks", str(project.folder), filters)
        files = [Path(name) for name in names]
    if not files:
        return None
    dialog = ImportDialog(workspace, project, files, parent)
    dialog.open()
    return dialog


class ImportDialog(QDialog):
    def __init__(self, workspace: Workspace, project: Project, files: Sequence[Path], parent: QWidget) -> None:
        super().__init__(parent)
        self._workspace, self._project, self._files = workspace, project, files
        self._preview: ImportPreview | None = None
        self._read_job: Job | None = None
        self._image_job: Job | None = None
        self.setWindowTitle("Import landmarks")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

        self.view = ShapeView(zoomable=True)
        self.case = ComboBox(self._show_case)
        self.previous, self.next = button("Previous", lambda: self._step(-1)), button("Next", lambda: self._step(1))
        self.conventions = ConventionsForm(project.settings.spacing)
        self.conventions.changed.connect(self._read)
        self.columns = ColumnTable()
        self.columns.changed.connect(self._read)
        self.column_section = CollapsibleSection("Columns", self.columns)
        self.column_section.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.column_section.hide()
        self.remarks = QPlainTextEdit()
        self.remarks.setReadOnly(True)
        self.overwrite = check_box("Replace hand work", lambda _: self._count())
        self.summary = text_label()
        self.cancel, self.confirm = button("Cancel", self.reject), button("Import", self._import)
        for each in (self.previous, self.next, self.cancel, self.confirm):
            each.setAutoDefault(False)  # Enter in a field must not import what has not been seen
        side = column(self.conventions, self.remarks, self.overwrite, self.summary, row(self.cancel, self.confirm))
        side.setFixedWidth(330)
        advice = text_label("Check that the points lie on the anatomy. The wheel zooms.")
        browsing = row(self.case, self.previous, self.next)
        fill(self, row(column(self.column_section, advice, self.view, browsing), side), margin=8)
        self.resize(960, 680)
        self._read()

    def done(self, result: int) -> None:
        cancel(self._read_job, self._image_job)
        super().done(result)

    def _read(self) -> None:
        cancel(self._read_job, self._image_job)
        self._preview = None
        self.confirm.setEnabled(False)
        self.summary.setText("Reading…")
        try:
            snapshot, files = self._project.snapshot(), self._files
            conventions = replace(self.conventions.chosen, columns=self.columns.columns)
            spacing = self.conventions.spacing
        except InputError as error:
            self._fail(str(error))
            return
        self._read_job = self._workspace.jobs.run(
            "Reading landmarks",
            lambda progress: read_for_import(snapshot, files, conventions, spacing, progress),
            self._present,
            failed=self._fail,
        )

    def _fail(self, message: str) -> None:
        self._present(ImportPreview(self._project.template, None, {}, [message], []))

    def _present(self, preview: ImportPreview) -> None:
        self._preview = preview
        self.conventions.describe(preview.example, preview.wanted)
        if preview.table:
            self.columns.show_sample(preview.table)
            self.column_section.show()
            if "columns" in preview.wanted or not preview.found:
                self.column_section.heading.setChecked(True)
        remarks = [f"Left out: {problem}" for problem in preview.problems] + preview.notes
        self.remarks.setPlainText("\n\n".join(remarks[:_MOST_REMARKS]))
        self.case.offer((marking.title, marking) for marking in preview.found)
        self._show_case()
        self._count()

    def _step(self, by: int) -> None:
        if count := self.case.count():
            self.case.setCurrentIndex((self.case.currentIndex() + by) % count)
            self._show_case()

    def _show_case(self) -> None:
        cancel(self._image_job)
        preview = self._preview
        if preview is None or not preview.found:
            self.view.draw(np.empty((0, 2)), Topology(0))
            return
        found = preview.found[self.case.value]

        def paint(backdrop: PreviewImage) -> None:
            size = self.view.set_backdrop(backdrop)
            self.view.frame(-0.05 * size, 1.1 * size, backdrop.aspect)
            self.view.draw(found.points, preview.template.topology)

        def read(_: Progress) -> PreviewImage:
            return PreviewImage.of(read_image(found.image, found.frame), _LONGEST_SIDE)

        self._image_job = self._workspace.jobs.run(None, read, paint, failed=self.remarks.setPlainText)

    def _with_hand_work(self) -> list[Marking]:
        markings = self._preview.found if self._preview else {}
        return [marking for marking in markings if self._project.has_hand_work_for(*marking)]

    def _wanted(self) -> list[Marking]:
        kept = set() if self.overwrite.isChecked() else set(self._with_hand_work())
        return [marking for marking in (self._preview.found if self._preview else {}) if marking not in kept]

    def _count(self) -> None:
        if self._preview is None:
            return
        wanted, worked_on = self._wanted(), len(self._with_hand_work())
        self.overwrite.setVisible(worked_on > 0)
        self.overwrite.setText(f"Replace the hand work in {worked_on} of them")
        counts = {
            f"{self._preview.noun} to import": len(wanted),
            "Kept as they are": len(self._preview.found) - len(wanted),
            "Left out": len(self._preview.problems),
        }
        self.summary.setText(" ".join(f"{what}: {n}." for what, n in counts.items() if n) or "Nothing to import.")
        self.confirm.setEnabled(bool(wanted))

    def _import(self) -> None:
        workspace, project, preview, wanted = self._workspace, self._project, self._preview, self._wanted()
        assert preview is not None
        overwrite, shown, spacing = self.overwrite.isChecked(), self.case.value, self.conventions.spacing
        imported: dict[Marking, str] = {}

        def steps() -> CaseSteps:
            with project.step("Import landmarks"):
                if not project.template.landmarks:
                    project.set_template(preview.template)
                if spacing and not project.settings.spacing:
                    project.configure(spacing=spacing)
                for marking in wanted:
                    id = project.marking_for(*marking)
                    if not project.import_landmarks({id: preview.found[marking]}, overwrite):
                        imported[marking] = id
                    yield

        def ended() -> None:
            elsewhere = sum(not project.is_listed(id) for id in imported.values())
            whose = f" Of other observers or rounds: {elsewhere}; see the Observers tab." if elsewhere else ""
            workspace.messages.say(f"{preview.noun} imported: {len(imported)}.{whose}")
            if shown in imported:
                workspace.browser.show(imported[shown])

        self.accept()
        workspace.bulk.run("Importing", len(wanted), steps(), ended)
