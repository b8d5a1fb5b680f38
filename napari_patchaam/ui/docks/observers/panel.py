"""The Observers tab: who is at work and on which round, merging copies, and comparing markings."""

from qtpy.QtWidgets import QDialog, QFileDialog

from napari_patchaam.ui.widgets.basics import Panel, button, fill, row, show_text, text_label
from napari_patchaam.ui.widgets.forms import ComboBox, form
from napari_patchaam.ui.workspace import Workspace

from .agreement_panel import AgreementPanel
from .compare_dialog import CompareDialog
from .round_dialog import RoundDialog
from .seat_dialog import SeatDialog, round_titles, take_seat


class ObserversPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._titles: list[tuple[str, int]] = []
        self.work_as = button("Work as…", lambda: self._open(SeatDialog), "Mark as another observer")
        self.round = ComboBox(self._on_round)
        self.start_round = button(
            "Start a repeat round…", lambda: self._open(RoundDialog), "Mark a sample again, blind"
        )
        self.merge = button("Merge a copy…", self._merge, "Take in the hand work from a copy of this folder")
        self.compare = button("Compare…", lambda: self._open(CompareDialog), "See markings over each other")
        self.hint = text_label()
        self.agreement = AgreementPanel(workspace)
        fill(
            self,
            row(self.work_as, self.start_round),
            form({"Round": self.round}),
            row(self.merge, self.compare),
            self.agreement,
            self.hint,
        )

    def refresh(self) -> None:
        if (project := self.state.project) is None:
            return
        if (titles := round_titles(project, project.seat.observer)) != self._titles:
            self._titles = titles
            self.round.offer(titles)
        self.round.value = project.seat.round
        self.start_round.setEnabled(bool(project.repeatable_cases) and not project.write_refusal)
        self.merge.setEnabled(not project.write_refusal)
        self.compare.setEnabled(not project.blind)
        show_text(self.hint, "This round is blind. Choose round 1 to compare markings." if project.blind else "")

    def _open(self, kind: type[SeatDialog | RoundDialog | CompareDialog]) -> None:
        if project := self.state.project:
            dialog: QDialog = kind(self.workspace, project, self)
            dialog.open()

    def _on_round(self) -> None:
        if project := self.state.project:
            take_seat(self.workspace, project.seat._replace(round=self.round.value))

    def _merge(self) -> None:
        assert self.state.project is not None
        beside = str(self.state.project.folder.parent)
        if folder := QFileDialog.getExistingDirectory(self, "Merge a copy of this folder", beside):
            self.workspace.opener.merge(folder)
