"""What the Landmarks and Fit docks have in common."""

from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QSizePolicy, QWidget

from ..project.project import Project
from .case_bar import CaseBar, Welcome
from .guide import Guide
from .widgets import StatusView, View, column, fill
from .workspace import Workspace


class Dock(View):
    """Both docks carry the case and its Accept button, so the daily loop works in either."""

    def __init__(self, ws: Workspace, *parts: QWidget) -> None:
        super().__init__(ws)
        self.welcome, self.bar, self.guide, self.status = Welcome(ws), CaseBar(ws), Guide(ws), StatusView(ws)
        self._body = column(self.bar, self.guide, *parts)
        fill(self, self.welcome, self._body, self.status, margin=4)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        ws.project_opened.connect(self._come_forward)

    def sizeHint(self) -> QSize:
        return QSize(330, 560)

    def starts_here(self, project: Project) -> bool:
        raise NotImplementedError

    def _come_forward(self) -> None:
        if self.ws.project and self.starts_here(self.ws.project) and (frame := self.parentWidget()):
            frame.raise_()

    def refresh(self) -> None:
        self.welcome.setVisible(self.ws.project is None)
        self._body.setVisible(self.ws.project is not None)
