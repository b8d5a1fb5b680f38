"""Choosing which other programs get the project's landmarks."""

from collections.abc import Callable

from qtpy.QtWidgets import QWidget

from napari_patchaam.project.export.programs import PROGRAMS, TRAINING_SETS
from napari_patchaam.project.export.training_sets import VALIDATION
from napari_patchaam.ui.widgets.basics import check_box, fill, row
from napari_patchaam.ui.widgets.forms import ComboBox

_SHARES = (0, 0.1, 0.2, 0.3, 0.5)
_TIPS = {
    "tps": "For geomorph, Morpho and the tps programs",
    "pts": "As menpo and iBUG count",
    "pts-0": "As Cootes's tools count",
}


class ProgramChoices(QWidget):
    def __init__(self, changed: Callable[[], None]) -> None:
        super().__init__()
        self._changed = changed
        self.boxes = {part: check_box(title, self._on_box, _TIPS.get(part, "")) for part, title in PROGRAMS.items()}
        self.predictions = check_box(
            "With cases that are not accepted", lambda _: None, "Other programs cannot tell them from hand work"
        )
        self.validation = ComboBox(items=[(f"{share:.0%} for validation", share) for share in _SHARES])
        self.validation.setToolTip("All images of a patient stay on one side")
        self.validation.value = VALIDATION
        boxes = list(self.boxes.values())
        pairs = [row(*boxes[start : start + 2]) for start in range(0, len(boxes), 2)]
        fill(self, *pairs, self.validation, self.predictions)
        self.validation.hide()

    @property
    def parts(self) -> list[str]:
        return [part for part, box in self.boxes.items() if box.isChecked()]

    def _on_box(self, _: bool) -> None:
        self.validation.setVisible(not TRAINING_SETS.isdisjoint(self.parts))
        self._changed()
