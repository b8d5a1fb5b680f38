"""The Fit dock: go through the cases, and fit and correct them."""

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabWidget

from napari_patchaam.project.project import Project
from napari_patchaam.ui.docks.common.dock import CaseDock
from napari_patchaam.ui.docks.observers.panel import ObserversPanel
from napari_patchaam.ui.docks.review.window import ReviewWindow
from napari_patchaam.ui.widgets.basics import action_button, row
from napari_patchaam.ui.widgets.forms import scrolling
from napari_patchaam.ui.workspace import Workspace

from .case_list import CaseList
from .options_panel import OptionsPanel


class FitDock(CaseDock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        workspace = Workspace.of(napari_viewer)
        titles = {"fit": "Fit", "reseat": "Re-seat", "doubtful": "Doubtful", "fit all": "Fit all", "review": "Review"}
        buttons = {name: action_button(workspace, name, title) for name, title in titles.items()}
        tabs = QTabWidget()
        tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        super().__init__(workspace, row(*buttons.values()), tabs)
        self.buttons, self.tabs = buttons, tabs
        self.cases, self.options = CaseList(workspace), OptionsPanel(workspace)
        self.observers = ObserversPanel(workspace)
        tabs.addTab(self.cases, "Cases")
        tabs.addTab(scrolling(self.observers), "Observers")
        tabs.addTab(scrolling(self.options), "Options")
        self.review = ReviewWindow.of(workspace)

    def starts_here(self, project: Project) -> bool:
        return bool(project.model or project.accepted_ids())
