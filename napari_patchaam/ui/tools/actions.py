"""Everything that has a key, in one table: it makes the key bindings, the buttons' tooltips and the help."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.ui.workspace.piecemeal import CaseSteps, piecemeal

from .drawing import RetraceTool
from .reseating import ReseatTool

if TYPE_CHECKING:
    from napari_patchaam.ui.workspace.workspace import Workspace


@dataclass(frozen=True)
class Action:
    keys: tuple[str, ...]
    help: str
    run: Callable[[Workspace], object]
    repeats: bool = False
    """Whether holding the key down does it again and again."""

    @property
    def tooltip(self) -> str:
        return f"{self.help} ({self.keys[0]})"

    def __call__(self, ws: Workspace) -> None:
        if ws.project and (not ws.mouse.dragging or self is ACTIONS["cancel"]):
            with ws.reporting():
                self.run(ws)


def active_contour(ws: Workspace) -> int:
    """The contour of the selected landmark, or else of the one to be placed next."""
    index = ws.correcting.target if ws.selected is None else ws.selected
    contours = [] if index is None else np.flatnonzero(ws.topology.membership[index]).tolist()
    if not contours:
        raise InputError("First click a landmark of the contour.")
    return contours[0]


def is_frozen(ws: Workspace, contour: int) -> bool:
    case, indices = ws.editing()[1], list(ws.topology.chains[contour].indices)
    return bool(case.frozen[indices].any() and (case.frozen | ~case.placed)[indices].all())


def toggle_frozen(ws: Workspace, contour: int) -> None:
    project, case = ws.editing()
    project.freeze(case.id, project.template.contours[contour].name, not is_frozen(ws, contour))


def set_mirrored(ws: Workspace, mirrored: bool) -> None:
    project, case = ws.editing()
    project.set_mirrored(case.id, mirrored)
    ws.fitter.refit(afresh=True)


def _travel(ws: Workspace, undo: bool) -> None:
    project = ws.project
    assert project is not None
    if undo and ws.tool.undo():
        return
    ws.fitter.stop()
    label = project.undo_label if undo else project.redo_label
    size, travel = (project.undo_size, project.undo) if undo else (project.redo_size, project.redo)
    if label is None:
        ws.say(f"Nothing to {'undo' if undo else 'redo'}.")
        return
    if size > 1:
        ws.fitter.stop_all()  # its results would go on joining the step
    touched: list[str] = []

    def steps() -> CaseSteps:
        for _ in range(max(size, 1)):
            touched.extend(travel(limit=1))
            yield

    def ended() -> None:
        part = f", in {len(touched)} of {size} cases" if len(touched) < size else ""
        ws.say(f"{'Undone' if undo else 'Redone'}: {label}{part}.")
        if size == len(touched) == 1:
            ws.show_case(touched[0])
            ws.correcting.restart()

    piecemeal(ws, "Undoing" if undo else "Redoing", size, steps(), ended)


def _reseat(ws: Workspace) -> None:
    if ws.editing()[1].status != Status.ACCEPTED:
        ws.fitter.require_model()
        if (tool := ReseatTool(ws)).target is not None:
            ws.use_tool(tool)


def _go_to(ws: Workspace, order: list[int], by: int = 1) -> None:
    """Select the next landmark in `order`."""
    if order:
        index = order[(order.index(ws.selected) + by) % len(order) if ws.selected in order else min(by, 0)]
        ws.select(index)
        ws.stage.look_at(ws.editing()[1].points[index])


def _most_doubtful(ws: Workspace) -> None:
    case = ws.editing()[1]
    ranked = [int(i) for i in np.argsort(-case.point_doubts, kind="stable") if case.placed[i] and not case.held[i]]
    # The first press goes to the worst, wherever the selection was.
    if ws.selected != ws.correcting.last_doubtful:
        ws.selected = None
    _go_to(ws, ranked)
    ws.correcting.last_doubtful = ws.selected


def _nudge(direction: tuple[int, int], pixels: int) -> Callable[[Workspace], None]:
    def run(ws: Workspace) -> None:
        project, case = ws.editing()
        if ws.selected is not None and case.placed[ws.selected]:
            project.place(
                case.id, ws.selected, case.points[ws.selected] + np.multiply(direction, pixels) / ws.stage.zoom
            )

    return run


def _toggle_ellipses(ws: Workspace) -> None:
    ws.ellipses = not ws.ellipses
    ws.refresh()


def _toggle_overlay(ws: Workspace) -> None:
    ws.stage.set_overlay_visible(not ws.stage.overlay_visible)
    ws.refresh()


ACTIONS = {
    "accept": Action(("Enter",), "Accept the case and open the next; finish drawing", lambda ws: ws.tool.finish()),
    "next": Action(("N", "PageDown"), "Next case", lambda ws: ws.browser.step(1), repeats=True),
    "previous": Action(("B", "PageUp"), "Previous case", lambda ws: ws.browser.step(-1), repeats=True),
    "fit": Action(("F",), "Fit afresh, around the pins", lambda ws: ws.fitter.fit()),
    "fit all": Action(("Shift+F",), "Fit every case that has no hand work", lambda ws: ws.fitter.fit_all()),
    "reseat": Action(("R",), "Re-seat a bad proposal with two or three clicks", _reseat),
    "doubtful": Action(("D",), "Go to the most doubtful landmark, then the next most", _most_doubtful),
    "next landmark": Action(
        (".",), "Select the next landmark", lambda ws: _go_to(ws, list(range(ws.topology.count))), repeats=True
    ),
    "previous landmark": Action(
        (",",), "Select the previous landmark", lambda ws: _go_to(ws, list(range(ws.topology.count)), -1), repeats=True
    ),
    "skip": Action(("S",), "Skip the landmark that is asked for", lambda ws: ws.tool.skip()),
    "missing": Action(
        ("M",), "Mark the landmark as missing: it cannot be seen", lambda ws: ws.correcting.mark_missing()
    ),
    "unpin": Action(("U",), "Unpin the landmark, so that the model places it", lambda ws: ws.correcting.unpin()),
    "unplace": Action(
        ("Delete", "Backspace"), "Unplace the landmark; while drawing, take a click back", lambda ws: ws.tool.back()
    ),
    "trace": Action(
        ("T",), "Trace the landmark's whole contour", lambda ws: ws.use_tool(RetraceTool(ws, active_contour(ws)))
    ),
    "freeze": Action(
        ("L",), "Freeze or unfreeze the landmark's contour", lambda ws: toggle_frozen(ws, active_contour(ws))
    ),
    "hide": Action(("H",), "Hide or show the overlay", _toggle_overlay),
    "ellipses": Action(("E",), "Show or hide the 95% uncertainty ellipses", _toggle_ellipses),
    "whole": Action(("0",), "Show the whole image", lambda ws: ws.stage.show_whole()),
    "undo": Action(("Ctrl+Z",), "Undo", lambda ws: _travel(ws, undo=True), repeats=True),
    "redo": Action(("Ctrl+Shift+Z",), "Redo", lambda ws: _travel(ws, undo=False), repeats=True),
    "cancel": Action(("Escape",), "Cancel the drag, drawing or fit; deselect", lambda ws: ws.tool.cancel()),
}

NUDGES = [
    Action((modifier + key,), "Nudge", _nudge(direction, pixels), repeats=True)
    for key, direction in {"Up": (-1, 0), "Down": (1, 0), "Left": (0, -1), "Right": (0, 1)}.items()
    for modifier, pixels in {"": 1, "Shift+": 10}.items()
]

GESTURES = {
    "Click": "Place the landmark that is asked for, or else select one",
    "Drag a landmark": "Pin it; its neighbours follow, and the shape refits on release",
    "Drag a contour": "Pin the stretch under the pointer; the rest follows",
    "Shift+drag": "Move that landmark or stretch alone",
    "Ctrl+drag": "Move the whole shape",
    "Ctrl+Shift+drag": "Scale and turn the whole shape",
    "Right-click a landmark": "Unpin it",
    "Drag elsewhere, or Space+drag": "Pan",
    "Wheel": "Zoom",
}


def help_tables() -> dict[str, dict[str, str]]:
    keys = {" or ".join(action.keys): action.help for action in ACTIONS.values()}
    return {"Mouse": GESTURES, "Keys": keys | {"Arrows": "Nudge the landmark by one screen pixel; with Shift, by ten"}}
