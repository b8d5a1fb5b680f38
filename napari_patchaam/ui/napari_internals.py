"""All that the docks need and that napari has no public way to."""

from typing import Any

import napari
import numpy as np
from napari.layers import Layer
from qtpy.QtWidgets import QMainWindow


def main_window(viewer: napari.Viewer) -> QMainWindow:
    return viewer.window._qt_window


def visual_of(viewer: napari.Viewer, layer: Layer) -> Any:
    """The vispy node that draws `layer`, and owns its OpenGL objects."""
    return viewer.window._qt_viewer.canvas.layer_to_visual[layer].node


def keep_shader(mesh: Any) -> None:
    """Stop a Vectors layer's visual from compiling its shader again whenever its data changes.

    vispy 0.17 makes a new, identical colour function each time, which costs more than all the rest of a drag's frame.
    """
    if build := getattr(mesh, "_build_color_transform", None):
        unchanged_rgba = build(np.zeros((1, 3, 4)))
        mesh._build_color_transform = lambda colours: unchanged_rgba
