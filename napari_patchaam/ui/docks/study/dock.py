"""The Study dock: measure, compare groups, and export."""

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabWidget

from napari_patchaam.project.project import Project
from napari_patchaam.ui.docks.common.dock import CaseDock
from napari_patchaam.ui.docks.groups.tab import GroupsTab
from napari_patchaam.ui.widgets.forms import scrolling
from napari_patchaam.ui.workspace import Workspace

from .export_panel import ExportPanel
from .measuring.panel import MeasurementsPanel
from .spacing_panel import SpacingPanel


class StudyDock(CaseDock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        workspace = Workspace.of(napari_viewer)
        tabs = QTabWidget()
        tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        super().__init__(workspace, tabs)
        self.tabs = tabs
        self.measurements = MeasurementsPanel(workspace)
        self.spacing = SpacingPanel(workspace)
        self.export = ExportPanel(workspace)
        tabs.addTab(scrolling(self.measurements, self.spacing), "Measure")
        self.groups = GroupsTab(workspace)
        tabs.addTab(self.groups, "Groups")
        tabs.addTab(scrolling(self.export), "Export")

    def starts_here(self, project: Project) -> bool:
        return False
