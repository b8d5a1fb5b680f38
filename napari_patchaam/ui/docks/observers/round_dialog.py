"""Drawing the sample of a repeat round."""

from qtpy.QtWidgets import QSpinBox, QWidget

from napari_patchaam.project.project import Project
from napari_patchaam.ui.widgets.basics import check_box, text_label
from napari_patchaam.ui.widgets.forms import FormDialog, form
from napari_patchaam.ui.workspace import Workspace

from .seat_dialog import take_seat

_USUAL_SIZE = 30


class RoundDialog(FormDialog):
    def __init__(self, workspace: Workspace, project: Project, parent: QWidget) -> None:
        super().__init__(parent, "Start a repeat round", "Start")
        self._workspace, self._project = workspace, project
        most = len(project.repeatable_cases)
        self.count = QSpinBox()
        self.count.setRange(1, most)
        self.count.setValue(min(_USUAL_SIZE, most))
        self.proposals = check_box("Allow proposals", lambda _: None, "The model has learned these very cases")
        text = "A random sample of the accepted cases, in shuffled order. No earlier marking or value of them is shown."
        self.lay_out(text_label(text), form({f"Cases (up to {most})": self.count}), self.proposals)
        self.count.setFocus()
        self.count.selectAll()

    def accept(self) -> None:
        project, size, proposals = self._project, self.count.value(), self.proposals.isChecked()
        super().accept()
        with self._workspace.messages.reporting():
            number = project.start_round(size, proposals)
            take_seat(self._workspace, project.seat._replace(round=number))
