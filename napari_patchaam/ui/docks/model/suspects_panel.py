"""A list of training cases that look wrongly marked."""

from collections.abc import Callable

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QListWidget

from napari_patchaam.core.errors import Progress
from napari_patchaam.core.shape.outliers import FEWEST_CASES, Suspect, find_suspects
from napari_patchaam.ui.state.jobs import Job, cancel
from napari_patchaam.ui.widgets.basics import Panel, fill, text_label
from napari_patchaam.ui.workspace import Workspace

from .training_cases import TrainingCases

_FAULTS = {
    "mirrored": "left and right are swapped, or the image is mirrored",
    "swapped": "{} and {} are swapped",
    "reversed": "{} runs the wrong way",
    "shifted": "{} starts at another place",
    "stray": "{} strays from its neighbours",
}


class SuspectsPanel(Panel):
    chosen = Signal(str, object)
    """The case, and the index of a landmark to look at or None."""

    def __init__(self, workspace: Workspace, cases: Callable[[], TrainingCases | None]) -> None:
        super().__init__(workspace)
        self._training_cases = cases
        self._version: object = None
        self._job: Job | None = None
        self._places: list[tuple[str, int | None]] = []
        self.verdict = text_label()
        self.list = QListWidget()
        self.list.setWordWrap(True)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setFixedHeight(130)
        self.list.clicked.connect(lambda index: self.chosen.emit(*self._places[index.row()]))
        fill(self, self.verdict, self.list)
        self.list.hide()

    def refresh(self) -> None:
        project, cases = self.state.project, self._training_cases()
        version = cases and (cases.version, project and project.seat)
        if cases and version == self._version and not (self._job and self._job.cancelled):
            return
        cancel(self._job)
        if project and project.blind:
            self._withhold("Nothing is said of other markings during a blind round.")
            return
        if cases is None or cases.count < FEWEST_CASES:
            self._withhold(f"It takes {FEWEST_CASES} training cases to tell which one is odd.")
            return

        def work(progress: Progress) -> tuple[list[str], list[Suspect]]:
            shapes = cases.shapes()
            return list(shapes), find_suspects(np.array(list(shapes.values())), cases.template.topology, progress)

        self._version = version
        self.verdict.setText("Comparing the training cases…")
        self._job = self.jobs.run(None, work, self.while_open(lambda found: self._show(cases, *found)))

    def _withhold(self, reason: str) -> None:
        self._version = None
        self.list.hide()
        self.verdict.setText(reason)

    def _show(self, cases: TrainingCases, names: list[str], suspects: list[Suspect]) -> None:
        template = cases.template
        self.list.clear()
        self._places = []
        chains = template.topology.chains
        for suspect in suspects:
            parts = [template.contours[k].name for k in suspect.contours]
            parts += [template.landmarks[i] for i in suspect.landmarks]
            self.list.addItem(f"{cases.title(names[suspect.case])}: {_FAULTS[suspect.fault].format(*parts)}")
            landmarks = [*suspect.landmarks, *(chains[k].indices[0] for k in suspect.contours), None]
            self._places.append((names[suspect.case], landmarks[0]))
        self.list.setVisible(bool(suspects))
        count = len({suspect.case for suspect in suspects})
        odd = f"Worth a look: {count} of {len(names)} cases. Click one to see it."
        self.verdict.setText(odd if suspects else f"None of the {len(names)} training cases looks wrongly marked.")
