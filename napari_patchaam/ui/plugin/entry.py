"""The docks as napari's Plugins menu opens them: at once, and filled when their libraries have loaded in a thread."""

import sys
from importlib import import_module
from typing import ClassVar

import napari
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QLabel, QSizePolicy, QVBoxLayout, QWidget

from napari_patchaam.ui.state.jobs import Jobs


class LazyDock(QWidget):
    DOCK: ClassVar[str]
    """Its module and class."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer = napari_viewer
        self._module, self._name = self.DOCK.split(":")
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
        label, self.dock = self.dock, getattr(import_module(self._module), self._name)(self._viewer)
        self._layout.replaceWidget(label, self.dock)
        label.hide()


class LazyLandmarksDock(LazyDock):
    DOCK = "napari_patchaam.ui.docks.landmarks.dock:LandmarksDock"


class LazyModelDock(LazyDock):
    DOCK = "napari_patchaam.ui.docks.model.dock:ModelDock"


class LazyFitDock(LazyDock):
    DOCK = "napari_patchaam.ui.docks.fit.dock:FitDock"


class LazyStudyDock(LazyDock):
    DOCK = "napari_patchaam.ui.docks.study.dock:StudyDock"
