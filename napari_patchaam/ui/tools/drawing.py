"""Tools that draw: a new contour or lone points for the template, or one of its contours on another image."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.scissors import STEP, clung
from napari_patchaam.core.shape import splines
from napari_patchaam.core.shape.correspondence import resample
from napari_patchaam.formats.template import Contour
from napari_patchaam.project import template_edits
from napari_patchaam.ui.canvas.overlay import WHITE, OverlayData, contour_colour, handles, paths
from napari_patchaam.ui.state.view_state import ViewState

from .base import Drag, MousePress, Tool


class Vertex(NamedTuple):
    point: np.ndarray
    key: bool = False
    shared: str | None = None


class ContourLayout(NamedTuple):
    curves: list[np.ndarray]
    points: np.ndarray
    anchors: dict[int, Vertex]
    """By position among the landmarks."""


class TraceTool(Tool):
    """Collects the vertices of one contour. Nothing is stored until it is finished."""

    closed = True

    def __init__(self, state: ViewState, colour: int) -> None:
        super().__init__(state)
        self.vertices: list[Vertex] = []
        self._undo_stack: list[list[Vertex]] = []
        self._colour = contour_colour(colour)

    def grab(self, press: MousePress) -> Callable[[], Drag] | None:
        return lambda: _TraceDrag(self, press)

    def click(self, press: MousePress) -> None:
        points = np.reshape([vertex.point for vertex in self.vertices], (-1, 2))
        index = press.nearest(points)
        key = press.shift or press.right
        if index == 0 and self.closed and len(points) > 2 and not key:
            self.finish()
        elif index is not None and key:
            self._undo_stack.append(list(self.vertices))
            self.vertices[index] = self._key_at(press, self.vertices[index].point)
        else:
            self.begin(press)
        self.state.refresh()

    def begin(self, press: MousePress) -> None:
        self._undo_stack.append(list(self.vertices))
        self.add(self._key_at(press, press.point) if press.shift or press.right else Vertex(press.point))

    def add(self, *vertices: Vertex) -> None:
        assert self.state.image is not None
        points = np.clip([vertex.point for vertex in vertices], 0, np.array(self.state.image.pixels.shape) - 1)
        self.vertices += [vertex._replace(point=point) for vertex, point in zip(vertices, points, strict=True)]

    def back(self) -> None:
        if self._undo_stack:
            self.vertices = self._undo_stack.pop()
            self.state.refresh()

    def undo(self) -> bool:
        drawing = bool(self._undo_stack)
        self.back()
        return drawing

    def double_click(self) -> None:
        self.leave()

    def leave(self) -> None:
        if self._drawable():
            self.finish()

    def finish(self) -> None:
        if self._drawable():
            self._store(self._layout())
        elif self.vertices:
            raise InputError("A contour needs at least two clicks, and a closed one three.")
        super().finish()

    def overlay(self) -> OverlayData:
        points = np.reshape([vertex.point for vertex in self.vertices], (-1, 2))
        keys = np.array([vertex.key for vertex in self.vertices], bool)
        overlay = handles(points[keys], "star", 16, WHITE) + handles(points[:1], "ring", 13, WHITE)
        if not self._drawable():
            return overlay + handles(points, "disc", 6, self._colour) + paths(points[None], self._colour)
        # While much of a closed contour is still to come, a preview of it would only be in the way.
        gap = np.linalg.norm(points[-1] - points[0])
        length = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
        if self.closed and gap > length / 4:
            keys[[0, -1]] = True
            curves, dots = splines.spans(points, np.flatnonzero(keys).tolist(), closed=False), points[-1:]
        else:
            curves, dots, _ = self._layout()
        # A steady number of segments keeps a long trace quick.
        curve = resample(np.concatenate(curves), 300, closed=False)
        return handles(dots, "disc", 6, self._colour) + overlay + paths(curve[None], self._colour)

    def _drawable(self) -> bool:
        return len({tuple(vertex.point) for vertex in self.vertices}) >= (3 if self.closed else 2)

    def _key_at(self, press: MousePress, point: np.ndarray) -> Vertex:
        return Vertex(point, key=True)

    def _anchors(self) -> list[int]:
        keys = {index for index, vertex in enumerate(self.vertices) if vertex.key}
        return sorted((keys or {0}) if self.closed else keys | {0, len(self.vertices) - 1})

    def _layout(self) -> ContourLayout:
        anchors = self._anchors()
        curves = splines.spans(np.array([vertex.point for vertex in self.vertices]), anchors, self.closed)
        steps = self._steps(curves)
        positions = np.cumsum([0, *steps]).tolist()
        placed = {position: self.vertices[anchor] for position, anchor in zip(positions, anchors, strict=False)}
        return ContourLayout(curves, splines.space_evenly(curves, steps, self.closed), placed)

    def _steps(self, curves: list[np.ndarray]) -> list[int]:
        raise NotImplementedError

    def _store(self, layout: ContourLayout) -> None:
        raise NotImplementedError


class _TraceDrag(Drag):
    """The line clings to the nearest edge, unless Ctrl is held. A key point stays where it was put."""

    def __init__(self, tool: TraceTool, press: MousePress) -> None:
        self._tool, self._press = tool, press
        tool.begin(press)
        *self._earlier, self._first = tool.vertices
        self._hand = self._first.point[None]

    def move(self, point: np.ndarray) -> None:
        tool, zoom, last = self._tool, self._press.zoom, self._hand[-1]
        steps = int(np.linalg.norm((point - last) * zoom) / STEP)
        if not steps:
            return
        # A quick hand leaves gaps, in which the line must cling too.
        filled = np.linspace(last, point, 2 if self._press.control else steps + 1)
        line = self._hand = np.vstack([self._hand, filled[1:]])
        if not self._press.control:
            assert tool.state.shown is not None and tool.state.shown.display is not None
            display = tool.state.shown.display
            line = clung(display.pixels, display.contrast[1] - display.contrast[0], line, zoom)
        tool.vertices = [*self._earlier, self._first] if self._first.key else list(self._earlier)
        tool.add(*map(Vertex, line[self._first.key :]))
        tool.state.overlay_changed.emit()


class AddContourTool(TraceTool):
    def __init__(self, state: ViewState) -> None:
        project, _ = state.editing()
        contours = project.template.contours
        super().__init__(state, len(contours))
        self.default_name = template_edits.unused_name("contour", [contour.name for contour in contours])
        self.name = ""
        self.count = 24

    @property
    def prompt(self) -> str:
        return (
            "Click along the contour, or drag to trace it; the line clings to edges unless Ctrl is held. "
            "Shift-click its key points (corners, tips); "
            "Shift-click a landmark to share it. Backspace takes a click back, Enter finishes."
        )

    def _key_at(self, press: MousePress, point: np.ndarray) -> Vertex:
        project, case = self.state.editing()
        index = press.nearest(case.points)
        if index is None or any(vertex.shared == project.template.landmarks[index] for vertex in self.vertices):
            return Vertex(point, key=True)
        return Vertex(case.points[index], key=True, shared=project.template.landmarks[index])

    def _steps(self, curves: list[np.ndarray]) -> list[int]:
        return splines.share_out(curves, max(self.count, 3) if self.closed else self.count - 1)

    def _store(self, layout: ContourLayout) -> None:
        project, _ = self.state.editing()
        keys = [position for position, vertex in layout.anchors.items() if vertex.key]
        shared = {position: vertex.shared for position, vertex in layout.anchors.items() if vertex.shared}
        name = self.name.strip() or self.default_name
        template = template_edits.add_contour(project.template, name, len(layout.points), self.closed, keys, shared)
        with project.step("Add contour"):
            project.set_template(template)
            _pin(self.state, template.topology.chains[-1].indices, layout.points)


class RetraceTool(TraceTool):
    """Places all the landmarks of one of the template's contours at once."""

    def __init__(self, state: ViewState, index: int, stored: Callable[[], None]) -> None:
        super().__init__(state, index)
        self._stored = stored
        project, _ = state.editing()
        self._contour = project.template.contours[index]
        self._indices = state.topology.chains[index].indices
        self._positions = _anchor_positions(self._contour)
        self.closed = self._contour.closed

    @property
    def _keys_passed(self) -> int:
        """The first click counts as one."""
        return 1 + sum(vertex.key for vertex in self.vertices[1:]) if self.vertices else 0

    @property
    def target(self) -> int | None:
        passed = self._keys_passed
        return self._indices[self._positions[passed] if passed < len(self._positions) else self._positions[0]]

    @property
    def prompt(self) -> str:
        if not self.vertices:
            return "Start at this landmark, and click or drag along its contour."
        if not self._contour.keys:
            return "Carry on, Shift-click any corners, and press Enter at the end."
        if self._keys_passed < len(self._positions) - (not self.closed):
            return "Carry on, and Shift-click this key point when you reach it."
        return "Carry on to the end, then press Enter."

    def _anchors(self) -> list[int]:
        return sorted({0, *super()._anchors()})

    def _steps(self, curves: list[np.ndarray]) -> list[int]:
        steps = _steps_between_keys(self._contour)
        return steps if len(steps) == len(curves) else splines.share_out(curves, sum(steps))

    def _store(self, layout: ContourLayout) -> None:
        wanted = len(_steps_between_keys(self._contour)) - 1
        given = len(layout.curves) - 1
        if self._contour.keys and given != wanted:
            raise InputError(f"Key points on the way round {self._contour.name}: {wanted} to Shift-click, not {given}.")
        _, case = self.state.editing()
        indices = np.roll(self._indices, -self._positions[0])
        # What was set by hand for another contour stays where it is.
        movable = ~(case.held & (self.state.topology.membership.sum(axis=1) > 1))[indices]
        _pin(self.state, indices[movable], layout.points[movable])
        self._stored()


