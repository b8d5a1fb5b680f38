"""The Fit dock: go through the cases, fit and correct them, measure and export."""

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabWidget

from napari_patchaam.project.project import Project
from napari_patchaam.ui.docks.common.dock import CaseDock
from napari_patchaam.ui.docks.observers.panel import ObserversPanel
from napari_patchaam.ui.widgets.basics import action_button, row
from napari_patchaam.ui.widgets.forms import scrolling
from napari_patchaam.ui.workspace import Workspace

from .case_list import CaseList
from .export_panel import ExportPanel
from .measurements_panel import MeasurementsPanel
from .options_panel import OptionsPanel
from .spacing_panel import SpacingPanel


class FitDock(CaseDock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        workspace = Workspace.of(napari_viewer)
        titles = {"fit": "Fit", "reseat": "Re-seat", "doubtful": "Doubtful", "fit all": "Fit all"}
        buttons = {name: action_button(workspace, name, title) for name, title in titles.items()}
        tabs = QTabWidget()
        tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        tabs.setStyleSheet("QTabBar::tab { padding: 3px 4px; }")  # so that all five fit
        super().__init__(workspace, row(*buttons.values()), tabs)
        self.buttons, self.tabs = buttons, tabs
        self.cases, self.options = CaseList(workspace), OptionsPanel(workspace)
        self.measurements = MeasurementsPanel(workspace)
        self.spacing = SpacingPanel(workspace)
        self.export = ExportPanel(workspace)
        self.observers = ObserversPanel(workspace)
        tabs.addTab(self.cases, "Cases")
        tabs.addTab(scrolling(self.measurements, self.spacing), "Measure")
        tabs.addTab(scrolling(self.export), "Export")
        tabs.addTab(scrolling(self.observers), "Observers")
        tabs.addTab(scrolling(self.options), "Options")

    def starts_here(self, project: Project) -> bool:
        return bool(project.model or project.accepted_ids())
