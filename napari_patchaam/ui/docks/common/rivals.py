"""Choosing between two pieces of hand work on one case, after copies of a project were merged."""

from html import escape

from qtpy.QtWidgets import QWidget

from napari_patchaam.core.shape.splines import segments
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.store.case import Case
from napari_patchaam.ui.canvas.overlay import YELLOW, OverlayData, handles, paths
from napari_patchaam.ui.state.view_state import ViewState
from napari_patchaam.ui.widgets.basics import button, fill, notice, row, show_text
from napari_patchaam.ui.workspace import Workspace


class RivalsPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.state, self.messages = workspace.state, workspace.messages
        self.text = notice()
        self.keep = button("Keep this one", lambda: self._choose(False))
        self.take = button("Use the yellow one", lambda: self._choose(True))
        fill(self, self.text, row(self.keep, self.take))
        show_text(self.text, "Two copies of the project differ here.")
        self.hide()
        workspace.canvas.overlay_sources["rival"] = lambda _: _rival_overlay(workspace.state)

    def refresh(self) -> None:
        case, rivals = self.state.case, _rivals(self.state)
        self.setVisible(bool(rivals))
        if self.state.project and case and rivals:
            self.take.setText("Use the other one" if self.state.project.blind else "Use the yellow one")
            self.keep.setToolTip(_tooltip(case))
            self.take.setToolTip(_tooltip(rivals[0]))

    def _choose(self, rival: bool) -> None:
        with self.messages.reporting():
            project, case = self.state.editing()
            project.choose(case.id, rival)


def _rivals(state: ViewState) -> list[Case]:
    project, case = state.project, state.case
    return project.rivals(case.id) if project and case and project.summary(case.id).rivals else []


def _rival_overlay(state: ViewState) -> OverlayData:
    if state.project is None or state.project.blind or not (rivals := _rivals(state)):
        return OverlayData()
    points, placed = rivals[0].points, rivals[0].placed
    return handles(points[placed], "x", 9, YELLOW) + paths(segments(state.topology, points)[0], YELLOW)


def _tooltip(case: Case) -> str:
    when = (case.accepted_at or "")[:16].replace("T", " at ")
    status = f"accepted by {escape(case.accepted_by or '')} on {when}" if case.status is Status.ACCEPTED else "edited"
    return f"<p>It is {status}. The other goes to the project's folder set-aside.</p>"
