"""The Fit dock: go through the cases, fit and correct them, measure and export."""

from typing import Any

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabWidget

from napari_patchaam.project.project import Project
from napari_patchaam.ui.docks.common.dock import CaseDock
from napari_patchaam.ui.tools.actions import ACTIONS
from napari_patchaam.ui.widgets.basics import Panel, TextField, action_button, check_box, fill, focus_image, row
from napari_patchaam.ui.widgets.forms import form, scrolling
from napari_patchaam.ui.workspace.workspace import Workspace

from .case_list import CaseList
from .export_panel import ExportPanel
from .measurements_panel import MeasurementsPanel
from .spacing_panel import SpacingPanel


class OptionsPanel(Panel):
    def __init__(self, ws: Workspace) -> None:
        super().__init__(ws)
        self.proposals = check_box(
            "Propose landmarks", lambda on: self._configure(proposals=on), "Switch off for unbiased marking"
        )
        self.ellipses = check_box(
            "Uncertainty ellipses", lambda _: ACTIONS["ellipses"](ws), ACTIONS["ellipses"].tooltip
        )
        self.overlay = check_box("Overlay", lambda _: ACTIONS["hide"](ws), ACTIONS["hide"].tooltip)
        self.annotator = TextField(lambda: focus_image(ws))
        self.annotator.setToolTip("Recorded with each case that you accept")
        self.annotator.editingFinished.connect(lambda: self._configure(annotator=self.annotator.text().strip() or None))
        fill(self, self.proposals, self.ellipses, self.overlay, form({"Your name": self.annotator}))

    def refresh(self) -> None:
        if project := self.ws.project:
            self.proposals.setChecked(project.settings.proposals)
            self.ellipses.setChecked(self.ws.ellipses)
            self.overlay.setChecked(self.ws.stage.overlay_visible)
            self.annotator.setPlaceholderText(project.annotator)
            if not self.annotator.hasFocus():
                self.annotator.setText(project.settings.annotator or "")

    def _configure(self, **changes: Any) -> None:
        if project := self.ws.project:
            with self.ws.reporting():
                project.configure(**changes)


class FitDock(CaseDock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        ws = Workspace.of(napari_viewer)
        titles = {"fit": "Fit", "reseat": "Re-seat", "doubtful": "Doubtful", "fit all": "Fit all"}
        buttons = {name: action_button(ws, name, title) for name, title in titles.items()}
        tabs = QTabWidget()
        tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        super().__init__(ws, row(*buttons.values()), tabs)
        self.buttons, self.tabs = buttons, tabs
        self.cases, self.options = CaseList(ws), OptionsPanel(ws)
        self.measurements, self.spacing, self.export = MeasurementsPanel(ws), SpacingPanel(ws), ExportPanel(ws)
        tabs.addTab(self.cases, "Cases")
        tabs.addTab(scrolling(self.measurements, self.spacing), "Measure")
        tabs.addTab(scrolling(self.export), "Export")
        tabs.addTab(scrolling(self.options), "Options")

    def starts_here(self, project: Project) -> bool:
        return bool(project.model or project.accepted_ids())
