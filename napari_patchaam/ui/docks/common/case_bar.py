"""The head of the Landmarks and Fit docks: the project, the case on show, and Accept."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QMenu, QSizePolicy
from superqt import QElidingLabel

from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.case import Summary
from napari_patchaam.ui.docks.importing.dialog import import_landmarks
from napari_patchaam.ui.state.listing import seat_name, shown_summary
from napari_patchaam.ui.tools.actions import ACTIONS
from napari_patchaam.ui.widgets.basics import (
    ACCEPT_STYLE,
    Panel,
    action_button,
    button,
    check_box,
    fill,
    menu_button,
    notice,
    row,
    show_text,
    text_label,
)
from napari_patchaam.ui.workspace import Workspace

from .banner import CaseBanner
from .help import show_help
from .rivals import RivalsPanel
from .welcome import choose_folder


class CaseBar(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.menu = QMenu(self)
        self.menu.addAction("Open another folder…", lambda: choose_folder(workspace, self))
        self.menu.addAction("Look for new or renamed images", workspace.opener.rescan)
        self.menu.addAction("Import landmarks…", lambda: import_landmarks(workspace, self))
        self.menu.addAction("Close the project", workspace.opener.close)
        self.undo, self.redo = action_button(workspace, "undo", "Undo"), action_button(workspace, "redo", "Redo")
        self.help = button("Keys", lambda: show_help(self), "The mouse, the keys and what the marks mean")
        self.previous, self.next = action_button(workspace, "previous", "◀"), action_button(workspace, "next", "▶")
        for arrow in (self.previous, self.next):
            arrow.setFixedWidth(30)
        self.name = QElidingLabel()
        self.name.setTextFormat(Qt.TextFormat.PlainText)
        self.name.setElideMode(Qt.TextElideMode.ElideMiddle)
        self.name.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.name.setStyleSheet("font-weight: bold;")
        self.status = text_label()
        self.status.setAlignment(Qt.AlignmentFlag.AlignTop)  # a long text loses its end, not its start
        self.mirrored = check_box(
            "Mirrored", self._mirror, "This image shows the other side: the model sees it flipped"
        )
        self.inverted = check_box("Inverted", self._invert, "This file has dark for light: show and use its negative")
        for tick in (self.mirrored, self.inverted):
            tick.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.seat = text_label()
        self.seat.hide()
        self._has_observers: bool | None = None
        """Whether there are others than the first; None until it is next needed, as finding out takes a while."""
        for signal in (self.state.project_opened, self.state.listing_changed):
            signal.connect(self._forget_observers)
        self.flag, self.unsaved = CaseBanner.of(workspace).label, notice()
        self.rivals = RivalsPanel(workspace)
        self.undecided = button("Import the folder's landmark files…", self._import_undecided)
        self.accept = action_button(workspace, "accept", "")
        self.accept.setStyleSheet(ACCEPT_STYLE)
        fill(
            self,
            row(menu_button("Project", self.menu), self.undo, self.redo, self.help),
            self.seat,
            row(self.previous, self.name, self.next),
            row(self.status, self.mirrored, self.inverted),
            self.unsaved,
            self.undecided,
            self.accept,
        )
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    def showEvent(self, event: QShowEvent | None) -> None:
        # Always two lines, so that what is below never moves. Only now has the label napari's font and padding.
        self.status.setText("\n")
        self.status.setFixedHeight(self.status.sizeHint().height())
        super().showEvent(event)

    def refresh(self) -> None:
        project, case = self.state.project, self.state.case
        if project is None:
            return
        in_tool = not self.workspace.tools.on_default
        self.undo.setEnabled(project.undo_label is not None or in_tool)
        self.redo.setEnabled(project.redo_label is not None)
        self.undo.setToolTip(": ".join(filter(None, [ACTIONS["undo"].tooltip, project.undo_label])))
        self.redo.setToolTip(": ".join(filter(None, [ACTIONS["redo"].tooltip, project.redo_label])))
        show_text(self.seat, self._describe_seat(project))
        self.name.setText(project.title(case.id) if case else "")
        self.status.setText(_describe(project, shown_summary(project, case.id)) if case else "")
        self.mirrored.setVisible(project.template.objects_per_image != "pair")
        self.mirrored.setChecked(bool(case and case.mirrored))
        self.inverted.setChecked(bool(case and case.inverted))
        show_text(self.unsaved, _why_unsaved(project))
        self.rivals.refresh()
        self.undecided.setVisible(bool(project.undecided) and not (project.write_refusal or project.blind))
        if in_tool:
            self.accept.setText("Finish (Enter)")
        elif case and case.status == Status.ACCEPTED and not case.problem:
            self.accept.setText("Next to do (Enter)")
        else:
            self.accept.setText("Accept and next (Enter)")
        self.accept.setEnabled(bool(self.state.image and case and (case.placed.any() or case.absent or in_tool)))

    def _forget_observers(self) -> None:
        self._has_observers = None

    def _describe_seat(self, project: Project) -> str:
        if self._has_observers is None:
            self._has_observers = any(project.observers)
        if not (self._has_observers or project.seat.observer or project.blind):
            return ""
        return f"Working as {seat_name(project, project.seat)}" + (" (blind)" if project.blind else "")

    def _mirror(self, mirrored: bool) -> None:
        with self.messages.reporting():
            project, case = self.state.editing()
            project.set_mirrored(case.id, mirrored)
            self.workspace.fitting.refit(afresh=True)
        self.refresh()

    def _invert(self, inverted: bool) -> None:
        with self.messages.reporting():
            project, case = self.state.editing()
            project.set_inverted(case.id, inverted)
        self.refresh()

    def _import_undecided(self) -> None:
        if self.state.project:
            import_landmarks(self.workspace, self, self.state.project.undecided)


def _why_unsaved(project: Project) -> str:
    if project.unsaved:
        return "Your changes cannot be saved: is the disk full? They are kept open, and saved with the next change."
    if project.write_refusal:
        return f"You can look but not change: {project.write_refusal}. “Look for new…” shows others' changes."
    return ""


def _describe(project: Project, case: Summary) -> str:
    if case.status == Status.ACCEPTED:
        when = (case.accepted_at or "")[:16].replace("T", " ")
        return ", ".join(filter(None, ["Absent" if case.absent else "Accepted", case.accepted_by, when]))
    error = project.expected_error(case)
    return case.status.capitalize() + (f", expected error {error}" if error else "")
