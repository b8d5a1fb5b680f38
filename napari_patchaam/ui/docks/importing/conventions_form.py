"""A form for what a landmark file may leave unsaid."""

from collections.abc import Collection
from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFormLayout, QLineEdit, QWidget

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.conventions import AXIS_CONVENTIONS, UNIT_NAMES, Conventions, Unsettled, either
from napari_patchaam.formats.landmarks.records import LandmarkFile
from napari_patchaam.ui.widgets.basics import fill, notice, show_text, text_label
from napari_patchaam.ui.widgets.forms import ComboBox, form, millimetres

# For each of `Conventions`: its title, what None stands for, and its other values.
_FIELDS: dict[str, tuple[str, str, dict[Any, str]]] = {
    "origin": ("Counted from", "as usual", {0: "0", 1: "1", 0.5: "the pixel's corner"}),
    "unit": ("Unit", "as usual", UNIT_NAMES),
    "y_up": ("y runs", "as usual", {False: "down", True: "up"}),
    "match": ("Take points", "By name", {"order": "In their order", "outlines": "As free-hand outlines"}),
    "orientation": ("Placed on", "Choose…", {"upright": "the upright picture", "stored": "the picture as stored"}),
    "stated_size": ("Other size", "Choose…", {"scale": "scale the points", "ignore": "leave the points"}),
    "pair": ("Find images", "Choose…", {"name": "by file name alone", "order": "in their order"}),
    "scale_unit": ("SCALE is", "in no named unit", {"mm": "mm per pixel", "cm": "cm per pixel"}),
}
_ALWAYS_SHOWN = {*AXIS_CONVENTIONS, "match"}
_QUESTIONS = {"origin": "whether it counts from 0 or 1", "unit": "its unit", "y_up": "which way y runs"}


def with_form_advice(problem: InputError) -> str:
    """The problem, with the field that settles it in place of the command line's flag."""
    if not isinstance(problem, Unsettled):
        return str(problem)
    if problem.setting == "spacing":
        return problem.advising("type the pixel size")
    if problem.setting == "columns":
        return problem.advising("choose under “Columns”")
    if problem.setting not in _FIELDS:
        return InputError.__str__(problem)
    title, _, values = _FIELDS[problem.setting]
    return problem.advising(f"choose {either([f'“{values[each]}”' for each in problem.choices])} under “{title}”")


class ConventionsForm(QWidget):
    changed = Signal()

    def __init__(self, spacing: tuple[float, float] | None) -> None:
        super().__init__()
        self._project_spacing = spacing
        self.format, self.unsaid = text_label(), notice()
        self.choices = {
            name: ComboBox(self.changed.emit, [(unset, None), *((title, value) for value, title in values.items())])
            for name, (_, unset, values) in _FIELDS.items()
        }
        self.pixel_size = QLineEdit()
        self.pixel_size.setPlaceholderText("for images without one")
        self.pixel_size.editingFinished.connect(self._on_typed)
        rows: dict[str, QWidget] = {_FIELDS[name][0]: choice for name, choice in self.choices.items()}
        self._form = form(rows | {"Pixel, mm": self.pixel_size})
        fill(self, self.format, self.unsaid, self._form)
        self.describe(None, ())

    @property
    def chosen(self) -> Conventions:
        return Conventions(**{name: choice.value for name, choice in self.choices.items()})

    @property
    def spacing(self) -> tuple[float, float] | None:
        if self.pixel_size.isHidden() or not self.pixel_size.text().strip():
            return self._project_spacing
        size = millimetres(self.pixel_size, "the pixel size")
        return size, size

    def describe(self, file: LandmarkFile | None, wanted: Collection[str]) -> None:
        """Rare settings show only when they are `wanted`, and from then on while they are set."""
        for name, choice in self.choices.items():
            self._show_row(choice, name in _ALWAYS_SHOWN or name in wanted or choice.value is not None)
        in_mm = self.choices["unit"].value == "mm" and self._project_spacing is None
        self._show_row(self.pixel_size, in_mm or "spacing" in wanted or bool(self.pixel_size.text()))
        if file:
            self.format.setText(f"Format: {file.format}")
            unsaid = [question for name, question in _QUESTIONS.items() if name in file.open or name in wanted]
            show_text(self.unsaid, f"This kind of file does not say {', or '.join(unsaid)}." if unsaid else "")
            for name in AXIS_CONVENTIONS:
                usual = f"{_FIELDS[name][2][getattr(file.conventions, name)]} (as usual)"
                self.choices[name].setItemText(0, "Choose…" if name in wanted else usual)

    def _on_typed(self) -> None:
        # Losing the focus also ends the editing, and must not disable Import under the click that took it.
        if self.pixel_size.isModified():
            self.pixel_size.setModified(False)
            self.changed.emit()

    def _show_row(self, field: QWidget, shown: bool) -> None:
        layout = self._form.layout()
        assert isinstance(layout, QFormLayout)
        for widget in filter(None, (field, layout.labelForField(field))):
            widget.setVisible(shown)
