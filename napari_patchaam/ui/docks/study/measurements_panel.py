"""The template's measurements: their values on this case, and adding, editing and removing them."""

from collections.abc import Sequence

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.template import Measurement, Template, starter_templates
from napari_patchaam.ui.tools.base import MousePress
from napari_patchaam.ui.widgets.basics import Panel, button, check_box, column, fill, focus_image, row
from napari_patchaam.ui.workspace import Workspace

from .measurement_editor import MeasurementEditor
from .measurement_overlay import MeasurementOverlay

_MOST_ROWS = 7


class MeasurementsPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._starters = starter_templates()
        self._listed: Template | None = None
        self._offered: list[Measurement] = []
        self.overlay = MeasurementOverlay.of(workspace)
        self.overlay.measured.connect(self._show_values)
        self.table = QTreeWidget()
        self.table.setColumnCount(2)
        self.table.setHeaderHidden(True)
        self.table.setRootIsDecorated(False)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.table.setStyleSheet("QTreeView::item { padding: 1px 4px; }")
        if header := self.table.header():
            header.setStretchLastSection(False)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
            header.setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.table.itemSelectionChanged.connect(self._on_selection)
        self.table.itemDoubleClicked.connect(lambda: self._begin(self._selected()))
        self.starter = button("", self._add_offered)
        self.add = button("Add", lambda: self._begin(None))
        self.edit = button("Edit", lambda: self._begin(self._selected()))
        self.remove = button("Remove", self._remove)
        self.on_image = check_box("On image", self._set_shown)
        self.editor = MeasurementEditor()
        self.editor.saved.connect(self._save)
        self.editor.cancelled.connect(self._end)
        self.editor.pick_requested.connect(self._pick)
        self._overview = column(self.table, self.starter, row(self.add, self.edit, self.remove, self.on_image))
        fill(self, self._overview, self.editor)
        self.editor.hide()
        workspace.state.project_opened.connect(self._end)

    @property
    def _template(self) -> Template:
        return self.state.project.template if self.state.project else Template(landmarks=())

    def refresh(self) -> None:
        template = self._template
        if template != self._listed:
            self._listed = template
            self._list(template)
        self.add.setEnabled(bool(template.landmarks))
        for each in (self.edit, self.remove):
            each.setEnabled(self._selected() is not None)
        self.on_image.setChecked(self.overlay.shown)
        self._show_values()

    def _list(self, template: Template) -> None:
        self.table.clear()
        self.table.addTopLevelItems([QTreeWidgetItem([each.name]) for each in template.measurements])
        rows = min(len(template.measurements), _MOST_ROWS)
        self.table.setFixedHeight(rows * self.table.sizeHintForRow(0) + 8)
        self.table.setVisible(rows > 0)
        offers = {title: _additions(template, starter) for title, starter in self._starters.items()}
        title = max(offers, key=lambda title: len(offers[title]))
        self._offered = offers[title]
        self.starter.setText(f"Add the {title.lower()} measurements")
        self.starter.setToolTip(", ".join(each.name for each in self._offered))
        self.starter.setVisible(bool(self._offered))

    def _show_values(self) -> None:
        if self.isVisible():
            texts = {value.name: value.text for value in self.overlay.values}
            for item in filter(None, map(self.table.topLevelItem, range(self.table.topLevelItemCount()))):
                item.setText(1, texts.get(item.text(0), ""))

    def _selected(self) -> Measurement | None:
        names = [item.text(0) for item in self.table.selectedItems()]
        return next((each for each in self._template.measurements if each.name in names), None)

    def _on_selection(self) -> None:
        selected = self._selected()
        self.overlay.highlighted = selected.name if selected else None
        self.state.refresh()

    def _set_shown(self, shown: bool) -> None:
        self.overlay.shown = shown
        self.state.refresh()

    def _begin(self, measurement: Measurement | None) -> None:
        self._overview.hide()
        self.editor.begin(self._template, measurement)

    def _end(self) -> None:
        if not self.editor.isHidden():
            self.editor.hide()
            self._overview.show()
            focus_image(self.workspace)

    def _pick(self, count: int) -> None:
        def picked(clicks: np.ndarray) -> None:
            points = self.state.editing()[1].points
            if self._template.objects_per_image == "pair" and (other := self.state.other_side) is not None:
                points = np.vstack([points, other])
            indices = [MousePress(click, self.workspace.canvas.zoom).nearest(points) for click in clicks]
            if None in indices:
                raise InputError(f"Click {indices.index(None) + 1} was not on a landmark.")
            self.editor.set_inputs(tuple(self._template.measurable[i] for i in indices if i is not None))

        self.workspace.tools.pick_points(f"Click {count} landmarks, in order.", picked, count)
        focus_image(self.workspace)

    def _save(self) -> None:
        new, old, present = self.editor.measurement, self.editor.replaces, self._template.measurements
        followed = [m.model_copy(update={"of": tuple(new.name if n == old else n for n in m.of)}) for m in present]
        replaced = [new if each.name == old else each for each in followed]
        with self.messages.reporting():
            self._store(replaced if any(each.name == old for each in present) else [*present, new])
            self._end()

    def _remove(self) -> None:
        selected, present = self._selected(), self._template.measurements
        with self.messages.reporting():
            if selected and (users := [each.name for each in present if selected.name in each.of]):
                raise InputError(f"“{users[0]}” is worked out from “{selected.name}”. Remove that first.")
            self._store([each for each in present if each != selected])

    def _add_offered(self) -> None:
        with self.messages.reporting():
            self._store([*self._template.measurements, *self._offered])

    def _store(self, measurements: Sequence[Measurement]) -> None:
        if project := self.state.project:
            project.set_template(project.template.changed(measurements=measurements))
            self.messages.warn("")


def _additions(template: Template, starter: Template) -> list[Measurement]:
    """The starter's measurements that the template lacks, and has the landmarks for."""
    names = {each.name for each in template.measurements}
    wanted = [*template.measurements, *(each for each in starter.measurements if each.name not in names)]
    return list(template.keeping_valid_measurements(measurements=wanted).measurements[len(names) :])
