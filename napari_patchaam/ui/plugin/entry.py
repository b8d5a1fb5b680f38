"""The Plugins menu's entries. Each opens its dock at once, and all four once a thread has loaded their libraries."""

import sys
from importlib import import_module
from typing import ClassVar

import napari
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QLabel, QSizePolicy, QVBoxLayout, QWidget

from napari_patchaam.ui.state.jobs import Jobs, single_shot_timer

_WORKBENCH = "napari_patchaam.ui.plugin.workbench"


class LazyDock(QWidget):
    NAME: ClassVar[str]

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer = napari_viewer
        label = QLabel("Loading…")
        label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.dock: QWidget = label
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.addWidget(self.dock)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self._others_timer = single_shot_timer(self, 0, self._open_others)  # by then napari has docked this one
        if _WORKBENCH in sys.modules:
            self._fill()
        else:
            self._jobs = Jobs()
            job = self._jobs.run(None, lambda _: import_module(_WORKBENCH), lambda _: self._fill())
            self.destroyed.connect(lambda: job.cancel())

    def sizeHint(self) -> QSize:
        return QSize(330, 560)

    def _fill(self) -> None:
        label, self.dock = self.dock, import_module(_WORKBENCH).DOCKS[self.NAME](self._viewer)
        self._layout.replaceWidget(label, self.dock)
        label.hide()
        self._others_timer.start()

    def _open_others(self) -> None:
        import_module(_WORKBENCH).show_docks(self._viewer, front=self.NAME)


class LazyLandmarksDock(LazyDock):
    NAME = "Landmarks"


class LazyModelDock(LazyDock):
    NAME = "Model"


class LazyFitDock(LazyDock):
    NAME = "Fit"


class LazyStudyDock(LazyDock):
    NAME = "Study"
