"""Letting go of a project when it, or the viewer, is closed."""

import atexit
from collections.abc import Callable

import napari
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QApplication, QMessageBox

from napari_patchaam.project.project import Project
from napari_patchaam.ui.canvas.napari_internals import main_window
from napari_patchaam.ui.state.messages import describe


def save_or_give_up(project: Project) -> bool:
    """Whether all is saved. If changes cannot be, only the user may give them up."""
    while True:
        try:
            project.flush()
            return True
        except OSError as error:
            buttons = QMessageBox.StandardButton
            text = f"Some changes could not be saved.\n\n{describe(error)}\n\nMake room on the disk, then retry."
            box = QMessageBox(QMessageBox.Icon.Critical, "Unsaved changes", text, buttons.Retry | buttons.Discard)
            box.setTextFormat(Qt.TextFormat.PlainText)
            box.setEscapeButton(buttons.Retry)
            if box.exec() == buttons.Discard:
                return False


class CloseWatcher(QObject):
    """Calls `closing` once, when the viewer's window goes or the program ends."""

    def __init__(self, viewer: napari.Viewer, closing: Callable[[], None]) -> None:
        super().__init__()
        self._closing: Callable[[], None] | None = closing
        # A script may end with its viewer open. Qt then deletes its objects in no order, too late for `closing`.
        atexit.register(self._fire)
        window = main_window(viewer)
        window.installEventFilter(self)
        window.destroyed.connect(self._fire)
        if application := QApplication.instance():
            application.aboutToQuit.connect(self._fire)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        # napari may still ask about, and refuse, a close that comes from the title bar.
        if event is not None and event.type() == QEvent.Type.Close and not event.spontaneous():
            self._fire()
        return False

    def _fire(self) -> None:
        closing, self._closing = self._closing, None
        if closing:
            atexit.unregister(self._fire)
            closing()
