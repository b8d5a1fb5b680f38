"""Choosing a method: three plain choices, and under Advanced every preset with its options."""

from typing import Any

from magicgui.widgets import create_widget
from magicgui.widgets.bases import ValueWidget
from pydantic.fields import FieldInfo
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QButtonGroup, QRadioButton, QWidget

from napari_patchaam.core.model.presets import PRESETS, settle_options
from napari_patchaam.ui.widgets.basics import button, column, fill, row
from napari_patchaam.ui.widgets.forms import CollapsibleSection, ComboBox, form

_PLAIN_PRESETS = ("asm", "aam", "paper-asm")
_UNBOUNDED = 1_000_000


class MethodForm(QWidget):
    changed = Signal()
    """By the user."""

    def __init__(self) -> None:
        super().__init__()
        self.plain = {preset: QRadioButton(PRESETS[preset].title) for preset in _PLAIN_PRESETS}
        self._group = QButtonGroup(self)
        for preset, radio in self.plain.items():
            radio.setToolTip(PRESETS[preset].description)
            radio.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            radio.clicked.connect(lambda _, preset=preset: self._choose(preset))
            self._group.addButton(radio)
        titles = [(preset.title, name) for name, preset in PRESETS.items()]
        self.presets = ComboBox(lambda: self._choose(self.presets.value), titles)
        self.defaults = button("Defaults", lambda: self._choose(self.preset))
        self.fields: dict[str, ValueWidget] = {}
        self._form = QWidget()
        self._holder = column(row(self.presets, self.defaults), self._form)
        self.advanced = CollapsibleSection("Advanced", self._holder)
        fill(self, *self.plain.values(), self.advanced)
        self.show_method("asm", {})

    @property
    def preset(self) -> str:
        return self.presets.value

    @property
    def options(self) -> dict[str, Any]:
        """Those that differ from the defaults. Raises `InputError` if they do not go together."""
        values = {name: field.value for name, field in self.fields.items()}
        return settle_options(self.preset, values).model_dump(mode="json", exclude_defaults=True)

    def show_method(self, preset: str, options: dict[str, Any]) -> None:
        self.presets.value = preset
        self._group.setExclusive(False)  # so that all can be unchecked, for any other preset
        for name, radio in self.plain.items():
            radio.setChecked(name == preset)
        self._group.setExclusive(True)
        values, former = settle_options(preset, options), self._form
        self.fields = {name: _field(info, getattr(values, name)) for name, info in type(values).model_fields.items()}
        for field in self.fields.values():
            field.changed.connect(lambda: self.changed.emit())
        self._form = form({name.replace("_", " ").capitalize(): field.native for name, field in self.fields.items()})
        self._holder.layout().replaceWidget(former, self._form)  # type: ignore[union-attr]
        former.hide()
        former.deleteLater()

    def _choose(self, preset: str) -> None:
        self.show_method(preset, {})
        self.changed.emit()


def _field(info: FieldInfo, value: Any) -> ValueWidget:
    """A widget with the option's own type, bounds and description."""
    options: dict[str, Any] = {"tooltip": f"<p>{info.description}</p>" if info.description else None}
    if info.annotation in (int, float):
        bounds = {
            key: getattr(rule, key) for rule in info.metadata for key in ("ge", "gt", "le", "lt") if hasattr(rule, key)
        }
        options["min"] = bounds.get("ge", bounds.get("gt", -_UNBOUNDED))
        options["max"] = bounds.get("le", bounds.get("lt", _UNBOUNDED))
    widget: Any = create_widget(value, info.annotation, options=options)
    if info.annotation is float:
        widget.native.setDecimals(3)
        widget.value = value
    widget.native.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    return widget
