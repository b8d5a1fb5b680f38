"""What the docks that show a case have in common."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_patchaam.project.project import Project
from napari_patchaam.ui.docks.observers.seat_dialog import OpeningQuestion
from napari_patchaam.ui.widgets.basics import Panel, StatusPanel, column, fill, frame_of
from napari_patchaam.ui.workspace import Workspace

from .case_bar import CaseBar
from .guide import GuidePanel
from .object_bar import ObjectBar
from .welcome import WelcomePanel


class CaseDock(Panel):
    """Each carries the case and its Accept button, so the daily loop works in any."""

    def __init__(self, workspace: Workspace, *parts: QWidget) -> None:
        super().__init__(workspace)
        self.welcome = WelcomePanel(workspace)
        self.bar = CaseBar(workspace)
        self.objects = ObjectBar(workspace)
        self.guide = GuidePanel(workspace)
        self.status = StatusPanel(workspace)
        self._body = column(self.bar, self.objects, self.guide, *parts, self.bar.rivals)
        fill(self, self.welcome, self._body, self.status, margin=4)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        workspace.state.project_opened.connect(self._come_forward)
        OpeningQuestion.of(workspace)
        self._choose_parts()  # With all of them, the dock would make the window taller.

    def starts_here(self, project: Project) -> bool:
        raise NotImplementedError

    def _come_forward(self) -> None:
        if self.parentWidget() and self.state.project and self.starts_here(self.state.project):
            frame_of(self).raise_()

    def refresh(self) -> None:
        self._choose_parts()

    def _choose_parts(self) -> None:
        opener = self.workspace.opener
        self.welcome.setVisible(self.state.project is None and not opener.busy and opener.waiting is None)
        self.objects.setVisible(self.objects.is_needed)
        self._body.setVisible(self.state.project is not None)
