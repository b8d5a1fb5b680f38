"""The everyday tool: a click places or selects a landmark, and a drag moves a landmark, a contour or the shape."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from napari_patchaam.formats.landmarks.provenance import State, Status
from napari_patchaam.project.store.case import Case
from napari_patchaam.ui.canvas.mouse import REACH, Drag, MousePress, Tool, on_image
from napari_patchaam.ui.canvas.overlay import doubtful

if TYPE_CHECKING:
    from napari_patchaam.ui.workspace.workspace import Workspace

_AGAIN = "Press Enter again to accept it all the same."


class CorrectTool(Tool):
    can_skip = True

    def __init__(self, ws: Workspace) -> None:
        super().__init__(ws)
        self._after = -1
        """Placing carries on after this landmark."""
        self._questioned: Case | None = None
        self.last_doubtful: int | None = None
        ws.case_opened.connect(self.restart)

    @property
    def target(self) -> int | None:
        case, selected = self.ws.case, self.ws.selected
        if case is None:
            return None
        if selected is not None and not case.placed[selected]:
            return selected
        return case.next_unplaced(self._after)

    @property
    def prompt(self) -> str:
        case = self.ws.case
        if case is None:
            return ""
        if self.target is not None:
            on_contour = self.ws.topology.membership[self.target].any()
            return "Click it, or press T to trace its whole contour." if on_contour else "Click it on the image."
        if case.status == Status.ACCEPTED:
            return "Drag a landmark to change this accepted case."
        count = doubtful(case).sum()
        return "Drag what is wrong, then press Enter." + (f" D goes through the {count} doubtful." if count > 1 else "")

    def grab(self, press: MousePress) -> Callable[[], Drag] | None:
        ws = self.ws
        _, case = ws.editing()
        if press.control and case.placed.any():
            return lambda: ShapeDrag(ws, press)
        loose = np.where(case.frozen[:, None], np.nan, case.points)
        if (index := press.nearest(loose)) is not None:
            return lambda: PointDrag(ws, press, [index])
        if ends := _edge_under(press, loose, ws.topology.edges):
            return lambda: PointDrag(ws, press, ends)
        return None

    def click(self, press: MousePress) -> None:
        ws = self.ws
        project, case = ws.editing()
        target = self.target
        # Landmarks may lie close together, so while one is asked for only a direct hit selects another.
        index = press.nearest(case.points, REACH if target is None or press.right else REACH / 3)
        if press.right:
            if index is not None:
                ws.select(index)
                self.unpin()
        elif target is not None and index is None and on_image(ws, press.point):
            project.place(case.id, target, press.point)
            self._after = target
            ws.select(target)
            if self.target is None:
                ws.fitter.refit()
        else:
            ws.select(index)

    def skip(self) -> None:
        if (target := self.target) is not None:
            self._after = target
            self.ws.select(None)

    def mark_missing(self) -> None:
        project, case = self.ws.editing()
        index = self.ws.active_landmark
        if index is not None:
            project.mark_missing(case.id, index)
            self._after = index
            self.ws.select(None)

    def unpin(self) -> None:
        project, case = self.ws.editing()
        if self.ws.selected is not None:
            project.unpin(case.id, self.ws.selected)
            self.ws.fitter.refit()

    def back(self) -> None:
        project, case = self.ws.editing()
        if self.ws.selected is not None:
            project.unplace(case.id, self.ws.selected)

    def cancel(self) -> None:
        self.ws.mouse.abandon()
        self.ws.fitter.stop()
        self.ws.select(None)

    def finish(self) -> None:
        """Accept the case, and open the next that is still to do."""
        ws = self.ws
        project, case = ws.editing()
        if ws.fitter.live or ws.mouse.dragging:
            return
        if not case.placed.any():
            ws.say("There is nothing to accept yet.")
            return
        if (objection := _objection(case)) and self._questioned is not case:
            self._questioned = case
            ws.say(f"{objection} {_AGAIN}")
            return
        project.accept(case.id)
        if following := ws.browser.next_to_do():
            ws.say(f"Accepted {case.id}.")
            ws.show_case(following)
        elif left := len(project.ids) - project.counts()[Status.ACCEPTED]:
            ws.say(f"Nothing more to do in this list. Not yet accepted in the folder: {left}.")
        else:
            ws.say("Every case is accepted. Export is in the Fit dock.")

    def restart(self) -> None:
        self._after, self._questioned = -1, None
        if self.ws.message.endswith(_AGAIN):  # it was about another case
            self.ws.say("")


class _LandmarkDrag(Drag):
    def __init__(self, ws: Workspace, press: MousePress) -> None:
        self._ws, self._press = ws, press
        ws.fitter.stop()
        self._project, self._case = ws.editing()
        self._points = self._case.points

    def _show(self, points: np.ndarray) -> None:
        self._points = points
        self._ws.preview(points)


class PointDrag(_LandmarkDrag):
    """One landmark, or both ends of a stretch of contour. The rest follow the model unless Shift is held."""

    def __init__(self, ws: Workspace, press: MousePress, indices: list[int]) -> None:
        super().__init__(ws, press)
        self._indices = indices
        self._follow = None if press.shift else self._project.follow(self._case.id, indices[0])
        ws.selected = indices[0]

    def move(self, point: np.ndarray) -> None:
        held = self._case.points[self._indices] + (point - self._press.point)
        points = np.array(self._follow(held[0]) if self._follow else self._case.points)
        points[self._indices] = held
        self._show(points)

    def drop(self) -> None:
        self._project.move(self._case.id, self._points, pin=self._indices)
        if self._follow:
            self._ws.fitter.refit()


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
        self._ws.fitter.refit()


def _objection(case: Case) -> str:
    if case.status == Status.ACCEPTED:
        return ""
    if unplaced := np.count_nonzero(case.states == State.UNPLACED):
        return f"Not placed: {unplaced} of {len(case.states)} landmarks."
    return f"This is only a guess: {case.why_not_found}." if case.status == Status.PREDICTED and not case.found else ""


def _edge_under(press: MousePress, points: np.ndarray, edges: np.ndarray) -> list[int] | None:
    """The two ends of the stretch of contour under the pointer, the nearer first."""
    start, end = ((points[edges[:, side]] - press.point) * press.zoom for side in (0, 1))
    step = end - start
    along = np.clip(-(start * step).sum(axis=1) / np.maximum((step**2).sum(axis=1), 1e-12), 0, 1)
    distances = np.nan_to_num(np.linalg.norm(start + along[:, None] * step, axis=1), nan=np.inf)
    if not distances.size or distances.min() > REACH * 2 / 3:
        return None
    edge = distances.argmin()
    return edges[edge, :: 1 if along[edge] <= 0.5 else -1].tolist()
