"""Asking who is at work, and on which round."""

from qtpy.QtCore import QObject
from qtpy.QtWidgets import QLineEdit, QWidget

from napari_patchaam.formats.storage.project_file import Seat
from napari_patchaam.project.project import Project
from napari_patchaam.ui.canvas.napari_internals import main_window
from napari_patchaam.ui.widgets.basics import check_box, focus_image, text_label
from napari_patchaam.ui.widgets.forms import ComboBox, FormDialog, form
from napari_patchaam.ui.workspace import Workspace


def take_seat(workspace: Workspace, seat: Seat) -> None:
    if project := workspace.state.project:
        with workspace.messages.reporting():
            workspace.state.case_closing.emit()
            workspace.fitting.stop_all()
            project.work_as(*seat)
            workspace.messages.say("")
        focus_image(workspace)


def round_titles(project: Project, observer: str) -> list[tuple[str, int]]:
    titles = []
    for number in project.rounds:
        if number in project.repeat_rounds:
            done, total = project.round_progress(Seat(observer, number))
            titles.append((f"{number}: blind, {done} of {total} cases done", number))
        else:
            titles.append(("1: all cases" if number == 1 else f"{number}: from landmark files", number))
    return titles


class SeatDialog(FormDialog):
    """No one is chosen at first, so that a hasty Enter does not open somebody else's work."""

    def __init__(self, workspace: Workspace, project: Project, parent: QWidget) -> None:
        super().__init__(parent, "Who are you?", "Start")
        self._workspace, self._project = workspace, project
        self.observer = ComboBox(self._on_observer, [("Someone new", None), *_observer_titles(project)])
        self.name = QLineEdit()
        self.name.textEdited.connect(self._on_observer)
        self.round = ComboBox(self._refresh)
        self.proposals = check_box("Propose landmarks", lambda _: None, "As under Options, for the whole project")
        self.proposals.setChecked(project.settings.proposals)
        self.lay_out(
            text_label("Each observer sees and changes only their own markings."),
            form({"I am": self.observer, "Name": self.name, "Round": self.round}),
            self.proposals,
            text_label("The model learns from all observers, so untick this for an independent reading."),
        )
        self.name.setFocus()
        self._on_observer()

    @property
    def seat(self) -> Seat:
        return Seat(self._chosen_observer(), self.round.value)

    def accept(self) -> None:
        workspace, project, seat = self._workspace, self._project, self.seat
        proposals = self.proposals.isChecked()
        super().accept()
        with workspace.messages.reporting():
            if seat.round == 1:
                project.configure(proposals=proposals)
        if workspace.opener.waiting is project:
            workspace.opener.admit(seat)
            focus_image(workspace)
        else:
            take_seat(workspace, seat)

    def _chosen_observer(self) -> str:
        return self._project.observer_called(self.name.text()) if self.observer.value is None else self.observer.value

    def _on_observer(self) -> None:
        project, observer = self._project, self._chosen_observer()
        self.round.offer(round_titles(project, observer))
        self.round.value = 1
        for number in project.repeat_rounds:
            done, total = project.round_progress(Seat(observer, number))
            if done < total and project.has_begun(Seat(observer, number)):
                self.round.value = number
        self._refresh()

    def _refresh(self) -> None:
        is_new = self.observer.value is None
        self.name.setEnabled(is_new)
        self.proposals.setEnabled(self.round.value == 1)
        self.confirm.setEnabled(not is_new or bool(self.name.text().strip()))


def _observer_titles(project: Project) -> list[tuple[str, str]]:
    names = {"": project.observer_name(""), **project.observers}
    if not project.settings.annotator and (signatures := project.first_observers_signatures):
        names[""] += f" ({', '.join(sorted(signatures))})"
    return [(name, observer) for observer, name in names.items()]


class OpeningQuestion(QObject):
    """Puts the question for a project that waits to be shown; once, however many docks there are."""

    @classmethod
    def of(cls, workspace: Workspace) -> OpeningQuestion:
        return workspace.opener.findChild(cls) or cls(workspace)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.opener)
        self._workspace = workspace
        self._dialog: SeatDialog | None = None
        workspace.opener.waiting_changed.connect(self._ask)
        self._ask()

    def _ask(self) -> None:
        workspace, former = self._workspace, self._dialog
        if former:  # A script has answered, or the viewer is closing.
            former.rejected.disconnect(self._on_cancel)
            former.reject()
        if project := workspace.opener.waiting:
            self._dialog = SeatDialog(workspace, project, main_window(workspace.viewer))
            self._dialog.accepted.connect(self._forget)
            self._dialog.rejected.connect(self._on_cancel)
            self._dialog.open()
        else:
            self._forget()

    def _forget(self) -> None:
        self._dialog = None

    def _on_cancel(self) -> None:
        self._forget()
        self._workspace.opener.close()
