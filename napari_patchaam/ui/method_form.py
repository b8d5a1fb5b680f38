"""Choosing a method: two plain choices, and under Advanced every preset with its options."""

from typing import Any

from magicgui.widgets import Container, Widget, create_widget
from pydantic.fields import FieldInfo
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QButtonGroup, QRadioButton, QWidget

from ..core.presets import PRESETS, settle_options
from .forms import Choice, Section
from .widgets import button, column, fill, row

PLAIN = {
    "asm": ("Unleashed ASM", "The default: quick to build and to fit"),
    "aam": ("Patch-AAM", "One joint model of all the patches"),
}
_UNBOUNDED = 1_000_000


class MethodForm(QWidget):
    changed = Signal()
    """By the user."""

    def __init__(self) -> None:
        super().__init__()
        self.plain = {preset: QRadioButton(title, toolTip=tip) for preset, (title, tip) in PLAIN.items()}
        self._group = QButtonGroup(self)
        for preset, radio in self.plain.items():
            radio.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            radio.clicked.connect(lambda _, preset=preset: self._choose(preset))
            self._group.addButton(radio)
        titles = [(preset.title, name) for name, preset in PRESETS.items()]
        self.presets = Choice(lambda: self._choose(self.presets.value), titles)
        self.defaults = button("Defaults", lambda: self._choose(self.preset))
        self.fields = Container()
        self._holder = column(row(self.presets, self.defaults), self.fields.native)
        self.advanced = Section("Advanced", self._holder)
        fill(self, row(*self.plain.values()), self.advanced)
        self.show_method("asm", {})

    @property
    def preset(self) -> str:
        return self.presets.value

    @property
    def options(self) -> dict[str, Any]:
        """Those that differ from the defaults. Raises `InputError` if they do not go together."""
        return settle_options(self.preset, self.fields.asdict()).model_dump(mode="json", exclude_defaults=True)

    def show_method(self, preset: str, options: dict[str, Any]) -> None:
        self.presets.value = preset
        self._group.setExclusive(False)  # with a paper's preset, neither is chosen
        for name, radio in self.plain.items():
            radio.setChecked(name == preset)
        self._group.setExclusive(True)
        values, former = settle_options(preset, options), self.fields
        fields = [_field(name, info, getattr(values, name)) for name, info in type(values).model_fields.items()]
        self.fields = Container(widgets=fields)
        self.fields.margins = (0, 0, 0, 0)
        self.fields.changed.connect(lambda: self.changed.emit())
        self._holder.layout().replaceWidget(former.native, self.fields.native)  # type: ignore[union-attr]
        former.native.hide()
        former.native.deleteLater()

    def _choose(self, preset: str) -> None:
        self.show_method(preset, {})
        self.changed.emit()


def _field(name: str, info: FieldInfo, value: Any) -> Widget:
    """A widget with the option's own type, bounds and description."""
    options: dict[str, Any] = {"tooltip": f"<p>{info.description}</p>" if info.description else None}
    if info.annotation in (int, float):
        bounds = {
            key: getattr(rule, key) for rule in info.metadata for key in ("ge", "gt", "le", "lt") if hasattr(rule, key)
        }
        options["min"] = bounds.get("ge", bounds.get("gt", -_UNBOUNDED))
        options["max"] = bounds.get("le", bounds.get("lt", _UNBOUNDED))
        if info.annotation is float:
            options["step"] = 0.001  # magicgui takes the number of decimals from the step
    widget = create_widget(value, info.annotation, name, label=name.replace("_", " ").capitalize(), options=options)
    widget.native.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    return widget
