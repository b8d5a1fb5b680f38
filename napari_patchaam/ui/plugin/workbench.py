"""The four docks together, as tabs."""

from itertools import pairwise
from typing import Any

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

from napari_patchaam.ui.canvas.napari_internals import main_window
from napari_patchaam.ui.docks.fit.dock import FitDock
from napari_patchaam.ui.docks.landmarks.dock import LandmarksDock
from napari_patchaam.ui.docks.model.dock import ModelDock
from napari_patchaam.ui.docks.study.dock import StudyDock
from napari_patchaam.ui.widgets.basics import focus_image, frame_of
from napari_patchaam.ui.workspace import Workspace

DOCKS: dict[str, Any] = {"Landmarks": LandmarksDock, "Model": ModelDock, "Fit": FitDock, "Study": StudyDock}
_WIDTH = 340


def show_docks(viewer: napari.Viewer, front: str = "Fit") -> dict[str, Any]:
    """Open those that are not open, and return all by name. An open one stays where the user has put it."""
    workspace = Workspace.of(viewer)
    window = main_window(workspace.viewer)
    docks: dict[str, Any] = {name: window.findChild(kind) for name, kind in DOCKS.items()}
    lacking = [name for name, dock in docks.items() if dock is None]
    for name in lacking:
        docks[name] = _add(workspace, name)
    frames = {name: frame_of(dock) for name, dock in docks.items()}
    for name, frame in frames.items():
        frame.setWindowTitle(name)  # with the plugin's name added, the tabs are cut short
    if len(lacking) >= len(DOCKS) - 1:
        for before, frame in pairwise(frames.values()):
            window.tabifyDockWidget(before, frame)
        window.resizeDocks([frames["Fit"]], [_WIDTH], Qt.Orientation.Horizontal)
    frames[front].show()
    frames[front].raise_()
    focus_image(workspace)
    return docks


def _add(workspace: Workspace, name: str) -> QWidget:
    """Under the name that the Plugins menu gives it, which then shows and hides this one."""
    dock = DOCKS[name](workspace.viewer)
    workspace.viewer.window.add_dock_widget(dock, name=f"{name} (Patch-AAM)", tabify=True)
    return dock
