"""The everyday tool: a click places or selects a landmark, and a drag moves a landmark, a contour or the shape."""

from collections.abc import Callable

import numpy as np

from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.store.case import Case
from napari_patchaam.ui.canvas.overlay import doubtful
from napari_patchaam.ui.controllers.browser import CaseBrowser
from napari_patchaam.ui.controllers.fitting import FitController
from napari_patchaam.ui.state.listing import objection
from napari_patchaam.ui.state.messages import Messages
from napari_patchaam.ui.state.view_state import ViewState

from .base import REACH, Drag, MousePress, Tool


class CorrectTool(Tool):
    can_skip = True

    def __init__(self, state: ViewState, messages: Messages, fitting: FitController, browser: CaseBrowser) -> None:
        super().__init__(state)
        self._messages, self._fitting, self._browser = messages, fitting, browser
        self._after = -1
        """Placing carries on after this landmark."""
        self._questioned: Case | None = None
        """The user was asked to confirm accepting this."""
        state.case_opened.connect(self.restart)

    @property
    def target(self) -> int | None:
        case, selected = self.state.case, self.state.selected
        if case is None:
            return None
        if selected is not None and not case.placed[selected]:
            return selected
        return case.next_unplaced(self._after)

    @property
    def prompt(self) -> str:
        case = self.state.case
        if case is None:
            return ""
        if case.absent:
            return "The image does not show this object. Press Absent again to take that back."
        if self.target is not None:
            on_contour = self.state.topology.membership[self.target].any()
            return "Click it, or press T to trace its whole contour." if on_contour else "Click it on the image."
        if case.status == Status.ACCEPTED:
            return "Drag a landmark to change this accepted case."
        count = doubtful(case).sum()
        sentences = ["Drag what is wrong, then press Enter."]
        if count > 1:
            sentences.append(f"D goes through the {count} doubtful.")
        if case.alternatives and self.state.project and self.state.project.can_fit:
            sentences.append("A shows another reading.")
        return " ".join(sentences)

    def grab(self, press: MousePress) -> Callable[[], Drag] | None:
        _, case = self.state.editing()
        if press.control and case.placed.any():
            return lambda: ShapeDrag(self.state, self._fitting, press)
        movable = np.where(case.frozen[:, None], np.nan, case.points)
        if (index := press.nearest(movable)) is not None:
            return lambda: PointDrag(self.state, self._fitting, press, [index])
        if ends := _edge_under(press, movable, self.state.topology.edges):
            return lambda: PointDrag(self.state, self._fitting, press, ends)
        return None

    def click(self, press: MousePress) -> None:
        project, case = self.state.editing()
        target = self.target
        # Landmarks may lie close together, so while one is asked for only a direct hit selects another.
        index = press.nearest(case.points, REACH if target is None or press.right else REACH / 3)
        if press.right:
            if index is not None:
                self.state.select(index)
                self.unpin()
        elif index is None and (other := self._object_under(press)):
            self._browser.show(other.id)
        elif target is not None and index is None and self.state.on_image(press.point):
            project.place(case.id, target, press.point)
            self._after = target
            self.state.select(target)
            self._messages.withdraw(self)
            self.refit_if_complete()
        else:
            self.state.select(index)
            if target is not None and index is not None:  # Unnoticed, it would shift every later click by one.
                names = project.template.landmarks
                self._messages.say(f"That click selected {names[index]}; it did not place {names[target]}.", owner=self)

    def _object_under(self, press: MousePress) -> Case | None:
        """Objects may touch, so halfway through placing one only a direct hit on another's landmark counts."""
        _, case = self.state.editing()
        placing = self.target is not None and case.placed.any()
        for other in self.state.other_objects:
            if press.nearest(other.points, REACH / 3 if placing else REACH) is not None:
                return other
            if not placing and _edge_under(press, other.points, self.state.topology.edges):
                return other
        return None

    def refit_if_complete(self) -> None:
        if self.target is None:
            self._fitting.refit()

    def skip(self) -> None:
        if (target := self.target) is not None:
            self._after = target
            self.state.select(None)

    def mark_missing(self, index: int | None) -> None:
        project, case = self.state.editing()
        if index is not None:
            project.mark_missing(case.id, index)
            self._after = index
            self.state.select(None)

    def unpin(self) -> None:
        project, case = self.state.editing()
        if self.state.selected is not None:
            project.unpin(case.id, self.state.selected)
            self._fitting.refit()

    def back(self) -> None:
        project, case = self.state.editing()
        if self.state.selected is not None:
            project.unplace(case.id, self.state.selected)

    def cancel(self) -> None:
        super().cancel()
        self._fitting.stop()
        self.state.select(None)

    def finish(self) -> None:
        """Accept the case, and open the next that is still to do."""
        project, case = self.state.editing()
        if self._fitting.animating or self.state.dragging:
            return
        if not (case.placed.any() or case.absent):
            self._messages.say("There is nothing to accept yet.")
            return
        if (doubt := objection(project, case)) and self._questioned is not case:
            self._questioned = case
            self._messages.say(f"{doubt} Press Enter again to accept it all the same.", owner=self)
            return
        project.accept(case.id)
        if following := self._browser.next_to_do():
            self._messages.say(f"Accepted {project.title(case.id)}.")
            self._browser.show(following)
        elif left := len(project.ids) - project.counts()[Status.ACCEPTED]:
            self._messages.say(f"Nothing more to do in this list. Not yet accepted in the folder: {left}.")
        elif project.blind:
            self._messages.say("This round is done. Go back to round 1, under Observers, to compare.")
        else:
            self._messages.say("Every case is accepted. Export is in the Study dock.")
        self.state.case_accepted.emit(case.id)

    def restart(self) -> None:
        self._after, self._questioned = -1, None
        self._messages.withdraw(self)  # the question was about another case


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


def _edge_under(press: MousePress, points: np.ndarray, edges: np.ndarray) -> list[int] | None:
    """The two ends of the stretch of contour under the pointer, the nearer first."""
    start, end = ((points[edges[:, side]] - press.point) * press.zoom for side in (0, 1))
    step = end - start
    along = np.clip(-(start * step).sum(axis=1) / np.maximum((step**2).sum(axis=1), 1e-12), 0, 1)
    distances = np.nan_to_num(np.linalg.norm(start + along[:, None] * step, axis=1), nan=np.inf)
    if not distances.size or distances.min() > REACH * 2 / 3:
        return None
    edge = distances.argmin()
    ends = edges[edge].tolist()
    return ends if along[edge] <= 0.5 else ends[::-1]
