"""Our three napari layers: the image, its contours and its handles. They are views, never storage."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import napari
import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Layer, Points, Vectors
from qtpy.QtCore import QObject, Signal

from napari_patchaam.core.shape.procrustes import placed
from napari_patchaam.ui.state.display_image import DisplayImage
from napari_patchaam.ui.state.jobs import single_shot_timer
from napari_patchaam.ui.state.view_state import ViewState

from .labels import LabelSheet
from .names import name_labels
from .napari_internals import Workarounds, canvas_widget
from .objects import dimmed, name_tag
from .overlay import OverlayData, case_overlay, selection_ring
from .windowing import Window

_LINE_WIDTH = 2.0  # on screen


def blank_layers() -> list[Layer]:
    """Make them in a worker: for its first layers, napari loads libraries."""
    image = ImageLayer(np.zeros((8, 8), np.uint8), name="Image", rgb=False, interpolation2d="linear")
    lines = Vectors(ndim=2, name="Contours", vector_style="line", opacity=1.0)
    handles = Points(ndim=2, name="Landmarks", size=1.0, border_color="black", border_width=0.15)
    for layer in image, lines, handles:
        layer.blending, layer.locked = "translucent_no_depth", True
    return [image, lines, handles]


class CaseCanvas(QObject):
    layer_made = Signal(object)

    def __init__(self, viewer: napari.Viewer, state: ViewState) -> None:
        super().__init__()
        self.viewer, self._state = viewer, state
        self.overlay_sources: dict[str, Callable[[np.ndarray], OverlayData]] = {}
        """Each adds to the overlay, given the points on screen."""
        self._display: DisplayImage | None = None
        self._shown: DisplayImage | None = None
        """What the image layer holds."""
        self._name = ""
        self._windows: dict[bool, Window] = {}
        """For plain images and for enhanced ones."""
        self.marks = OverlayData()
        """What is drawn on the image, but for the selection ring and the names."""
        self._others = OverlayData()
        self._own_change = self._resized = False
        self._watched: list[tuple[Any, Callable[..., None]]] = []
        self._leaving: list[Layer] = []
        self._draw_timer = single_shot_timer(self, 0, self._draw)
        self._removal_timer = single_shot_timer(self, 1, self._remove_next)
        self.workarounds = Workarounds(viewer)
        self.sheet = LabelSheet(canvas_widget(viewer), self.to_screen)
        self.image: Any = None
        self.lines: Any = None
        self.handles: Any = None
        state.overlay_changed.connect(self._draw)
        state.project_opened.connect(self._windows.clear)
        viewer.scene.camera.events.zoom.connect(self._on_outside_change)
        viewer.scene.camera.events.connect(self._on_camera)
        viewer.layers.events.removed.connect(self._on_outside_change)

    @property
    def layers(self) -> list[Layer]:
        return [layer for layer in (self.image, self.lines, self.handles) if layer is not None]

    def owns(self, layer: Layer) -> bool:
        # A dock's viewer hands out proxies, which are equal to their layers but not the same objects.
        return layer in self.layers + self._leaving

    @property
    def zoom(self) -> np.ndarray:
        """Screen pixels per image row and column."""
        return self.viewer.scene.camera.zoom * (np.ones(2) if self.image is None else self.image.scale)

    @property
    def overlay_visible(self) -> bool:
        return self.handles is not None and self.handles.visible

    def set_overlay_visible(self, visible: bool) -> None:
        for layer in self.layers[1:]:
            if layer.visible != visible:  # the setter redraws everything, changed or not
                layer.visible = visible

    def to_pixels(self, world: tuple[float, ...]) -> np.ndarray:
        return np.asarray(self.image.world_to_data(world), float)

    @property
    def directions(self) -> np.ndarray:
        """-1 for an axis that napari shows reversed."""
        vertical, horizontal = self.viewer.scene.camera.orientation2d
        return np.array([1 if vertical == "down" else -1, 1 if horizontal == "right" else -1])

    def to_screen(self, points: np.ndarray) -> np.ndarray:
        """Rows and columns of the canvas."""
        camera = self.viewer.scene.camera
        offsets = points * self.zoom - np.multiply(camera.center[-2:], camera.zoom)
        return offsets * self.directions + np.array(self.viewer.canvas.size) / 2

    def from_screen(self, position: np.ndarray) -> np.ndarray:
        return (position - self.to_screen(np.zeros(2))) / (self.zoom * self.directions)

    def add(self, layer: Layer) -> None:
        """Each of `blank_layers`, in turn."""
        while self._leaving:
            self._remove_next()
        with self._changing():
            self.viewer.add_layer(layer)
        if isinstance(layer, Vectors):
            self.lines = layer
        elif isinstance(layer, Points):
            self.handles = layer
        else:
            self.image = layer
        self.workarounds.apply(layer)
        watched: list[tuple[Any, Callable[..., None]]] = [
            (layer.events.mode, self._keep_mode),
            (layer.events.data, self._on_outside_change),
            (layer.events.visible, self._on_outside_change),
        ]
        if layer is self.image:
            watched.append((layer.events.contrast_limits, self._on_contrast))
        for emitter, callback in watched:
            emitter.connect(callback)
            self._watched.append((emitter, callback))
        self.layer_made.emit(layer)

    def show(self, display: DisplayImage, name: str) -> None:
        self._display = display
        self._repair()
        self.rename(name)
        if self._state.enhanced and display.enhanced:
            display = display.enhanced
        before, self._shown = self._shown, display
        if display is before:
            return
        self._resized = before is None or before.pixels.shape != display.pixels.shape
        with self._changing():
            self.image.data = display.pixels
            self.image.contrast_limits_range = display.extremes
            self.image.contrast_limits = self.window.limits(display)
            if before is None or (before.scale, before.unit) != (display.scale, display.unit):
                self._calibrate(display)
        if before is None:
            self.viewer.layers.selection.active = self.image  # so that napari shows its contrast controls

    def _calibrate(self, display: DisplayImage) -> None:
        """So that napari's scale bar is true. The same pixels stay on screen."""
        self.image.units = display.unit
        own = self.image.units[-1]
        # The camera counts in the finest unit of any layer, and so must ours.
        unit = min(each for layer in self.viewer.layers for each in layer.units if each.is_compatible_with(own))
        scale = np.multiply(display.scale, (1 * own).m_as(unit))
        camera, growth = self.viewer.scene.camera, scale / self.image.scale
        centre, zoom = tuple(camera.center[-2:] * growth), camera.zoom / growth[1]
        for layer in self.layers:
            layer.scale, layer.units = scale, unit
        camera.center, camera.zoom = centre, zoom

    @property
    def window(self) -> Window:
        return self._windows.get(self._shown is not self._display, Window())

    def set_window(self, window: Window) -> None:
        if self._shown is not None:
            self.image.contrast_limits = window.limits(self._shown)

    def rename(self, name: str) -> None:
        # A layer that was just put back has its blank name.
        if self.image is not None and (name != self._name or self._shown is None):
            self.image.name = self._name = name

    def _overlay(self) -> OverlayData:
        state, case = self._state, self._state.case
        if case is None or state.image is None:
            return OverlayData()
        points = case.points if state.preview is None else state.preview
        topology, zoom = state.topology, self.zoom
        landmarks = case_overlay(case, points, topology, state.key_points, zoom, state.selected, state.show_ellipses)
        self.marks = sum(
            (source(points) for source in self.overlay_sources.values()), self._objects(points) + landmarks
        )
        overlay = self.marks + selection_ring(points, state.selected, zoom)
        if state.show_names and state.project:
            overlay += OverlayData(labels=name_labels(state.project.template, topology, points, case.points, zoom))
        return overlay

    def _objects(self, points: np.ndarray) -> OverlayData:
        """The image's other objects, and each one's side or number."""
        project, case = self._state.editing()
        if not self._state.dragging:  # they stay as they are meanwhile, and there may be many
            self._others = OverlayData()
            for other in self._state.other_objects:
                self._others += dimmed(other.points, self._state.topology)
                self._others += name_tag(project.object_name(other.id), other.points, self.zoom, current=False)
        return self._others + name_tag(project.object_name(case.id), points, self.zoom, current=True)

    def _draw(self) -> None:
        self._draw_timer.stop()
        if self._display is None:
            return
        overlay = self._overlay()
        self.show(self._display, self._name)
        zoom = self.zoom[1]  # napari takes sizes in columns of the image
        vectors = np.stack([overlay.segments[:, 0], overlay.segments[:, 1] - overlay.segments[:, 0]], axis=1)
        # Each setter slices the layer and redraws its thumbnail, so write into the arrays and refresh once.
        with self._changing():
            for layer, data in ((self.lines, vectors), (self.handles, overlay.points)):
                if len(layer.data) == len(data):
                    layer.data[:] = data
                else:
                    layer.data = np.array(data, float)
            self.lines.edge_color[:] = overlay.segment_colours
            if self.lines.edge_width != _LINE_WIDTH / zoom:
                self.lines.edge_width = _LINE_WIDTH / zoom
            self.handles.size[:] = overlay.sizes / zoom
            self.handles.face_color[:] = overlay.colours
            self.handles.symbol[:] = overlay.symbols
            for layer in (self.lines, self.handles):
                layer.refresh(thumbnail=False, extent=self._resized, highlight=False)
        self._resized = False
        self.sheet.set_labels(overlay.labels if self.overlay_visible else (), overlay.points)

    def in_view(self, points: np.ndarray) -> bool:
        """Whether there are points, and all are on screen."""
        points = points[placed(points)]
        if not len(points):
            return False
        offsets = (points * self.image.scale - self.viewer.scene.camera.center[-2:]) * self.viewer.scene.camera.zoom
        return bool((np.abs(offsets) < 0.48 * np.array(self.viewer.canvas.size)).all())

    def look_at(self, point: np.ndarray) -> None:
        if np.isfinite(point).all() and not self.in_view(point[None]):
            self.viewer.scene.camera.center = tuple(point * self.image.scale)

    def bring_into_view(self, points: np.ndarray) -> None:
        """Pan, but only if none of the points is on screen."""
        points = points[placed(points)]
        if len(points) and not any(self.in_view(point[None]) for point in points):
            self.look_at(points.mean(axis=0))

    def show_whole(self) -> None:
        if self.image is not None:
            self.viewer.fit_to_view(layers=[self.image], margin=0.02)

    def clear(self) -> None:
        self._display = None
        self._dismiss_layers()
        self._remove_next()

    def forget(self) -> None:
        """The viewer is closing: leave its layers alone from now on."""
        self._display = self.image = self.lines = self.handles = None
        self._leaving = []

    def _dismiss_layers(self) -> None:
        for emitter, callback in self._watched:
            emitter.disconnect(callback)
        self._leaving += self.layers
        self._watched = []
        self.sheet.set_labels(())
        self.image = self.lines = self.handles = self._shown = None

    def _remove_next(self) -> None:
        """One at a time, as napari takes a while over each."""
        if self._leaving:
            if self._leaving[-1] in self.viewer.layers:
                with self._changing():
                    self.viewer.layers.remove(self._leaving[-1])
            self._leaving.pop()
            self._removal_timer.start()

    def _repair(self) -> None:
        """Put back layers that were taken out of the viewer."""
        if sum(layer in self.viewer.layers for layer in self.layers) < 3:
            self._dismiss_layers()
            for layer in blank_layers():
                self.add(layer)

    def _keep_mode(self, event: Any) -> None:
        """napari's own tools would move the layer away from what it shows, with no undo."""
        if event.source.mode != "pan_zoom":
            event.source.mode = "pan_zoom"

    def _on_contrast(self) -> None:
        """By our drag or by napari's own slider."""
        if self._shown is not None and not self._own_change:
            self._windows[self._shown is not self._display] = Window.of(self.image.contrast_limits, self._shown)

    def _on_camera(self) -> None:
        if self._display is not None:
            self.sheet.update()

    def _on_outside_change(self) -> None:
        if self._display is not None and not self._own_change:
            self._draw_timer.start()  # not at once: napari may be halfway through changing its layers

    @contextmanager
    def _changing(self) -> Iterator[None]:
        before, self._own_change = self._own_change, True
        try:
            yield
        finally:
            self._own_change = before
