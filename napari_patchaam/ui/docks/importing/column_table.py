"""A table's first rows, with a choice above each column of what it holds."""

from functools import partial

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QAbstractItemView, QLineEdit, QTableWidget, QTableWidgetItem, QWidget

from napari_patchaam.formats.landmarks.csv.mapping import ROLES, ColumnMapping
from napari_patchaam.formats.landmarks.csv.sheets import TableSample
from napari_patchaam.ui.widgets.basics import fill, row
from napari_patchaam.ui.widgets.forms import ComboBox

_RUNS = {"x, y, x, y… from here": "xy", "y, x, y, x… from here": "yx", "all x, then all y": "xxyy"}
_CHOICES = [("–", None), *((role, role) for role in ROLES), *_RUNS.items()]
_MOST_COLUMNS = 60
"""That are shown. A run of x and y goes on beyond them."""
_LONGEST_CELL = 200


class ColumnTable(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._sample: TableSample | None = None
        self._roles: dict[int, str] = {}
        self.roles: list[ComboBox] = []
        self.table = QTableWidget()
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.table.setFixedHeight(190)
        self.sheet = ComboBox(lambda: self._set(ColumnMapping(sheet=self.sheet.value)))
        self.text = QLineEdit()
        self.text.setPlaceholderText("As recognised; or type, say, image=1,name=2,x=3,y=4,from=5")
        self.text.setToolTip("The command line takes this after --columns")
        self.text.editingFinished.connect(self._on_typed)
        fill(self, self.table, row(self.text, self.sheet))

    @property
    def columns(self) -> str | None:
        return self.text.text().strip() or None

    def show_sample(self, sample: TableSample) -> None:
        known, self._sample, self._roles = self._sample, sample, dict(sample.roles)
        self.sheet.offer([("All sheets", None), *((name, name) for name in sample.sheets)])
        self.sheet.value = sample.mapping.sheet
        self.sheet.setVisible(len(sample.sheets) > 1)
        if known is None or known.rows != sample.rows:
            self._fill(sample)
        for column, choice in enumerate(self.roles):
            choice.value = self._roles.get(column)

    def _fill(self, sample: TableSample) -> None:
        width = min(sample.width, _MOST_COLUMNS)
        self.table.clear()
        self.table.setColumnCount(width)
        self.table.setRowCount(1 + len(sample.rows))
        self.table.setVerticalHeaderLabels(["", *(str(line) for line, _ in sample.rows)])
        self.roles = [ComboBox(partial(self._on_role, column), _CHOICES) for column in range(width)]
        for column, choice in enumerate(self.roles):
            choice.view().setMinimumWidth(190)  # type: ignore[union-attr]
            self.table.setCellWidget(0, column, choice)
        for place, (_, cells) in enumerate(sample.rows, 1):
            self.table.setRowHeight(place, 20)
            for column, cell in enumerate(cells[:width]):
                self.table.setItem(place, column, QTableWidgetItem(cell[:_LONGEST_CELL]))

    def _on_role(self, column: int) -> None:
        sample, role = self._sample, self.roles[column].value
        assert sample is not None
        if role in _RUNS.values():
            others = {each: its for each, its in self._roles.items() if its not in ("x", "y")}
            self._roles = others | sample.run_from(column, role)
        else:
            # Only coordinates can have several columns.
            moved = None if role in ("x", "y") else role
            self._roles = {each: its for each, its in self._roles.items() if each != column and its != moved}
            self._roles |= {column: role} if role else {}
        self._set(ColumnMapping.of(self._roles, sample.mapping.sheet, sample.mapping.first_line))

    def _set(self, mapping: ColumnMapping) -> None:
        self.text.setText(str(mapping))
        self.changed.emit()

    def _on_typed(self) -> None:
        if self.text.isModified():
            self.text.setModified(False)
            self.changed.emit()