class AddPointsTool(Tool):
    """Each click adds a lone landmark to the template, and places it."""

    name = ""

    @property
    def default_name(self) -> str:
        project, _ = self.state.editing()
        return template_edits.unused_name("point", project.template.landmarks)

    @property
    def prompt(self) -> str:
        return "Type a name, then click the point on the image. Go on with the next; Enter finishes."

    def click(self, press: MousePress) -> None:
        project, case = self.state.editing()
        if self.state.on_image(press.point) and not press.right:
            template = template_edits.add_point(project.template, self.name.strip() or self.default_name)
            with project.step("Add point"):
                project.set_template(template)
                project.place(case.id, len(template.landmarks) - 1, press.point)
            self.name = ""


def space_evenly(state: ViewState, index: int) -> None:
    """Slide a contour's landmarks along it until they are evenly spaced between its key points."""
    project, case = state.editing()
    contour = project.template.contours[index]
    positions = _anchor_positions(contour)
    indices = np.array(state.topology.chains[index].indices)
    if not case.placed[indices].all():
        raise InputError(f"Place all the landmarks of {contour.name} first.")
    curves = splines.spans(case.points[indices], positions, contour.closed)
    points = np.array(case.points)
    points[np.roll(indices, -positions[0])] = splines.space_evenly(curves, _steps_between_keys(contour), contour.closed)
    project.move(case.id, points)


def _anchor_positions(contour: Contour) -> list[int]:
    keys = {position for position, name in enumerate(contour.landmarks) if name in contour.keys}
    return sorted((keys or {0}) if contour.closed else keys | {0, len(contour.landmarks) - 1})


def _steps_between_keys(contour: Contour) -> list[int]:
    positions = _anchor_positions(contour)
    return np.diff([*positions, positions[0] + len(contour.landmarks)] if contour.closed else positions).tolist()


def _pin(state: ViewState, indices: np.ndarray | tuple[int, ...], points: np.ndarray) -> None:
    project, case = state.editing()
    moved = np.full_like(case.points, np.nan)
    moved[list(indices)] = points
    project.move(case.id, moved, pin=list(indices))
