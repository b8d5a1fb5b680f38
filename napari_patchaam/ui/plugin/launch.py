"""Starting the viewer with the docks."""

from pathlib import Path
from typing import Any

import napari
import numpy as np

from napari_patchaam.ui.docks.common.welcome import open_samples
from napari_patchaam.ui.workspace import Workspace

from .window_layout import WindowLayout
from .workbench import show_docks

PLUGIN = "napari-patchaam"
_STAND_IN = "Opening the synthetic chests"


def gui(folder: str | Path | None = None) -> None:
    """Open the viewer, on `folder` if one is given, and return when it is closed."""
    workspace = _new_workspace()
    if folder is not None:
        workspace.opener.open(folder)
    napari.run()


def demo(anatomy: str = "chest") -> None:
    """Open the viewer on a writable copy of the synthetic images, and return when it is closed."""
    open_samples(_new_workspace(), anatomy)
    napari.run()


def _new_workspace() -> Workspace:
    viewer = napari.Viewer(title="Patch-AAM")
    show_docks(viewer)
    WindowLayout(viewer).restore()
    return Workspace.of(viewer)


def sample_project() -> list[tuple[Any, ...]]:
    """File > Open Sample. napari insists on being given a layer, so one stands in until the project has its own."""
    viewer = napari.current_viewer()
    assert viewer is not None
    workspace = Workspace.of(viewer)

    def remove_stand_in() -> None:
        workspace.state.case_opened.disconnect(remove_stand_in)
        if _STAND_IN in workspace.viewer.layers:
            workspace.viewer.layers.remove(_STAND_IN)

    show_docks(viewer)
    workspace.state.case_opened.connect(remove_stand_in)
    open_samples(workspace)
    return [(np.zeros((8, 8), np.uint8), {"name": _STAND_IN}, "image")]
