"""All that the docks need and that napari has no public way to."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import napari
import numpy as np
from napari.layers import Layer, Points, Vectors
from qtpy.QtWidgets import QMainWindow, QWidget


def main_window(viewer: napari.Viewer) -> QMainWindow:
    return viewer.window._qt_window


def canvas_widget(viewer: napari.Viewer) -> QWidget:
    return viewer.window._qt_viewer.canvas.native


def add_unselected(viewer: napari.Viewer, layer: Layer) -> None:
    """Showing a new layer's controls is a good part of the time that napari takes to add it."""
    before, viewer.layers._activate_on_insert = viewer.layers._activate_on_insert, False
    try:
        viewer.add_layer(layer)
    finally:
        viewer.layers._activate_on_insert = before


def visual_of(viewer: napari.Viewer, layer: Layer) -> Any:
    """The vispy node that draws `layer`, and owns its OpenGL objects."""
    return _painter_of(viewer, layer).node


def keep_shader(viewer: napari.Viewer, layer: Vectors) -> None:
    """Stop the layer's visual from compiling its shader again whenever its data changes.

    vispy 0.17 makes a new, identical colour function each time, which costs more than all the rest of a drag's frame.
    """
    mesh = visual_of(viewer, layer)
    if build := getattr(mesh, "_build_color_transform", None):
        unchanged_rgba = build(np.zeros((1, 3, 4)))
        mesh._build_color_transform = lambda colours: unchanged_rgba


def draw_markers_only(viewer: napari.Viewer, layer: Points) -> None:
    """For a layer that never has text or a selection: napari would set both up again whenever a point moves."""
    painter = _painter_of(viewer, layer)
    for part in (painter.node.text, painter.node.selection_markers, painter.node.highlight_lines):
        part.visible = False
    painter.reset = painter._on_canvas_size_limits_change  # the only part of it that depends on the data


@contextmanager
def same_extent(viewer: napari.Viewer, layer: Layer) -> Iterator[None]:
    """While `layer` gets data that covers the same image, spare napari from working out its axes and place again."""
    painter = _painter_of(viewer, layer)
    painter._on_matrix_change = lambda: None
    try:
        with layer.events.data.blocker(viewer._on_layers_change):
            yield
    finally:
        del painter._on_matrix_change


def _painter_of(viewer: napari.Viewer, layer: Layer) -> Any:
    return viewer.window._qt_viewer.canvas.layer_to_visual[layer]
