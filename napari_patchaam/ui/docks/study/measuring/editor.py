"""A form that defines one measurement, or a point or line for others to use."""

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QLineEdit, QWidget

from napari_patchaam.formats.definitions import CONSTRUCTIONS, VALUES, Measurement
from napari_patchaam.formats.files.text import number
from napari_patchaam.formats.template import Template
from napari_patchaam.ui.widgets.basics import button, column, fill, row, text_label
from napari_patchaam.ui.widgets.forms import ComboBox, TextField, form

from .draft import ROLES, Draft, line_title

_KINDS = {
    "distance": ("Distance", "Between two points."),
    "angle": ("Angle", "At the second of three points, or between the lines 1–2 and 3–4."),
    "angle between lines": ("Angle between lines", "Positive if the second turns in the positive direction."),
    "distance from line": ("Distance from a line", "Of a point, at a right angle."),
    "distance along line": ("Distance along a line", "From the first point to the second, the way the line runs."),
    "radius": ("Radius", "Of the circle that fits three or more points."),
    "area": ("Area", "Inside a closed contour."),
    "length": ("Length", "Along a contour."),
    "width": ("Width", "From left to right, across one or more contours."),
    "height": ("Height", "From top to bottom, across one or more contours."),
    "least gap": ("Least gap", "Between two contours."),
    "mean gap": ("Mean gap", "From the first contour to the second."),
    "main curve": ("Cobb angle", "The largest in a row of vertebrae, listed from the top."),
    "curve above": ("Curve above it", "The Cobb angle of the curve above the largest."),
    "curve below": ("Curve below it", "The Cobb angle of the curve below the largest."),
    "apex": ("Apex", "Of the largest curve, and how far it lies beside the lowest vertebra."),
    "ratio": ("Ratio", "The first measurement divided by the second."),
    "difference": ("Difference", "The first measurement less the second."),
    "sum": ("Sum", "Of two or more measurements."),
    "largest": ("Largest", "Of two or more measurements, and which it is."),
    "centroid": ("Point: midpoint or centroid", "The mean of two or more points."),
    "crossing": ("Point: crossing", "Where two lines cross."),
    "foot": ("Point: foot of a perpendicular", "From a point onto a line."),
    "circle centre": ("Point: centre of a circle", "Of the circle that fits three or more points."),
    "line": ("Line: through points", "Through two points, or fitted to more. It runs from the first to the last."),
    "parallel": ("Line: parallel", "Through a point, parallel to a line."),
    "perpendicular": ("Line: perpendicular", "Through a point, at a right angle to a line."),
    "horizontal": ("Line: horizontal", "Through a point, along the image's rows."),
    "vertical": ("Line: vertical", "Through a point, up the image."),
}
_BLANKS = {
    "landmarks": "point",
    "lines": "line",
    "contours": "contour",
    "of": "measurement",
    "positive": "positive direction",
}


class MeasurementEditor(QWidget):
    saved = Signal()
    cancelled = Signal()
    restarted = Signal()
    """Its parts are to be clicked afresh."""
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.draft = Draft(Template(landmarks=()))
        self.name = TextField(self.saved.emit, "from its parts")
        self.kind = ComboBox(self._restart)
        self.hint = text_label()
        self.inputs: list[ComboBox] = []
        self._slots: list[str] = []
        """The source of each input that is in use."""
        self._input_box = column()
        self.low, self.high, self.source = (TextField(self.saved.emit, text) for text in ("from", "to", "of the range"))
        self._range = form({"Normal": row(self.low, self.high), "Source": self.source})
        self._range.setToolTip("Optional. Lengths are in mm")
        self.pick = button("Click again", self._restart, "Choose its parts on the image")
        self.save, self.cancel = button("Save", self.saved.emit), button("Cancel", self.cancelled.emit)
        head = form({"Kind": self.kind, "Name": self.name})
        fill(self, head, self.hint, row(self.pick, self.save, self.cancel), self._input_box, self._range)

    def begin(self, draft: Draft) -> None:
        self.draft, part = draft, draft.original
        kinds = _KINDS if part is None else VALUES if isinstance(part, Measurement) else CONSTRUCTIONS
        self.kind.offer((_KINDS[kind][0], kind) for kind in kinds)
        self.kind.value = draft.kind
        self.name.setText(part.name if part else "")
        normal = part.normal_range if isinstance(part, Measurement) else None
        for field, bound in (self.low, normal and normal.low), (self.high, normal and normal.high):
            field.setText("" if bound is None else f"{bound:g}")
        self.source.setText(normal.source if normal else "")
        self.show_draft()
        self.show()

    def result(self) -> Template:
        """The template with what was filled in, which it checks."""
        name, low, high = self.name.text().strip(), _bound(self.low), _bound(self.high)
        if self.draft.kind in CONSTRUCTIONS:
            return self.draft.applied(name)[0]
        normal = None if low is high is None else {"low": low, "high": high, "source": self.source.text().strip()}
        return self.draft.applied(name, normal_range=normal)[0]

    def show_draft(self) -> None:
        draft, scope, self._slots = self.draft, self.draft.scope(), []
        for source, counts in draft.takes.items():
            chosen = draft.chosen[source]
            names = dict.fromkeys([*scope.names(ROLES[source]), *chosen])
            for place in range(min(counts[-1], max(counts[0], len(chosen) + 1))):
                blank = f"Choose a {_BLANKS[source]}…" if place < counts[0] else f"(optional {_BLANKS[source]})"
                choice = self._input(len(self._slots))
                choice.offer([(blank, None), *((line_title(name), name) for name in names)])
                choice.value = chosen[place] if place < len(chosen) else None
                choice.setEnabled(place <= len(chosen))
                self._slots.append(source)
        for place, choice in enumerate(self.inputs):
            choice.setVisible(place < len(self._slots))
        self.hint.setText(_KINDS[draft.kind][1])
        self.pick.setVisible("of" not in draft.takes)
        self._range.setVisible(draft.kind in VALUES)
        self.changed.emit()

    def _input(self, place: int) -> ComboBox:
        if place == len(self.inputs):
            self.inputs.append(ComboBox(self._on_choice))
            self._input_box.layout().addWidget(self.inputs[-1])  # type: ignore[union-attr]
        return self.inputs[place]

    def _on_choice(self) -> None:
        filled = [(source, each.value) for source, each in zip(self._slots, self.inputs, strict=False) if each.value]
        self.draft.chosen = {
            wanted: [name for source, name in filled if source == wanted] for wanted in self.draft.takes
        }
        self.show_draft()

    def _restart(self) -> None:
        self.draft.start(self.kind.value)
        self.show_draft()
        self.restarted.emit()


def _bound(field: QLineEdit) -> float | None:
    return number(field.text()) if field.text().strip() else None
