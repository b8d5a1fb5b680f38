"""Whether there are proposals, what is drawn, and the first observer's name."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QMessageBox

from napari_patchaam.formats.storage.project_file import Seat
from napari_patchaam.project.project import Project
from napari_patchaam.ui.docks.observers.seat_dialog import take_seat
from napari_patchaam.ui.widgets.basics import Panel, action_check_box, check_box, fill, focus_image
from napari_patchaam.ui.widgets.forms import TextField, form
from napari_patchaam.ui.workspace import Workspace


class OptionsPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.proposals = check_box("Propose landmarks", self._set_proposals, "Switch off for unbiased marking")
        self.ellipses = action_check_box(workspace, "ellipses", "Uncertainty ellipses")
        self.overlay = action_check_box(workspace, "hide", "Overlay")
        self.names = action_check_box(workspace, "names", "Names")
        self.enhanced = action_check_box(workspace, "enhance", "Local contrast")
        self.magnifier = action_check_box(workspace, "magnifier", "Magnifier")
        self.annotator = TextField(lambda: focus_image(workspace))
        self.annotator.setToolTip("Recorded with each case that you accept. To be someone else, see Observers")
        self.annotator.editingFinished.connect(self._on_name)
        shown = (self.overlay, self.names, self.ellipses, self.enhanced, self.magnifier)
        fill(self, self.proposals, *shown, form({"Your name": self.annotator}))

    def refresh(self) -> None:
        if project := self.state.project:
            self.proposals.setChecked(project.proposals_allowed)
            self.proposals.setEnabled(not project.blind)  # that was settled when the round was drawn
            self.ellipses.setChecked(self.state.show_ellipses)
            self.names.setChecked(self.state.show_names)
            self.enhanced.setChecked(self.state.enhanced)
            self.magnifier.setChecked(self.state.magnifying)
            self.overlay.setChecked(self.workspace.canvas.overlay_visible)
            self.annotator.setPlaceholderText(project.annotator)
            self.annotator.setEnabled(not project.seat.observer)
            if not self.annotator.hasFocus():
                self.annotator.setText(project.seat.observer or project.settings.annotator or "")

    def _set_proposals(self, on: bool) -> None:
        if project := self.state.project:
            with self.messages.reporting():
                project.configure(proposals=on)

    def _on_name(self) -> None:
        project, name = self.state.project, self.annotator.text().strip()
        if project is None or not self.annotator.isModified():
            return
        self.annotator.setModified(False)
        signatures = {each.casefold() for each in project.first_observers_signatures}
        if name and project.has_own_work and name.casefold() not in {*signatures, project.annotator.casefold()}:
            self._ask_whose_name(project, name)
        else:
            self._rename(project, name)

    def _rename(self, project: Project, name: str) -> None:
        with self.messages.reporting():
            project.name_first_observer(name)
        self.state.refresh()

    def _ask_whose_name(self, project: Project, name: str) -> None:
        """A second person who types their name here must not inherit the first one's markings."""
        box = QMessageBox(self)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.setWindowTitle("Your name")
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setText(f"The markings on show were made as {project.annotator}. Are they yours, {name}?")
        other = box.addButton("No, I am another observer", QMessageBox.ButtonRole.NoRole)
        same = box.addButton("Yes, change my name", QMessageBox.ButtonRole.YesRole)
        box.addButton(QMessageBox.StandardButton.Cancel)
        box.setDefaultButton(other)

        def answered() -> None:
            if box.clickedButton() is same:
                self._rename(project, name)
            elif box.clickedButton() is other:
                take_seat(self.workspace, Seat(name))
            self.state.refresh()

        box.finished.connect(answered)
        box.open()
