"""Starting the viewer with the docks."""

from pathlib import Path
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import Qt

from napari_patchaam.ui.canvas.napari_internals import main_window
from napari_patchaam.ui.docks.common.case_bar import open_samples
from napari_patchaam.ui.docks.fit import dock as fit_dock  # noqa: F401 (once loaded, the docks are filled at once)
from napari_patchaam.ui.docks.landmarks import dock as landmarks_dock  # noqa: F401 (once loaded, the docks are filled at once)
from napari_patchaam.ui.docks.model import dock as model_dock  # noqa: F401 (once loaded, the docks are filled at once)
from napari_patchaam.ui.docks.study import dock as study_dock  # noqa: F401 (once loaded, the docks are filled at once)
from napari_patchaam.ui.widgets.basics import focus_image
from napari_patchaam.ui.workspace import Workspace

PLUGIN = "napari-patchaam"
DOCKS = ("Landmarks", "Model", "Fit", "Study")
_STAND_IN = "Opening the synthetic chests"


def show_docks(viewer: napari.Viewer) -> dict[str, Any]:
    """The docks by name, as tabs at the right."""
    workspace = Workspace.of(viewer)
    frames, docks = {}, {}
    for name in DOCKS:
        frames[name], entry = workspace.viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)
        docks[name] = entry.dock
        frames[name].setWindowTitle(name)  # with the plugin's name added, the tabs are cut short
    main_window(workspace.viewer).resizeDocks([frames["Fit"]], [entry.sizeHint().width()], Qt.Orientation.Horizontal)
    frames["Fit"].raise_()
    focus_image(workspace)
    return docks


def gui(folder: str | Path | None = None) -> None:
    """Open the viewer, on `folder` if one is given, and return when it is closed."""
    workspace = _new_workspace()
    if folder is not None:
        workspace.opener.open(folder)
    napari.run()


def demo() -> None:
    """Open the viewer on a writable copy of the synthetic chests, and return when it is closed."""
    open_samples(_new_workspace())
    napari.run()


def _new_workspace() -> Workspace:
    viewer = napari.Viewer(title="Patch-AAM")
    show_docks(viewer)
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
