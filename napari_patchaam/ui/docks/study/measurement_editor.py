"""A form that defines one measurement."""

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from napari_patchaam.formats.template import INPUTS, Measurement, Template
from napari_patchaam.ui.widgets.basics import button, column, fill, row, text_label
from napari_patchaam.ui.widgets.forms import ComboBox, TextField, form

_HINTS = {
    "distance": "Between two landmarks.",
    "angle": "At the second of three landmarks, or between the lines 1–2 and 3–4.",
    "area": "Inside a closed contour.",
    "length": "Along a contour.",
    "width": "From left to right, across one or more contours.",
    "height": "From top to bottom, across one or more contours.",
    "ratio": "The first measurement divided by the second.",
    "difference": "The first measurement less the second.",
}
_FEWEST_SLOTS = 4


class MeasurementEditor(QWidget):
    saved = Signal()
    cancelled = Signal()
    pick_requested = Signal(int)
    """The user wants to click this many landmarks on the image."""

    def __init__(self) -> None:
        super().__init__()
        self._names: dict[str, list[str]] = {"landmarks": [], "contours": [], "of": []}
        self._original: Measurement | None = None
        self.name = TextField(self.saved.emit, "from its parts")
        self.kind = ComboBox(self._offer_inputs, [(kind.capitalize(), kind) for kind in INPUTS])
        self.hint = text_label()
        self.inputs: list[ComboBox] = []
        self._input_box = column()
        self.pick = button("Click them", self._request_pick, "Choose the landmarks on the image")
        self.save, self.cancel = button("Save", self.saved.emit), button("Cancel", self.cancelled.emit)
        head = form({"Name": self.name, "Kind": self.kind})
        fill(self, head, self.hint, self._input_box, row(self.pick, self.save, self.cancel))

    def begin(self, template: Template, measurement: Measurement | None) -> None:
        """Edit one of the template's measurements, or a new one."""
        self._original = measurement
        earlier = template.measurements[: template.measurements.index(measurement) if measurement else None]
        self._names = {
            "landmarks": list(template.measurable),
            "contours": [contour.name for contour in template.contours],
            "of": [each.name for each in earlier],
        }
        self.name.setText(measurement.name if measurement else "")
        self.kind.value = measurement.kind if measurement else "distance"
        self._offer_inputs()
        self.set_inputs(measurement.inputs if measurement else ())
        self.show()

    @property
    def replaces(self) -> str | None:
        return self._original.name if self._original else None

    @property
    def measurement(self) -> Measurement:
        """As filled in; the template checks that it can be measured."""
        kind = self.kind.value
        chosen = tuple(choice.value for choice in self.inputs if not choice.isHidden() and choice.value is not None)
        name = self.name.text().strip() or f"{kind} {', '.join(chosen)}"
        fields = dict.fromkeys(self._names, ()) | {INPUTS[kind][0]: chosen}
        return Measurement.model_validate({**dict(self._original or ()), "name": name, "kind": kind, **fields})

    def set_inputs(self, names: tuple[str, ...]) -> None:
        for choice, name in zip(self.inputs, [*names, *[None] * len(self.inputs)], strict=False):
            choice.value = name

    def _offer_inputs(self) -> None:
        source, counts = INPUTS[self.kind.value]
        names = self._names[source]
        already = len(self._original.inputs) if self._original else 0
        slots = min(counts[-1], max(_FEWEST_SLOTS, already + 1))
        while len(self.inputs) < slots:
            self.inputs.append(ComboBox())
            self._input_box.layout().addWidget(self.inputs[-1])  # type: ignore[union-attr]
        for place, choice in enumerate(self.inputs):
            blank = "Choose…" if place < counts[0] else "(optional)"
            choice.offer([(blank, None), *((name, name) for name in names)])
            choice.setVisible(place < slots)
        self.hint.setText(_HINTS[self.kind.value])
        self.pick.setVisible(source == "landmarks")

    def _request_pick(self) -> None:
        self.pick_requested.emit(max(INPUTS[self.kind.value][1][0], len(self.measurement.inputs)))
