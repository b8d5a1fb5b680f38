"""The two things that the docks need and that napari has no public way to."""

from typing import Any

import napari
from napari.layers import Layer
from qtpy.QtWidgets import QWidget


def main_window(viewer: napari.Viewer) -> QWidget:
    return viewer.window._qt_window


def visual_of(viewer: napari.Viewer, layer: Layer) -> Any:
    """The vispy node that draws `layer`, and owns its OpenGL objects."""
    return viewer.window._qt_viewer.canvas.layer_to_visual[layer].node
