"""The form that stands in for the guide while a contour or points are being added to the template."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy, QSpinBox

from napari_patchaam.core.limits import MAX_LANDMARKS
from napari_patchaam.ui.tools.actions import ACTIONS
from napari_patchaam.ui.tools.drawing import AddContourTool, AddPointsTool
from napari_patchaam.ui.widgets.basics import Panel, action_button, check_box, fill, row, text_label
from napari_patchaam.ui.widgets.forms import TextField
from napari_patchaam.ui.workspace import Workspace


class DrawingPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.name = TextField(self._on_enter)
        self.name.textEdited.connect(self._apply)
        self.closed = check_box("Closed", lambda _: self._apply(), "Whether the contour returns to its start")
        self.count = QSpinBox()
        self.count.setMinimum(2)
        self.count.setMaximum(MAX_LANDMARKS)
        self.count.setSuffix(" points")
        self.count.setToolTip("Landmarks on the contour")
        self.count.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.count.valueChanged.connect(self._apply)
        self.prompt = text_label()
        self.cancel = action_button(workspace, "cancel", "Cancel")
        self._contour_row = row(self.closed, self.count, self.cancel)
        fill(self, self.name, self._contour_row, self.prompt)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    def refresh(self) -> None:
        tool = self.workspace.tools.current
        if not isinstance(tool, AddContourTool | AddPointsTool):
            return
        self.prompt.setText(tool.prompt)
        self._contour_row.setVisible(isinstance(tool, AddContourTool))
        if self.name.text() != tool.name:
            self.name.setText(tool.name)
        if isinstance(tool, AddContourTool):
            self.closed.setChecked(tool.closed)
            self.count.setValue(tool.count)
        self.name.setPlaceholderText(f"Name (otherwise {tool.default_name})")
        # While points are added, typing and clicking alternate, and letters must not act as keys.
        if isinstance(tool, AddPointsTool) or not (tool.vertices or self.count.hasFocus()):
            self.name.setFocus()

    def _apply(self) -> None:
        tool = self.workspace.tools.current
        if isinstance(tool, AddContourTool | AddPointsTool):
            tool.name = self.name.text()
        if isinstance(tool, AddContourTool):
            tool.closed, tool.count = self.closed.isChecked(), self.count.value()
            self.state.overlay_changed.emit()

    def _on_enter(self) -> None:
        """Enter after a name means "now I will click", unless the drawing is already done."""
        tool = self.workspace.tools.current
        if tool.vertices if isinstance(tool, AddContourTool) else not self.name.text():
            self.workspace.actions.trigger(ACTIONS["accept"])
