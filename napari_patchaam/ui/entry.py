"""The docks as napari's Plugins menu opens them: at once, and filled when their libraries have loaded in a thread."""

import sys
from importlib import import_module

import napari
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QLabel, QSizePolicy, QVBoxLayout, QWidget

from .jobs import Jobs


class Entry(QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer, self._name = napari_viewer, type(self).__name__
        self._module = f"{__package__}.{self._name.lower()}_dock"
        label = QLabel("Loading…")
        label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.dock: QWidget = label
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.addWidget(self.dock)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        if self._module in sys.modules:
            self._fill()
        else:
            self._jobs = Jobs()
            job = self._jobs.run(None, lambda _: import_module(self._module), lambda _: self._fill())
            self.destroyed.connect(lambda: job.cancel())

    def sizeHint(self) -> QSize:
        return QSize(330, 560)

    def _fill(self) -> None:
        label, self.dock = self.dock, getattr(import_module(self._module), f"{self._name}Dock")(self._viewer)
        self._layout.replaceWidget(label, self.dock)
        label.hide()


class Landmarks(Entry):
    pass


class Model(Entry):
    pass


class Fit(Entry):
    pass
