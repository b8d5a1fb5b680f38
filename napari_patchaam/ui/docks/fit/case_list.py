"""The list of cases, with status and expected error. It asks only for the rows on screen."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, QPoint, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QComboBox, QHeaderView, QInputDialog, QMenu, QTableView

from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.ui.controllers.browser import FILTERS, CaseBrowser
from napari_patchaam.ui.controllers.bulk_edits import CaseSteps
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
        browser.reordered.connect(self._reset)
        state.cases_changed.connect(self._update)
        state.settings_changed.connect(self._update_all)

    def _reset(self) -> None:
        self.beginResetModel()
        self.ids = self._browser.order
        self.endResetModel()

    def _update(self, ids: tuple[str, ...]) -> None:
        if rows := [row for id in ids if (row := self._browser.rows.get(id)) is not None]:
            self.dataChanged.emit(self.index(min(rows), 0), self.index(max(rows), len(self.COLUMNS) - 1))

    def _update_all(self) -> None:
        self._update((*self.ids[:1], *self.ids[-1:]))

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.ids)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.ToolTipRole and self.COLUMNS[section] == "Error":
            return "How far from the truth the model expects its fit to be, on average"
        return self.COLUMNS[section] if role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal else None

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        project = self._state.project
        if project is None or role not in (_Role.DisplayRole, _Role.ForegroundRole):
            return None
        id, column = self.ids[index.row()], index.column()
        if not project.is_listed(id):  # its row is about to go
            return None
        summary = shown_summary(project, id)
        if role == _Role.ForegroundRole:
            return QColor("#e06c00") if column == 1 and is_flagged(summary) else None
        if column == 0:
            return project.title(id) + (f" [{summary.group}]" if summary.group else "")
        if column == 1:
            return status_text(summary)
        return project.expected_error(summary)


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
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.setModel(self.cases)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        set_up_list(self.table, self._show_menu)
        rows, columns = self.table.verticalHeader(), self.table.horizontalHeader()
        assert rows is not None and columns is not None
        rows.hide()
        rows.setDefaultSectionSize(self.fontMetrics().height() + 6)
        columns.setHighlightSections(False)
        columns.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        columns.resizeSection(1, 92)
        columns.resizeSection(2, 64)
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
            index = self.cases.index(browser.rows[current], 0)
            flags = QItemSelectionModel.SelectionFlag
            # By the page, so that the cases to come are in sight, and the list is not redrawn for each.
            if not self.table.viewport().rect().contains(self.table.visualRect(index)):  # type: ignore[union-attr]
                self.table.scrollTo(index, QAbstractItemView.ScrollHint.PositionAtTop)
            self.table.selectionModel().setCurrentIndex(index, flags.ClearAndSelect | flags.Rows)  # type: ignore[union-attr]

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

        def group() -> None:
            text = "Cases of one group, such as one patient's, stay together in evaluation.\nGroup:"
            name, agreed = QInputDialog.getText(self, "Group", text, text=project.summary(ids[0]).group or "")
            if agreed:
                for_each("Group", lambda id: project.set_patient(id, name.strip()))

        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Withdraw acceptance", lambda: for_each("Withdraw acceptance", project.unaccept))
        menu.addAction("Clear the landmarks", lambda: for_each("Clear", project.clear))
        if project.template.objects_per_image != "pair":
            menu.addAction("Mark as mirrored", lambda: for_each("Mirror", lambda id: project.set_mirrored(id, True)))
        menu.addAction("Group…", group)
        menu.popup(position)
