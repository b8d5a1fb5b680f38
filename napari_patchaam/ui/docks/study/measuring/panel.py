"""The template's measurements: their values on this case, and adding, editing and removing them."""

from html import escape

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from napari_patchaam.formats.definitions import Construction, Measurement
from napari_patchaam.formats.template import Template, starter_templates
from napari_patchaam.project.template_edits import renames_in_order, with_measurements_of
from napari_patchaam.ui.docks.common.templates import use_template
from napari_patchaam.ui.state.jobs import single_shot_timer
from napari_patchaam.ui.widgets.basics import Panel, button, check_box, column, fill, focus_image, row
from napari_patchaam.ui.workspace import Workspace

from .draft import Draft, without
from .editor import MeasurementEditor
from .overlay import MeasurementOverlay
from .picking import PartPicker

_MOST_ROWS = 10
_DRAG_REFRESH_MS = 200  # Painting the table in each frame would slow a drag; the values on the image keep up.
_ARROWS = {-1: " ▼", 0: "", 1: " ▲"}


class MeasurementsPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._listed: Template | None = None
        self._rows: dict[str, QTreeWidgetItem] = {}
        self._offered = Template(landmarks=())
        self._picker: PartPicker | None = None
        self.overlay = MeasurementOverlay.of(workspace)
        self._drag_timer = single_shot_timer(self, _DRAG_REFRESH_MS, self._show_values)
        self.overlay.measured.connect(self._on_measured)
        self.table = QTreeWidget()
        self.table.setColumnCount(2)
        self.table.setHeaderHidden(True)
        self.table.setRootIsDecorated(False)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.table.setStyleSheet("QTreeView::item { padding: 1px 2px; }")
        if header := self.table.header():
            header.setStretchLastSection(False)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.table.itemSelectionChanged.connect(self._on_selection)
        self.table.itemClicked.connect(self._on_tick)
        self.table.itemDoubleClicked.connect(lambda: self._begin(self._selected()))
        self.starter = button("", self._add_offered)
        self.add = button("Add", lambda: self._begin(None))
        self.edit = button("Edit", lambda: self._begin(self._selected()))
        self.remove = button("Remove", self._remove)
        self.on_image = check_box("On image", self._set_shown, "Draw the ticked ones")
        self.editor = MeasurementEditor()
        self.editor.saved.connect(self._save)
        self.editor.cancelled.connect(self._end)
        self.editor.restarted.connect(self._pick)
        self.editor.changed.connect(workspace.state.refresh)
        self._overview = column(self.table, self.starter, row(self.add, self.edit, self.remove, self.on_image))
        fill(self, self._overview, self.editor)
        self.editor.hide()
        workspace.state.project_opened.connect(self._end)
        workspace.state.template_changed.connect(self._end)
        workspace.tools.switched.connect(self._on_tool)

    @property
    def _template(self) -> Template:
        return self.state.project.template if self.state.project else Template(landmarks=())

    @property
    def _parts(self) -> list[Measurement | Construction]:
        return [*self._template.measurements, *self._template.constructions]

    def refresh(self) -> None:
        template = self._template
        if template is not self._listed:
            self._listed = template
            self._list()
            self._offer(template)
        self.add.setEnabled(bool(template.landmarks))
        for each in (self.edit, self.remove):
            each.setEnabled(self._selected() is not None)
        self.on_image.setChecked(self.overlay.shown)
        self._show_values()

    def _list(self) -> None:
        self.table.clear()
        self._rows = {}
        for part in self._parts:
            item = QTreeWidgetItem(self.table, [part.name, "" if isinstance(part, Measurement) else part.role[0]])
            if isinstance(part, Measurement):
                self._rows[part.name] = item
                item.setCheckState(0, Qt.CheckState.Checked if part.drawn else Qt.CheckState.Unchecked)
                normal = part.normal_range
                about = f"{part.name}. Normal: {normal}. {normal.source}" if normal else part.name
                for place in 0, 1:
                    item.setToolTip(place, f"<p>{escape(about)}</p>")
        rows = min(len(self._parts), _MOST_ROWS)
        self.table.setFixedHeight(rows * self.table.sizeHintForRow(0) + 8)
        self.table.setVisible(rows > 0)

    def _offer(self, template: Template) -> None:
        """The starter that has most to add. One with the same contours under other names brings its names along."""
        starters = starter_templates()
        offers = {title: with_measurements_of(template, starter) for title, starter in starters.items()}
        if template.contours and not template.measurements:
            offers |= {title: each for title, each in starters.items() if renames_in_order(template, each)}
        title = max(offers, key=lambda title: len(offers[title].measurements))
        self._offered, added = offers[title], offers[title].measurements[len(template.measurements) :]
        self.starter.setText(f"Add the {title.lower()} measurements")
        self.starter.setToolTip(", ".join(each.name for each in added))
        self.starter.setVisible(bool(added))

    def _on_measured(self) -> None:
        if not self.state.dragging:
            self._show_values()
        elif not self._drag_timer.isActive():
            self._drag_timer.start()

    def _show_values(self) -> None:
        if self.isVisible():
            texts = {value.name: value.text + _ARROWS[value.outside] for value in self.overlay.values}
            for name, item in self._rows.items():
                item.setText(1, texts.get(name, ""))
            if not self.state.dragging:
                self.table.resizeColumnToContents(1)

    def _selected(self) -> Measurement | Construction | None:
        rows = map(self.table.indexOfTopLevelItem, self.table.selectedItems())
        return next((self._parts[row] for row in rows if self._listed is self._template), None)

    def _on_selection(self) -> None:
        selected = self._selected()
        self.overlay.highlighted = selected.name if isinstance(selected, Measurement) else None
        self.state.refresh()

    def _on_tick(self) -> None:
        ticked = {name: item.checkState(0) == Qt.CheckState.Checked for name, item in self._rows.items()}
        template = self._template
        if template is self._listed and any(each.drawn != ticked[each.name] for each in template.measurements):
            measurements = [each.model_copy(update={"drawn": ticked[each.name]}) for each in template.measurements]
            with self.messages.reporting():
                self._store(template.changed(measurements=measurements))

    def _set_shown(self, shown: bool) -> None:
        self.overlay.shown = shown
        self.state.refresh()

    def _begin(self, part: Measurement | Construction | None) -> None:
        self._overview.hide()
        self.editor.begin(Draft(self._template, part))
        self._pick()

    def _end(self) -> None:
        if not self.editor.isHidden():
            self.editor.hide()
            self._overview.show()
            if self.workspace.tools.current is self._picker:
                self.workspace.tools.use_default()
            focus_image(self.workspace)

    def _pick(self) -> None:
        if self.state.case is not None and self.state.image is not None:
            self._picker = picker = PartPicker(self.state, self.editor.draft)
            picker.picked.connect(self.editor.show_draft)
            picker.completed.connect(self._save)
            picker.dropped.connect(self._end)
            self.workspace.tools.use(picker)
            focus_image(self.workspace)

    def _on_tool(self) -> None:
        self.overlay.editing = self.workspace.tools.current is self._picker

    def _save(self) -> None:
        with self.messages.reporting():
            self._store(self.editor.result())
            self._end()

    def _remove(self) -> None:
        if selected := self._selected():
            with self.messages.reporting():
                self._store(without(self._template, selected))

    def _add_offered(self) -> None:
        use_template(self.workspace, self, self._offered)

    def _store(self, template: Template) -> None:
        if project := self.state.project:
            project.set_template(template)
            self.messages.warn("")
