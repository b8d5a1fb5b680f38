"""The drags that correct a marking: of a landmark, of the whole shape, and a stroke that redraws a contour."""

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.shape.correspondence import resample
from napari_patchaam.core.shape.strokes import Stretch, followed, stroked
from napari_patchaam.ui.canvas.overlay import WHITE, YELLOW, OverlayData, paths
from napari_patchaam.ui.controllers.fitting import FitController
from napari_patchaam.ui.state.view_state import ViewState

from .base import REACH, Drag, MousePress

_SHORTEST_STROKE = 2 * REACH  # on screen: anything shorter is a click with a slip of the hand
_STROKE_VERTICES = 100


class _LandmarkDrag(Drag):
    def __init__(self, state: ViewState, fitting: FitController, press: MousePress) -> None:
        self._state, self._fitting, self._press = state, fitting, press
        fitting.stop()
        self._project, self._case = state.editing()
        self._points = self._case.points

    def _show(self, points: np.ndarray) -> None:
        self._points = points
        self._state.set_preview(points)


class PointDrag(_LandmarkDrag):
    """One landmark, or both ends of a stretch of contour. The rest follow the model unless Shift is held."""

    def __init__(self, state: ViewState, fitting: FitController, press: MousePress, indices: list[int]) -> None:
        super().__init__(state, fitting, press)
        self._indices = indices
        self._follow = None if press.shift else self._project.follow(self._case.id, indices[0])
        state.selected = indices[0]

    def move(self, point: np.ndarray) -> None:
        held = self._case.points[self._indices] + (point - self._press.point)
        points = np.array(self._follow(held[0]) if self._follow else self._case.points)
        points[self._indices] = held
        self.focus = held[0] if len(held) == 1 else point
        self._show(points)

    def drop(self) -> None:
        self._project.move(self._case.id, self._points, pin=self._indices)
        if self._follow:
            self._fitting.refit(before_drag=self._case.points)


class ShapeDrag(_LandmarkDrag):
    """Moves the whole shape or, with Shift, scales and turns it about its centre."""

    def move(self, point: np.ndarray) -> None:
        case, press = self._case, self._press
        if press.shift:
            # As complex numbers on the screen, scaling and turning are one multiplication.
            to_screen = press.zoom * [1, 1j]
            centre = case.points[case.placed].mean(axis=0)
            lever = (press.point - centre) @ to_screen
            factor = (point - centre) @ to_screen / lever if abs(lever) > REACH else 1
            turned = (case.points - centre) @ to_screen * factor
            points = centre + np.column_stack([turned.real, turned.imag]) / press.zoom
        else:
            points = case.points + (point - press.point)
        self._show(np.where(case.frozen[:, None], case.points, points))

    def drop(self) -> None:
        self._project.move(self._case.id, self._points)
        self._fitting.refit()


class StrokeDrag(_LandmarkDrag):
    """A line along the true edge. On release the stretch of contour that it matches is pinned to it."""

    def __init__(self, state: ViewState, fitting: FitController, press: MousePress) -> None:
        super().__init__(state, fitting, press)
        case = self._case
        # On the screen pixels are square, as the matching needs.
        self._stroke = press.point[None] * press.zoom
        self._shape = np.where(case.frozen[:, None], np.nan, case.points) * press.zoom
        # A landmark that was just dragged is still selected, but says nothing of what is meant next.
        self._meant = None if state.selected is None or case.held[state.selected] else state.selected
        self._stretch: Stretch | None = None

    def move(self, point: np.ndarray) -> None:
        self._stroke = np.vstack([self._stroke, point * self._press.zoom])
        self._stretch = stroked(self._shape, self._state.topology, self._stroke, self._meant)
        self._state.overlay_changed.emit()

    def overlay(self) -> OverlayData:
        """The stroke, and in white the stretch that it would move."""
        taken = self._shape[self._stretch.indices] if self._stretch else self._stroke[:1]
        # A steady number of segments keeps redrawing quick.
        lines = np.array([resample(line, _STROKE_VERTICES, closed=False) for line in (taken, self._stroke)])
        return paths(lines / self._press.zoom, np.array([WHITE, YELLOW]))

    def drop(self) -> None:
        project, case = self._state.editing()
        if np.ptp(self._stroke, axis=0).max() < _SHORTEST_STROKE:
            return
        if self._stretch is None:
            raise InputError("No contour that can move lies near that stroke.")
        zoom = self._press.zoom
        follow = project.follow_stretch(case.id)

        def follow_on_screen(shape: np.ndarray, moved: np.ndarray, places: np.ndarray) -> np.ndarray:
            return follow(shape / zoom, moved, places / zoom) * zoom

        stretch, shape = followed(self._shape, self._state.topology, self._stroke, self._stretch, follow_on_screen)
        points = np.where(case.held[:, None], case.points, shape / zoom)
        points[stretch.indices] = stretch.points / zoom
        with project.step("Stroke"):
            project.move(case.id, points, pin=stretch.indices)
        self._state.select(None)
        self._fitting.refit()
