"""The size and docks of the window that `patchaam gui` opens. Plain napari's window is left alone."""

import napari
from qtpy.QtCore import QEvent, QObject

from napari_patchaam.ui.canvas.napari_internals import layer_panels, main_window
from napari_patchaam.ui.state.preferences import preferences

_GEOMETRY, _DOCKS = "window/geometry", "window/docks"


class WindowLayout(QObject):
    """Remembers them when the window is closed."""

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(main_window(viewer))
        self._window, self._panels = main_window(viewer), layer_panels(viewer)
        self._window.installEventFilter(self)

    def restore(self) -> None:
        """As the user left it; at first, with all the room for the image."""
        window, saved = self._window, preferences()
        for panel in self._panels:
            panel.hide()
        if saved.contains(_GEOMETRY):
            window.restoreGeometry(saved.value(_GEOMETRY))
            window.restoreState(saved.value(_DOCKS))
        elif screen := window.screen():
            window.resize(screen.availableSize() * 0.9)  # for when it is no longer maximised
            window.move(screen.availableGeometry().topLeft())
            window.showMaximized()

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event is not None and event.type() == QEvent.Type.Close and self._window.isVisible():
            saved = preferences()
            saved.setValue(_GEOMETRY, self._window.saveGeometry())
            saved.setValue(_DOCKS, self._window.saveState())
        return False
