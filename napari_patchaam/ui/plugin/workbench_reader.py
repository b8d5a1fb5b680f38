"""napari's reader contribution for what belongs in the docks and not in layers: a folder of images, or a model."""

from collections.abc import Callable
from pathlib import Path

import napari

from napari_patchaam.ui.docks.common.welcome import open_folder
from napari_patchaam.ui.workspace import Workspace

from .workbench import show_docks


def get_reader(path: str | list[str]) -> Callable[[str], list[tuple[None]]] | None:
    """None for a stack of several, or where there is no window."""
    return _open if isinstance(path, str) and napari.current_viewer() else None


def _open(path: str) -> list[tuple[None]]:
    viewer = napari.current_viewer()
    assert viewer is not None
    workspace = Workspace.of(viewer)
    if Path(path).is_dir():
        show_docks(viewer)
        open_folder(workspace, Path(path).resolve())
    else:
        show_docks(viewer, front="Model")
        workspace.training.load(Path(path))
    return [(None,)]  # napari's way to say that all went well, and there is no layer to add
