"""The list of cases, with status, expected error and covariates. It asks only for the rows on screen."""

from functools import partial
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, QPoint, Qt
from qtpy.QtGui import QColor, QFont
from qtpy.QtWidgets import QAbstractItemView, QComboBox, QHeaderView, QMenu, QTableView

from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.ui.controllers.browser import FILTERS, CaseBrowser
from napari_patchaam.ui.controllers.bulk_edits import CaseSteps
from napari_patchaam.ui.docks.groups.fields import EXCLUSION, PATIENT, CaseField, ask, fields_of, menu_text
from napari_patchaam.ui.state.listing import shown_summary, status_text
from napari_patchaam.ui.state.not_found import is_flagged
from napari_patchaam.ui.state.view_state import ViewState
from napari_patchaam.ui.widgets.basics import Panel, check_box, fill, focus_image, row, set_up_list, text_label
from napari_patchaam.ui.widgets.forms import TextField
from napari_patchaam.ui.workspace import Workspace

_Role = Qt.ItemDataRole


class CaseTable(QAbstractTableModel):
    COLUMNS = ("Case", "Status", "Error")

    def __init__(self, state: ViewState, browser: CaseBrowser) -> None:
        super().__init__()
        self._state, self._browser = state, browser
        self.ids = browser.order
        self.fields: list[CaseField] = []
        """The further columns: every covariate, and each other field for which some case has a value."""
        browser.reordered.connect(self._reset)
        state.cases_changed.connect(self._update)
        state.settings_changed.connect(self._update_all)
        state.study_changed.connect(self._on_study)

    def _reset(self) -> None:
        self.beginResetModel()
        self.ids, self.fields = self._browser.order, self._fields_in_use()
        self.endResetModel()

    def _fields_in_use(self) -> list[CaseField]:
        project = self._state.project
        return [field for field in fields_of(project) if field.is_in_use(project)] if project else []

    def _on_study(self) -> None:
        if (fields := self._fields_in_use()) != self.fields:
            first = len(self.COLUMNS)
            if self.fields:
                self.beginRemoveColumns(QModelIndex(), first, self.columnCount() - 1)
                self.fields = []
                self.endRemoveColumns()
            if fields:
                self.beginInsertColumns(QModelIndex(), first, first + len(fields) - 1)
                self.fields = fields
                self.endInsertColumns()
        self._update_all()

    def _update(self, ids: tuple[str, ...]) -> None:
        project = self._state.project
        named = project and not project.blind and any(project.summary(id).group for id in ids if project.is_listed(id))
        if named and PATIENT not in self.fields:
            self._on_study()
        if rows := [row for id in ids if (row := self._browser.rows.get(id)) is not None]:
            self.dataChanged.emit(self.index(min(rows), 0), self.index(max(rows), self.columnCount() - 1))

    def _update_all(self) -> None:
        self._update((*self.ids[:1], *self.ids[-1:]))

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.ids)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.COLUMNS) + len(self.fields)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        titles = [*self.COLUMNS, *(field.title for field in self.fields)]
        if role == _Role.ToolTipRole and section == self.COLUMNS.index("Error"):
            return "How far from the truth the model expects its fit to be, on average"
        return titles[section] if role == _Role.DisplayRole else None

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        project = self._state.project
        if project is None or role not in (_Role.DisplayRole, _Role.ForegroundRole, _Role.FontRole):
            return None
        id, column = self.ids[index.row()], index.column()
        if not project.is_listed(id):  # its row is about to go
            return None
        if role == _Role.FontRole:
            return _struck_out() if column == 0 and project.exclusion(id) else None
        summary = shown_summary(project, id)
        if role == _Role.ForegroundRole:
            return QColor("#e06c00") if column == 1 and is_flagged(summary) else None
        if column == 0:
            return project.title(id)
        if column == 1:
            return status_text(summary)
        if column == 2:
            return project.expected_error(summary)
        return "" if project.blind else self.fields[column - len(self.COLUMNS)].read(project, id)


def _struck_out() -> QFont:
    font = QFont()
    font.setStrikeOut(True)
    return font


