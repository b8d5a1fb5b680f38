"""All that the docks need and that napari has no public way to."""

from importlib.metadata import version
from typing import Any

import napari
import numpy as np
from napari.layers import Layer, Vectors
from qtpy.QtWidgets import QMainWindow, QWidget

_TESTED_VERSIONS = {"napari": ["0", "10"], "vispy": ["0", "17"]}


def main_window(viewer: napari.Viewer) -> QMainWindow:
    return viewer.window._qt_window


def canvas_widget(viewer: napari.Viewer) -> QWidget:
    return viewer.window._qt_viewer.canvas.native


def layer_panels(viewer: napari.Viewer) -> list[QWidget]:
    return [viewer.window._qt_viewer.dockLayerControls, viewer.window._qt_viewer.dockLayerList]


class Workarounds:
    """For our own layers. They rely on private parts, so they do nothing on untested versions of napari or vispy."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self._viewer = viewer
        self._enabled = all(version(name).split(".")[:2] == tested for name, tested in _TESTED_VERSIONS.items())
        self.kept_visuals: list[Any] = []

    def apply(self, layer: Layer) -> None:
        if not self._enabled:
            return
        visual = self._viewer.window._qt_viewer.canvas.layer_to_visual[layer].node
        # If napari frees the OpenGL objects of a removed layer, a later frame can crash.
        self.kept_visuals.append(visual)
        if isinstance(layer, Vectors):
            # vispy would compile the same shader again for each frame of a drag, which doubles the frame's work.
            unchanged_rgba = visual._build_color_transform(np.zeros((1, 3, 4)))
            visual._build_color_transform = lambda colours: unchanged_rgba
