"""Everything that has a key, in one table: it makes the key bindings, the buttons' tooltips and the help."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.ui.canvas.case_canvas import CaseCanvas
from napari_patchaam.ui.canvas.close_up import CloseUp
from napari_patchaam.ui.canvas.windowing import Window
from napari_patchaam.ui.controllers.browser import CaseBrowser
from napari_patchaam.ui.controllers.bulk_edits import BulkEditor, CaseSteps
from napari_patchaam.ui.controllers.enhancing import Enhancer
from napari_patchaam.ui.controllers.fitting import FitController
from napari_patchaam.ui.state.messages import Messages
from napari_patchaam.ui.state.view_state import ViewState

from .base import Tool
from .drawing import RetraceTool
from .reseating import ReseatTool
from .toolbox import Toolbox


@dataclass(frozen=True)
class Action:
    keys: tuple[str, ...]
    help: str
    run: Callable[[ActionHandler], object]
    repeats: bool = False
    """Whether holding the key down does it again and again."""

    @property
    def tooltip(self) -> str:
        return f"{self.help} ({self.keys[0]})"


@dataclass(eq=False)
class ActionHandler:
    state: ViewState
    messages: Messages
    canvas: CaseCanvas
    fitting: FitController
    browser: CaseBrowser
    bulk: BulkEditor
    tools: Toolbox
    enhancer: Enhancer
    close_up: CloseUp
    _last_doubtful: int | None = None

    @property
    def tool(self) -> Tool:
        return self.tools.current

    def trigger(self, action: Action) -> None:
        if self.state.project and (not self.state.dragging or action is ACTIONS["cancel"]):
            with self.messages.reporting():
                action.run(self)

    def active_contour(self) -> int:
        """The contour of the selected landmark, or else of the one to be placed next."""
        index = self.tools.default.target if self.state.selected is None else self.state.selected
        contours = [] if index is None else np.flatnonzero(self.state.topology.membership[index]).tolist()
        if not contours:
            raise InputError("First click a landmark of the contour.")
        return contours[0]

    def trace(self, contour: int) -> None:
        self.state.select(None)  # The ring would be taken for the place to start.
        self.tools.use(RetraceTool(self.state, contour, self.tools.default.refit_if_complete))

    def is_frozen(self, contour: int) -> bool:
        _, case = self.state.editing()
        indices = list(self.state.topology.chains[contour].indices)
        return bool(case.frozen[indices].any() and (case.frozen | ~case.placed)[indices].all())

    def toggle_frozen(self, contour: int) -> None:
        project, case = self.state.editing()
        project.freeze(case.id, project.template.contours[contour].name, not self.is_frozen(contour))

    def undo(self) -> None:
        project = self.state.project
        if project and not self.tool.undo():
            self._replay("undo", project.undo_label, project.undo_size, project.undo)

    def redo(self) -> None:
        if project := self.state.project:
            self._replay("redo", project.redo_label, project.redo_size, project.redo)

    def _replay(self, verb: str, label: str | None, size: int, replay: Callable[..., tuple[str, ...]]) -> None:
        """Undo or redo one step, which changed `size` cases."""
        self.fitting.stop()
        if label is None:
            self.messages.say(f"Nothing to {verb}.")
            return
        if size > 1:
            self.fitting.stop_all()  # its results would go on joining the step
        title, outcome = {"undo": ("Undoing", "Undone"), "redo": ("Redoing", "Redone")}[verb]
        touched: list[str] = []

        def steps() -> CaseSteps:
            for _ in range(max(size, 1)):
                touched.extend(replay(limit=1))
                yield

        def ended() -> None:
            part = f", in {len(touched)} of {size} cases" if len(touched) < size else ""
            self.messages.say(f"{outcome}: {label}{part}.")
            if size == len(touched) == 1:
                self.browser.show(touched[0])
                self.tools.default.restart()

        self.bulk.run(title, size, steps(), ended)

    def reseat(self) -> None:
        _, case = self.state.editing()
        if case.status != Status.ACCEPTED:
            self.fitting.require_model()
            tool = ReseatTool(self.state, self.fitting)
            if tool.target is not None:
                self.state.select(None)
                self.tools.use(tool)

    def select_next(self, by: int) -> None:
        _, case = self.state.editing()
        self._step_selection(by, list(range(self.state.topology.count)))
        if self.state.selected is not None:
            self.canvas.look_at(case.points[self.state.selected])

    def _step_selection(self, by: int, order: list[int]) -> None:
        current = self.state.selected
        place = order.index(current) + by if current in order else min(by, 0)
        self.state.select(order[place % len(order)] if order else None)

    def select_doubtful(self) -> None:
        _, case = self.state.editing()
        ranked = [int(i) for i in np.argsort(-case.point_doubts, kind="stable") if case.placed[i] and not case.held[i]]
        # The first press goes to the worst, wherever the selection was.
        if self.state.selected != self._last_doubtful:
            self.state.selected = None
        self._step_selection(1, ranked)
        self._last_doubtful = self.state.selected
        if self.state.selected is not None:
            self.close_up.show(case.points, self.state.selected)

    def zoom_back(self) -> None:
        if not self.close_up.go_back():
            self.canvas.show_whole()

    def nudge(self, direction: tuple[int, int], pixels: int) -> None:
        project, case = self.state.editing()
        index = self.tools.default.subject
        if index is not None and case.placed[index]:
            project.place(case.id, index, case.points[index] + np.multiply(direction, pixels) / self.canvas.zoom)

    def toggle_ellipses(self) -> None:
        self.state.show_ellipses = not self.state.show_ellipses
        self.state.refresh()

    def toggle_names(self) -> None:
        self.state.show_names = not self.state.show_names
        self.state.refresh()

    def toggle_magnifier(self) -> None:
        self.state.magnifying = not self.state.magnifying
        self.state.refresh()

    def toggle_overlay(self) -> None:
        self.canvas.set_overlay_visible(not self.canvas.overlay_visible)
        self.state.refresh()


ACTIONS = {
    "accept": Action(("Enter",), "Accept the case and open the next; finish drawing", lambda ui: ui.tool.finish()),
    "next": Action(("N", "PageDown"), "Next case", lambda ui: ui.browser.step(1), repeats=True),
    "previous": Action(("B", "PageUp"), "Previous case", lambda ui: ui.browser.step(-1), repeats=True),
    "next object": Action(("O",), "Next object or side in this image", lambda ui: ui.browser.step_object()),
    "fit": Action(("F",), "Fit afresh, around the pins", lambda ui: ui.fitting.fit()),
    "fit all": Action(("Shift+F",), "Fit every case that has no hand work", lambda ui: ui.fitting.fit_all()),
    "review": Action(("V",), "Review many cases in a grid, worst first", lambda ui: ui.state.review_requested.emit()),
    "reading": Action(
        ("A",), "Show another reading, such as a row numbered otherwise", lambda ui: ui.fitting.next_reading()
    ),
    "reseat": Action(("R",), "Re-seat a bad proposal with two or three clicks", ActionHandler.reseat),
    "doubtful": Action(("D",), "Zoom to the most doubtful landmark, then the next most", ActionHandler.select_doubtful),
    "zoom back": Action(("Z",), "Go back to the view from before D", ActionHandler.zoom_back),
    "next landmark": Action((".",), "Select the next landmark", lambda ui: ui.select_next(1), repeats=True),
    "previous landmark": Action((",",), "Select the previous landmark", lambda ui: ui.select_next(-1), repeats=True),
    "skip": Action(("S",), "Skip the landmark that is asked for", lambda ui: ui.tool.skip()),
    "missing": Action(
        ("M",),
        "Mark the landmark as missing: it cannot be seen",
        lambda ui: ui.tools.default.mark_missing(ui.tools.active_landmark),
    ),
    "unpin": Action(("U",), "Unpin the landmark, so that the model places it", lambda ui: ui.tools.default.unpin()),
    "unplace": Action(
        ("Delete", "Backspace"), "Unplace the landmark; while drawing, take a click back", lambda ui: ui.tool.back()
    ),
    "trace": Action(("T",), "Trace the landmark's whole contour", lambda ui: ui.trace(ui.active_contour())),
    "freeze": Action(
        ("L",), "Freeze or unfreeze the landmark's contour", lambda ui: ui.toggle_frozen(ui.active_contour())
    ),
    "hide": Action(("H",), "Hide or show the overlay", ActionHandler.toggle_overlay),
    "ellipses": Action(("E",), "Show or hide the 95% uncertainty ellipses", ActionHandler.toggle_ellipses),
    "names": Action(
        ("I",), "Show or hide all names; where landmarks are dense, their contour's", ActionHandler.toggle_names
    ),
    "enhance": Action(("C",), "Switch local contrast enhancement on or off", lambda ui: ui.enhancer.toggle()),
    "reset window": Action(("Shift+W",), "Reset window and level", lambda ui: ui.canvas.set_window(Window())),
    "magnifier": Action(("G",), "Switch the magnifying glass off or on", ActionHandler.toggle_magnifier),
    "whole": Action(("0",), "Show the whole image", lambda ui: ui.close_up.show_whole()),
    "undo": Action(("Ctrl+Z",), "Undo", ActionHandler.undo, repeats=True),
    "redo": Action(("Ctrl+Shift+Z",), "Redo", ActionHandler.redo, repeats=True),
    "cancel": Action(("Escape",), "Cancel the drag, drawing or fit; deselect", lambda ui: ui.tool.cancel()),
}

NUDGES = [
    Action((modifier + key,), "Nudge", partial(ActionHandler.nudge, direction=direction, pixels=pixels), repeats=True)
    for key, direction in {"Up": (-1, 0), "Down": (1, 0), "Left": (0, -1), "Right": (0, 1)}.items()
    for modifier, pixels in {"": 1, "Shift+": 10}.items()
]

GESTURES = {
    "Hover": "Show a landmark's name; (+1) means that another lies under it",
    "Click": "Place the landmark that is asked for, or else select a landmark or another object",
    "Click again": "Select the next of overlapping landmarks; a drag takes the selected one",
    "Drag a landmark": "Pin it; its neighbours follow, and the shape refits on release",
    "Drag a contour": "Pin the stretch under the pointer; the rest follows",
    "Right-drag, or Shift+drag beside a contour": "Draw the true edge: that stretch is pinned to it; the rest refits",
    "Shift+drag": "Move that landmark or stretch alone",
    "Ctrl+drag": "Move the whole shape",
    "Ctrl+Shift+drag": "Scale and turn the whole shape",
    "Right-click a landmark": "Unpin it",
    "Drag while tracing": "The line clings to the nearest edge; with Ctrl it follows the hand",
    "W+drag, or middle-drag": "Set window (left and right) and level (up and down); they carry over to the next case",
    "Drag elsewhere, or Space+drag": "Pan",
    "Wheel": "Zoom",
}


def help_tables() -> dict[str, dict[str, str]]:
    keys = {" or ".join(action.keys): action.help for action in ACTIONS.values()}
    return {"Mouse": GESTURES, "Keys": keys | {"Arrows": "Nudge the landmark by one screen pixel; with Shift, by ten"}}
