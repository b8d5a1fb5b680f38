"""A form for what a landmark file may leave unsaid."""

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFormLayout, QLineEdit, QWidget

from ..formats.records import Conventions, LandmarkFile
from .forms import Choice, form, millimetres
from .import_preview import MATCHES
from .widgets import fill, notice, show_text, text_label

_CHOICES: dict[str, dict[object, str]] = {
    "origin": {0: "0", 1: "1", 0.5: "the pixel's corner"},
    "unit": {"px": "pixels", "mm": "mm"},
    "y_up": {False: "down", True: "up"},
}
_TITLES = {"origin": "Counted from", "unit": "Unit", "y_up": "y runs"}
_QUESTIONS = {"origin": "whether it counts from 0 or 1", "unit": "its unit", "y_up": "which way y runs"}


class ConventionsForm(QWidget):
    changed = Signal()

    def __init__(self, spacing: tuple[float, float] | None) -> None:
        super().__init__()
        self._project_spacing = spacing
        self.format, self.unsaid = text_label(), notice()
        self.choices = {
            name: Choice(self._on_choice, [("as usual", None), *((title, value) for value, title in titles.items())])
            for name, titles in _CHOICES.items()
        }
        self.match = Choice(self.changed.emit, [(title, match) for match, title in MATCHES.items()])
        self.pixel_size = QLineEdit()
        self.pixel_size.setPlaceholderText("for images without one")
        self.pixel_size.editingFinished.connect(self._on_typed)
        self.scale = Choice(None, [("not used", None), ("mm per pixel", 1.0), ("cm per pixel", 10.0)])
        rows: dict[str, QWidget] = {_TITLES[name]: choice for name, choice in self.choices.items()}
        self._form = form(rows | {"Pixel, mm": self.pixel_size, "Take points": self.match, "SCALE is": self.scale})
        fill(self, self.format, self.unsaid, self._form)
        self._show_row(self.pixel_size, False)
        self._show_row(self.scale, False)

    @property
    def chosen(self) -> Conventions:
        return Conventions(match=self.match.value, **{name: choice.value for name, choice in self.choices.items()})

    @property
    def spacing(self) -> tuple[float, float] | None:
        if self.pixel_size.isHidden() or not self.pixel_size.text().strip():
            return self._project_spacing
        size = millimetres(self.pixel_size, "the pixel size")
        return size, size

    @property
    def scale_unit(self) -> float | None:
        """The mm in one unit of a TPS file's SCALE, if the user has said."""
        return self.scale.value

    def describe(self, file: LandmarkFile | None, has_scale: bool) -> None:
        self._show_row(self.scale, has_scale)
        if file:
            self.format.setText(f"Format: {file.format}")
            unsaid = [question for name, question in _QUESTIONS.items() if name in file.open]
            show_text(self.unsaid, f"This kind of file does not say {', or '.join(unsaid)}." if unsaid else "")
            for name, choice in self.choices.items():
                choice.setItemText(0, f"{_CHOICES[name][getattr(file.conventions, name)]} (as usual)")

    def _on_choice(self) -> None:
        self._show_row(self.pixel_size, self.choices["unit"].value == "mm" and self._project_spacing is None)
        self.changed.emit()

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
