"""Choosing the study groups, comparing their shapes, and saving the result."""

from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt, Signal

from napari_patchaam.core.errors import Progress
from napari_patchaam.project.groups.comparison import ShapeComparison, compare_shapes
from napari_patchaam.project.groups.members import runs_of
from napari_patchaam.project.groups.report import write_comparison
from napari_patchaam.ui.state.jobs import Job, cancel, is_active
from napari_patchaam.ui.widgets.basics import Panel, button, check_box, column, fill, notice, row, show_text, text_label
from napari_patchaam.ui.widgets.forms import CollapsibleSection, ComboBox
from napari_patchaam.ui.workspace import Workspace

from .comparison_view import ComparisonView

_FOLDER_NAME = "groups"
_OPTIONS = {
    "size": ("Allow for size", "Compare the groups as if all cases had the same centroid size"),
    "slide": ("Let landmarks slide", "Along their contours, between key points. It needs contours that have some"),
    "predictions": ("Count cases not yet accepted", "In all statistics, those of exports too"),
    "excluded": ("Count excluded cases", "In all statistics, those of exports too"),
}


class ComparisonPanel(Panel):
    compared = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._job: Job | None = None
        self._names: tuple[str, ...] | None = None
        self._member_ids: set[str] = set()
        self._outdated = self._can_slide = False
        self.by = ComboBox(lambda: self._configure("by", self.by.value))
        self.by.setToolTip("The covariate whose values are the study groups")
        self.compare = button("Compare", self._compare, "Plot the shapes, and test whether the groups differ")
        self.options = {
            name: check_box(text, partial(self._configure, name), tip) for name, (text, tip) in _OPTIONS.items()
        }
        self.section = CollapsibleSection("Options", column(*self.options.values()))
        self.outdated, self.view, self.findings = notice(), ComparisonView(workspace), text_label()
        self.findings.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.save = button("Save tables and figures", self._save, f"Into the folder “{_FOLDER_NAME}”")
        fill(self, row(self.by, self.compare), self.section, self.outdated, self.view, self.findings, self.save)
        self.state.project_opened.connect(self._on_project)
        self.state.template_changed.connect(self._on_template)
        self.state.listing_changed.connect(self._withdraw_if_blind)
        self.state.cases_changed.connect(self._on_cases)
        for signal in (self.state.study_changed, self.state.settings_changed):
            signal.connect(self._outdate)
        self._on_project()

    def refresh(self) -> None:
        project = self.state.project
        self.setEnabled(project is not None and not project.blind)
        if project is None:
            return
        if project.covariate_names != self._names:
            self._names = project.covariate_names
            self.by.offer([("No groups", None), *((f"Groups by {name}", name) for name in self._names)])
        self.by.value = project.comparison.by
        for name, box in self.options.items():
            box.setChecked(getattr(project.comparison, name))
        self.options["slide"].setEnabled(self._can_slide or project.comparison.slide)
        running, shown = is_active(self._job), self.view.comparison is not None
        self.compare.setEnabled(not running)
        self.save.setVisible(shown)
        self.save.setEnabled(not (running or self._outdated))
        show_text(self.outdated, "The study has changed: compare again." * (shown and self._outdated and not running))

    def _on_project(self) -> None:
        self._on_template()
        self._show(None)

    def _on_template(self) -> None:
        self._can_slide = bool(self.state.project and runs_of(self.state.project.template))

    def _withdraw_if_blind(self) -> None:
        if self.state.project and self.state.project.blind:
            cancel(self._job)
            self._show(None)

    def _on_cases(self, ids: tuple[str, ...]) -> None:
        """Merely going through the cases makes predictions, which seldom matter here."""
        project = self.state.project
        assert project is not None
        if project.comparison.predictions or any(id in self._member_ids or project.summary(id).trains for id in ids):
            self._outdate()

    def _outdate(self) -> None:
        self._outdated = True

    def _configure(self, name: str, value: object) -> None:
        assert self.state.project is not None
        with self.messages.reporting():
            self.state.project.configure_comparison(**{name: value})
            if name == "by" or self.view.comparison:
                self._compare()
        self.refresh()

    def _compare(self) -> None:
        assert self.state.project is not None
        snapshot = self.state.project.snapshot()
        cancel(self._job)
        self._outdated = False
        self.messages.warn("")

        def work(progress: Progress) -> ShapeComparison:
            return compare_shapes(snapshot, progress=progress)

        def ended() -> None:
            self._outdated |= job is self._job and job.cancelled
            self.state.refresh()

        show, refuse = self.while_open(self._show), self.while_open(self._refuse)
        job = self._job = self.jobs.run("Comparing", work, show, failed=refuse, ended=ended)
        self.refresh()

    def _refuse(self, cause: str) -> None:
        self._show(None)
        show_text(self.findings, f"Nothing was compared: {cause}.")

    def _show(self, comparison: ShapeComparison | None) -> None:
        self.view.set_comparison(comparison)
        self._member_ids = {member.id for member in comparison.members} if comparison else set()
        show_text(self.findings, str(comparison or ""))
        if comparison:
            self.messages.warn_of(comparison.problems)
            self.compared.emit()

    def _save(self) -> None:
        def done(written: list[Path]) -> None:
            self.messages.say(f"Saved in {written[0].parent}.")

        comparison, project = self.view.comparison, self.state.project
        assert comparison is not None and project is not None
        self.jobs.run("Saving", lambda _: write_comparison(comparison, project.folder / _FOLDER_NAME), done)
