"""Fields and sections that the panels share."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QKeyEvent, QKeySequence, QWheelEvent
from qtpy.QtWidgets import QComboBox, QDialog, QFormLayout, QLineEdit, QScrollArea, QSizePolicy, QToolButton, QWidget

from napari_patchaam.core.errors import InputError

from .basics import button, column, fill, row


class TextField(QLineEdit):
    """A line of text whose Enter does not go on to accept the case."""

    def __init__(self, on_enter: Callable[[], Any], placeholder: str = "") -> None:
        super().__init__()
        self.setPlaceholderText(placeholder)
        self._on_enter = on_enter
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        assert event is not None
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._on_enter()
        elif event.matches(QKeySequence.StandardKey.Undo) and not self.text():
            event.ignore()
        else:
            super().keyPressEvent(event)


class ComboBox(QComboBox):
    """Cannot widen its dock, and lets the wheel scroll past it. `slot` is called when the user chooses."""

    def __init__(self, slot: Callable[[], Any] | None = None, items: Iterable[tuple[str, Any]] = ()) -> None:
        super().__init__()
        self._values: list[Any] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.offer(items)
        if slot:
            self.activated.connect(lambda: slot())

    def offer(self, items: Iterable[tuple[str, Any]]) -> None:
        """(title, value) pairs. The chosen value stays chosen if it is still among them."""
        chosen, listed = self.value, list(items)
        self.clear()
        self.addItems([title for title, _ in listed])
        self._values = [value for _, value in listed]
        self.value = chosen

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self.count() else None

    @value.setter
    def value(self, value: Any) -> None:
        if value in self._values:
            self.setCurrentIndex(self._values.index(value))

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        assert event is not None
        event.ignore()


class CollapsibleSection(QWidget):
    """A heading that folds its content away. Folded content is hidden, so a `Panel` in it does no work."""

    def __init__(self, title: str, content: QWidget) -> None:
        super().__init__()
        self.content, self._title = content, title
        self.heading = QToolButton()
        self.heading.setCheckable(True)
        self.heading.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.heading.setStyleSheet("QToolButton { background: transparent; font-weight: bold; padding: 3px 0; }")
        self.heading.toggled.connect(self._unfold)
        fill(self, self.heading, content)
        self._unfold(False)

    def _unfold(self, unfolded: bool) -> None:
        self.heading.setText(f"{'▾' if unfolded else '▸'} {self._title}")
        self.content.setVisible(unfolded)


class FormDialog(QDialog):
    """A few fields above Cancel and a button that confirms, as Enter does. Show it with `open`."""

    def __init__(self, parent: QWidget, title: str, verb: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setFixedWidth(380)
        self.cancel, self.confirm = button("Cancel", self.reject), button(verb, self.accept)

    def lay_out(self, *widgets: QWidget) -> None:
        fill(self, *widgets, row(self.cancel, self.confirm), margin=10)
        self.confirm.setDefault(True)
        self.resize(self.width(), self.heightForWidth(self.width()))


def form(rows: dict[str, QWidget]) -> QWidget:
    widget = QWidget()
    layout = QFormLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, field in rows.items():
        layout.addRow(title, field)
    return widget


def scrolling(*panels: QWidget) -> QScrollArea:
    content = column(*panels)
    content.layout().addStretch()  # type: ignore[union-attr]
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(content)
    return area


def millimetres(field: QLineEdit, what: str) -> float:
    """A typed length. A spin box would drop the comma from "0,35", and read 35."""
    try:
        value = float(field.text().strip().removesuffix("mm").replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise InputError(f"Type {what} in mm, as a number above 0.")
    return value
