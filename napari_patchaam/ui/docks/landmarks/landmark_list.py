"""The template as a tree of contours and lone points, with each landmark's state in the case on show."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QModelIndex, QPoint, Qt
from qtpy.QtGui import QColor, QPixmap
from qtpy.QtWidgets import QHeaderView, QInputDialog, QMenu, QTreeWidget, QTreeWidgetItem

from napari_patchaam.core.limits import MAX_LANDMARKS
from napari_patchaam.formats.images.overlay import CONTOUR_COLOURS
from napari_patchaam.formats.template import Template
from napari_patchaam.project import template_edits as edits
from napari_patchaam.project.resampling import fewest_landmarks
from napari_patchaam.project.store.case import Case
from napari_patchaam.ui.canvas.overlay import doubtful
from napari_patchaam.ui.tools.actions import ACTIONS
from napari_patchaam.ui.tools.drawing import space_evenly
from napari_patchaam.ui.tools.mirroring import MirrorTool
from napari_patchaam.ui.widgets.basics import Panel, button, fill, menu_button, row, set_up_list
from napari_patchaam.ui.workspace import Workspace

_STATE_TEXTS = ("", "missing", "● predicted", "■ pinned", "▲ doubtful", "◆ frozen")  # first those of `State`
_DOUBTFUL, _FROZEN = 4, 5


class LandmarkItem(QTreeWidgetItem):
    """A contour, a landmark on a contour, or a lone landmark."""

    def __init__(self, text: str, contour: int | None, landmark: int | None) -> None:
        super().__init__([text])
        self.contour, self.landmark = contour, landmark


class LandmarkList(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.tree = QTreeWidget()
        self.tree.setColumnCount(2)
        self.tree.setHeaderHidden(True)
        self.tree.setUniformRowHeights(True)
        self.tree.setIndentation(14)
        self.tree.setExpandsOnDoubleClick(False)
        header = self.tree.header()
        assert header is not None
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(1, 96)
        self.menu = QMenu(self)
        self.menu.aboutToShow.connect(self._fill_menu)
        set_up_list(self.tree, self._show_menu)
        self.tree.itemPressed.connect(self._on_press)
        self.tree.itemDoubleClicked.connect(lambda: self._run(self._rename))
        actions = workspace.actions
        self.trace = button("Trace", lambda: self._on_contour(actions.trace), ACTIONS["trace"].tooltip)
        self.freeze = button("Freeze", lambda: self._on_contour(actions.toggle_frozen), ACTIONS["freeze"].tooltip)
        self.edit = menu_button(
            "Edit", self.menu, "Rename, insert, remove, resample or mirror. Annotated cases are kept"
        )
        fill(self, self.tree, row(self.trace, self.freeze, self.edit))
        self._template: Template | None = None
        self._items: dict[int, list[LandmarkItem]] = {}
        self._contours: list[LandmarkItem] = []
        self._states = np.empty(0, int)
        self._pointed_at: int | None = None

    @property
    def current(self) -> LandmarkItem | None:
        item = self.tree.currentItem()
        return item if isinstance(item, LandmarkItem) else None

    def item(self, landmark: int) -> LandmarkItem:
        return self._items[landmark][0]

    def refresh(self) -> None:
        project, case = self.state.project, self.state.case
        if project is None or case is None:
            return
        if project.template is not self._template:
            self._rebuild(project.template)
        self._show_states(case)
        index = self.workspace.tools.active_landmark
        if index != self._pointed_at:
            self._pointed_at = index
            if index is None and self.current and self.current.landmark is not None:
                self.tree.setCurrentIndex(QModelIndex())
            elif index is not None and not (self.current and self.current.landmark == index):
                item = self.item(index)
                for contour_item in self._contours:
                    contour_item.setExpanded(contour_item is item.parent())
                self.tree.setCurrentItem(item)
                self.tree.scrollToItem(item, QTreeWidget.ScrollHint.PositionAtCenter)
        contour = self.current.contour if self.current and self.state.image else None
        self.trace.setEnabled(contour is not None)
        self.freeze.setEnabled(contour is not None)
        frozen = contour is not None and self.workspace.actions.is_frozen(contour)
        self.freeze.setText("Unfreeze" if frozen else "Freeze")
        self.edit.setEnabled(self.current is not None)

    def _rebuild(self, template: Template) -> None:
        expanded = {item.text(0) for item in self._contours if item.isExpanded()}
        self.tree.clear()
        self._template, self._pointed_at = template, None
        self._items, self._contours = {index: [] for index in range(len(template.landmarks))}, []
        self._states = np.zeros(len(template.landmarks), int)
        for number, (contour, chain) in enumerate(zip(template.contours, self.state.topology.chains, strict=True)):
            parent = LandmarkItem(contour.name, number, None)
            swatch = QPixmap(10, 10)
            swatch.fill(QColor(CONTOUR_COLOURS[number % len(CONTOUR_COLOURS)]))
            parent.setData(0, Qt.ItemDataRole.DecorationRole, swatch)
            for name, index in zip(contour.landmarks, chain.indices, strict=True):
                self._items[index].append(LandmarkItem(f"{name} ★" if name in contour.keys else name, number, index))
                parent.addChild(self._items[index][-1])
            self._contours.append(parent)
            self.tree.addTopLevelItem(parent)
            parent.setExpanded(contour.name in expanded)
        for index in self.state.topology.lone.tolist():
            self._items[index].append(LandmarkItem(template.landmarks[index], None, index))
            self.tree.addTopLevelItem(self._items[index][-1])

    def _show_states(self, case: Case) -> None:
        special = [case.frozen & case.placed, doubtful(case)]
        states = np.select(special, [_FROZEN, _DOUBTFUL], case.states)
        for index in np.flatnonzero(states != self._states).tolist():
            for item in self._items[index]:
                item.setText(1, _STATE_TEXTS[states[index]])
        self._states = states
        for item, chain in zip(self._contours, self.state.topology.chains, strict=True):
            indices = list(chain.indices)
            frozen = case.frozen[indices].all()
            item.setText(1, _STATE_TEXTS[_FROZEN] if frozen else f"{case.placed[indices].sum()} of {len(indices)}")

    def _on_press(self, item: LandmarkItem) -> None:
        self.state.select(item.landmark)
        self._pointed_at = self.workspace.tools.active_landmark
        if item.landmark is not None and (case := self.state.case):
            self.workspace.canvas.look_at(case.points[item.landmark])

    def _show_menu(self, position: QPoint) -> None:
        if self.current:
            self.menu.popup(position)

    def _fill_menu(self) -> None:
        self.menu.clear()
        item = self.current
        if item is None or self._template is None:
            return
        entries: dict[str, Callable[[LandmarkItem], None]] = {"Rename…": self._rename}
        if item.contour is not None:
            contour = self._template.contours[item.contour]
            if item.landmark is None:
                entries["Space evenly on this image"] = lambda item: space_evenly(self.state, item.contour or 0)
                entries["Make it open" if contour.closed else "Make it closed"] = self._toggle_closed
                entries["Make it a polygon" if contour.smooth else "Make it smooth"] = self._toggle_smooth
                entries["Number of landmarks…"] = self._resample
                entries["Copy, mirrored, to the other side"] = self._mirror
            else:
                is_key = self._template.landmarks[item.landmark] in contour.keys
                entries["Not a key point" if is_key else "Make it a key point"] = self._toggle_key
                entries["Insert a landmark after it"] = self._insert
        entries["Remove from the template"] = self._remove
        for text, command in entries.items():
            self.menu.addAction(text, lambda command=command: self._run(command))

    def _run(self, command: Callable[[LandmarkItem], None]) -> None:
        if item := self.current:
            with self.messages.reporting():
                command(item)

    def _parts(self, item: LandmarkItem) -> tuple[Any, Template, Any, Any]:
        """The project, its template, and the item's contour and landmark name, where it has them."""
        project = self.state.project
        assert project is not None
        template = project.template
        contour = None if item.contour is None else template.contours[item.contour]
        return project, template, contour, None if item.landmark is None else template.landmarks[item.landmark]

    def _on_contour(self, command: Callable[[int], None]) -> None:
        self._run(lambda item: command(item.contour or 0))

    def _rename(self, item: LandmarkItem) -> None:
        project, template, contour, landmark = self._parts(item)
        old = landmark or contour.name
        new, agreed = QInputDialog.getText(self, "Rename", "New name:", text=old)
        if agreed and new.strip() != old:
            if landmark:
                project.set_template(*edits.rename_landmark(template, old, new))
            else:
                project.set_template(*edits.rename_contour(template, contour, new))

    def _toggle_closed(self, item: LandmarkItem) -> None:
        project, template, contour, _ = self._parts(item)
        project.set_template(edits.change_contour(template, contour, closed=not contour.closed))

    def _toggle_smooth(self, item: LandmarkItem) -> None:
        project, template, contour, _ = self._parts(item)
        project.set_template(edits.change_contour(template, contour, smooth=not contour.smooth))

    def _resample(self, item: LandmarkItem) -> None:
        project, template, contour, _ = self._parts(item)
        question = "Landmarks on this contour. Every marked case is resampled:"
        limits = fewest_landmarks(template, contour), MAX_LANDMARKS
        size, agreed = QInputDialog.getInt(self, "Number of landmarks", question, len(contour.landmarks), *limits)
        if agreed:
            self.state.case_closing.emit()
            self.workspace.fitting.stop_all()
            steps = project.resample_contour(contour.name, size)
            self.workspace.bulk.run("Resampling", len(project.marked_ids()), steps)

    def _mirror(self, item: LandmarkItem) -> None:
        self.workspace.tools.current.leave()
        self.workspace.canvas.set_overlay_visible(True)
        self.workspace.tools.use(MirrorTool(self.state, item.contour or 0))

    def _toggle_key(self, item: LandmarkItem) -> None:
        project, template, contour, landmark = self._parts(item)
        keys = tuple(name for name in contour.landmarks if (name in contour.keys) != (name == landmark))
        project.set_template(edits.change_contour(template, contour, keys=keys))

    def _insert(self, item: LandmarkItem) -> None:
        project, template, contour, landmark = self._parts(item)
        template, name = edits.insert_after(template, contour, landmark)
        project.set_template(template)
        self.state.select(template.landmarks.index(name))

    def _remove(self, item: LandmarkItem) -> None:
        project, template, contour, landmark = self._parts(item)
        project.set_template(
            edits.remove_landmark(template, landmark) if landmark else edits.remove_contour(template, contour)
        )
        self.messages.say(f"Removed {landmark or contour.name}. Undo brings it back, with its points in every case.")