class CaseList(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        browser = workspace.browser
        self.search = TextField(self._open_first, "Find")
        self.search.textEdited.connect(lambda text: browser.arrange(search=text))
        self.filter = QComboBox()
        self.filter.setToolTip("Which cases to list and go through")
        self.filter.addItems(FILTERS)
        self.filter.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.filter.textActivated.connect(self._on_filter)
        self.worst_first = check_box(
            "Worst first", lambda on: browser.arrange(worst_first=on), "Not found, then the most doubtful"
        )
        self.counts = text_label()

        self.cases = CaseTable(workspace.state, browser)
        self.table = QTableView()
        self.table.setShowGrid(False)
        self.table.setWordWrap(False)
        self.table.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.setModel(self.cases)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        set_up_list(self.table, self._show_menu)
        rows, columns = self.table.verticalHeader(), self.table.horizontalHeader()
        assert rows is not None and columns is not None
        rows.hide()
        rows.setDefaultSectionSize(self.fontMetrics().height() + 6)
        columns.setHighlightSections(False)
        columns.sectionCountChanged.connect(self._size_columns)
        self._size_columns()
        self.table.clicked.connect(self._on_click)
        self._marked: str | None = None
        browser.reordered.connect(self._on_reordered)
        fill(self, row(self.search, self.filter, self.worst_first), self.table, self.counts)

    def refresh(self) -> None:
        browser, project = self.workspace.browser, self.state.project
        if project is None:
            return
        self.filter.setCurrentText(browser.filter)
        self.worst_first.setChecked(browser.worst_first)
        if self.search.text() != browser.search:
            self.search.setText(browser.search)
        listed = "" if len(browser.order) == len(project.ids) else f"; {len(browser.order)} listed"
        self.counts.setText(f"{project.counts()[Status.ACCEPTED]} of {len(project.ids)} accepted{listed}")
        current = self.state.case.id if self.state.case else None
        if current != self._marked and current in browser.rows:
            self._marked = current
            # In a column that is in sight, so that the table does not scroll sideways.
            index = self.cases.index(browser.rows[current], max(self.table.columnAt(self.table.width() // 2), 0))
            flags = QItemSelectionModel.SelectionFlag
            # By the page, so that the cases to come are in sight, and the list is not redrawn for each.
            place = self.table.visualRect(index)
            if place.top() < 0 or place.bottom() >= self.table.viewport().height():  # type: ignore[union-attr]
                self.table.scrollTo(index, QAbstractItemView.ScrollHint.PositionAtTop)
            self.table.selectionModel().setCurrentIndex(index, flags.ClearAndSelect | flags.Rows)  # type: ignore[union-attr]

    def _size_columns(self) -> None:
        """With further columns the table scrolls sideways, or they would squeeze the names out."""
        columns, modes = self.table.horizontalHeader(), QHeaderView.ResizeMode
        assert columns is not None
        if not columns.count():
            return
        columns.setSectionResizeMode(0, modes.Interactive if self.cases.fields else modes.Stretch)
        for section, width in enumerate([110, 92, 64] + [100] * len(self.cases.fields)):
            columns.resizeSection(section, width)

    def _chosen(self) -> list[str]:
        ranges: Any = self.table.selectionModel().selection()  # type: ignore[union-attr]
        return [id for each in ranges for id in self.cases.ids[each.top() : each.bottom() + 1]]

    def _on_reordered(self) -> None:
        self._marked = None
        self.state.refresh()

    def _on_filter(self, name: str) -> None:
        self.workspace.browser.arrange(filter=name)
        focus_image(self.workspace)

    def _on_click(self, index: QModelIndex) -> None:
        focus_image(self.workspace)
        if len(self._chosen()) <= 1:
            self.workspace.browser.show(self.cases.ids[index.row()])

    def _open_first(self) -> None:
        focus_image(self.workspace)
        if self.cases.ids:
            self.workspace.browser.show(self.cases.ids[0])

    def _show_menu(self, position: QPoint) -> None:
        project, ids = self.state.project, self._chosen()
        if project is None or not ids:
            return

        def for_each(label: str, command: Any) -> None:
            def steps() -> CaseSteps:
                with project.step(label):
                    for id in ids:
                        if project.is_listed(id):
                            command(id)
                        yield

            self.workspace.bulk.run(label, len(ids), steps())

        def type_in(field: CaseField) -> None:
            if (text := ask(self, field.title, field.question, field.read(project, ids[0]))) is None:
                return
            if field is PATIENT:  # saved case by case
                for_each("Set the patient", lambda id: project.set_patient(id, text))
                return
            with self.messages.reporting():
                if field is EXCLUSION:
                    project.exclude(ids, text)
                else:
                    field.write(project, ids, text)

        def include() -> None:
            with self.messages.reporting():
                project.include(ids)

        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Withdraw acceptance", lambda: for_each("Withdraw acceptance", project.unaccept))
        menu.addAction("Clear the landmarks", lambda: for_each("Clear", project.clear))
        if project.template.objects_per_image != "pair":
            menu.addAction("Mark as mirrored", lambda: for_each("Mirror", lambda id: project.set_mirrored(id, True)))
        menu.addAction("Mark as inverted", lambda: for_each("Invert", lambda id: project.set_inverted(id, True)))
        menu.addSeparator()
        for field in fields_of(project):
            menu.addAction("Exclude…" if field is EXCLUSION else f"{menu_text(field.title)}…", partial(type_in, field))
        if not project.blind and any(map(project.exclusion, ids)):
            menu.addAction("Include again", include)
        menu.popup(position)
