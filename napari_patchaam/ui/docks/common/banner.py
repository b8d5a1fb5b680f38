"""What is wrong with the case on show. It lies over the image: in a dock it would move the list under the pointer."""

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QLabel

from napari_patchaam.project.store.case import Trouble
from napari_patchaam.ui.canvas.napari_internals import canvas_widget
from napari_patchaam.ui.state.listing import shown_summary
from napari_patchaam.ui.state.not_found import advice, not_found
from napari_patchaam.ui.widgets.basics import notice, show_text
from napari_patchaam.ui.workspace import Workspace

_MARGIN = 6


class CaseBanner(QObject):
    @classmethod
    def of(cls, workspace: Workspace) -> CaseBanner:
        """The docks share one."""
        return canvas_widget(workspace.viewer).findChild(cls) or cls(workspace)

    def __init__(self, workspace: Workspace) -> None:
        view = canvas_widget(workspace.viewer)
        super().__init__(view)  # ends with the window, though a job may outlast it
        self._workspace, self._view = workspace, view
        self.label: QLabel = notice()
        self.label.setParent(self._view)
        self.label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._view.installEventFilter(self)
        workspace.state.changed.connect(self._refresh)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event is not None and event.type() == QEvent.Type.Resize:
            self._place()
        return False

    def _refresh(self) -> None:
        if (text := self._text()) != self.label.text():
            show_text(self.label, text)
            self._place()

    def _place(self) -> None:
        label, room = self.label, self._view.width()
        one_line = label.fontMetrics().horizontalAdvance(label.text()) + 4 * _MARGIN
        width = min(one_line, room - 2 * _MARGIN)
        label.setGeometry((room - width) // 2, _MARGIN, width, label.heightForWidth(width))

    def _text(self) -> str:
        state = self._workspace.state
        project, case, loaded = state.project, state.case, state.shown
        if project is None or case is None or loaded is None or case.problem == Trouble.CONTESTED:
            return ""
        if case.problem == Trouble.REPLACED:
            return f"Check this case: {case.problem}. It does not train until you accept it again."
        if case.problem:
            return f"{project.title(case.id)}: {case.problem}. Its landmarks are kept."
        if loaded.error:
            return loaded.error
        if not_found(shown_summary(project, case.id)):
            return advice(case, project.template.objects_per_image)
        return "" if self._workspace.canvas.overlay_visible else "The overlay is hidden. H shows it again."
