"""The Fit dock: go through the cases, fit and correct them, measure and export."""

from typing import Any

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabWidget

from napari_patchaam.project.project import Project
from napari_patchaam.ui.docks.common.dock import CaseDock
from napari_patchaam.ui.widgets.basics import Panel, action_button, action_check_box, check_box, fill, focus_image, row
from napari_patchaam.ui.widgets.forms import TextField, form, scrolling
from napari_patchaam.ui.workspace import Workspace

from .case_list import CaseList
from .export_panel import ExportPanel
from .measurements_panel import MeasurementsPanel
from .spacing_panel import SpacingPanel


class OptionsPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.proposals = check_box(
            "Propose landmarks", lambda on: self._configure(proposals=on), "Switch off for unbiased marking"
        )
        self.ellipses = action_check_box(workspace, "ellipses", "Uncertainty ellipses")
        self.overlay = action_check_box(workspace, "hide", "Overlay")
        self.annotator = TextField(lambda: focus_image(workspace))
        self.annotator.setToolTip("Recorded with each case that you accept")
        self.annotator.editingFinished.connect(lambda: self._configure(annotator=self.annotator.text().strip() or None))
        fill(self, self.proposals, self.ellipses, self.overlay, form({"Your name": self.annotator}))

    def refresh(self) -> None:
        if project := self.state.project:
            self.proposals.setChecked(project.settings.proposals)
            self.ellipses.setChecked(self.state.show_ellipses)
            self.overlay.setChecked(self.workspace.canvas.overlay_visible)
            self.annotator.setPlaceholderText(project.annotator)
            if not self.annotator.hasFocus():
                self.annotator.setText(project.settings.annotator or "")

    def _configure(self, **changes: Any) -> None:
        if project := self.state.project:
            with self.messages.reporting():
                project.configure(**changes)


class FitDock(CaseDock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        workspace = Workspace.of(napari_viewer)
        titles = {"fit": "Fit", "reseat": "Re-seat", "doubtful": "Doubtful", "fit all": "Fit all"}
        buttons = {name: action_button(workspace, name, title) for name, title in titles.items()}
        tabs = QTabWidget()
        tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        super().__init__(workspace, row(*buttons.values()), tabs)
        self.buttons, self.tabs = buttons, tabs
        self.cases, self.options = CaseList(workspace), OptionsPanel(workspace)
        self.measurements = MeasurementsPanel(workspace)
        self.spacing = SpacingPanel(workspace)
        self.export = ExportPanel(workspace)
        tabs.addTab(self.cases, "Cases")
        tabs.addTab(scrolling(self.measurements, self.spacing), "Measure")
        tabs.addTab(scrolling(self.export), "Export")
        tabs.addTab(scrolling(self.options), "Options")

    def starts_here(self, project: Project) -> bool:
        return bool(project.model or project.accepted_ids())
