"""An object's accepted markings over each other, worst disagreement first, and choosing its reference."""

from functools import partial
from itertools import combinations

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QDialog, QHeaderView, QRadioButton, QTreeWidget, QTreeWidgetItem, QWidget

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.project.agreement.disagreements import Disagreement, disagreements
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.references import mean_of, reference_among
from napari_patchaam.ui.controllers.bulk_edits import CaseSteps
from napari_patchaam.ui.state.display_image import PreviewImage
from napari_patchaam.ui.state.jobs import Job, cancel
from napari_patchaam.ui.state.listing import seat_name
from napari_patchaam.ui.state.messages import describe
from napari_patchaam.ui.widgets.basics import button, column, fill, focus_image, notice, row, show_text, text_label
from napari_patchaam.ui.widgets.shape_view import ShapeView
from napari_patchaam.ui.workspace import Workspace

_LONGEST_SIDE = 3000
_COLOURS = ("#00c8ff", "#ff8c1a", "#ff5ce1", "#4ddb4d", "#ffee33", "#a080ff", "#00e0b8")
_MEAN_COLOUR = "#ff2020"
_TIE_COLOUR = "#303030"
_MARGIN = 0.15  # of the object's size


class CompareDialog(QDialog):
    def __init__(self, workspace: Workspace, project: Project, parent: QWidget) -> None:
        super().__init__(parent)
        self._workspace, self._project, self._snapshot = workspace, project, project.snapshot()
        self._found: list[Disagreement] = []
        self._image_job: Job | None = None
        self.setWindowTitle("Compare markings")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

        self.view, self.title, self.warning = ShapeView(zoomable=True), text_label("Reading…"), notice()
        self.list = QTreeWidget()
        self.list.setHeaderLabels(["Object", "Apart", "Reference"])
        self.list.setRootIsDecorated(False)
        self.list.setUniformRowHeights(True)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        if header := self.list.header():
            header.setStretchLastSection(False)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
            header.resizeSection(1, 80)
            header.resizeSection(2, 110)
        self.list.currentItemChanged.connect(self._show_object)
        self.choices: list[QRadioButton] = []
        """The legend: one for each marking of the object on show, then their mean."""
        self._legend = column(text_label("The reference, which trains and is exported:"))
        self.mean_for_all = button("The mean for all", self._choose_all_means, "In place of any earlier choice")
        self.mean_for_all.setEnabled(False)
        self.finish = button("Close", self.accept)
        for each in (self.mean_for_all, self.finish):
            each.setAutoDefault(False)
        side = column(self.list, self._legend, self.warning, row(self.mean_for_all, self.finish))
        side.setFixedWidth(380)
        fill(self, row(column(self.title, self.view), side), margin=8)
        self.resize(1060, 600)
        self.list.setFocus()
        self._read_job = workspace.jobs.run(
            "Comparing", partial(disagreements, self._snapshot), self._present, failed=self.title.setText
        )

    def done(self, result: int) -> None:
        cancel(self._read_job, self._image_job)
        super().done(result)
        focus_image(self._workspace)

    @property
    def _row(self) -> int:
        return self.list.currentIndex().row()

    def _present(self, found: list[Disagreement]) -> None:
        self._found = found
        items = [QTreeWidgetItem([self._project.title(each.ids[0]), _distance_text(each)]) for each in found]
        self.list.addTopLevelItems(items)
        self._name_references()
        self.mean_for_all.setEnabled(bool(found))
        self._legend.setVisible(bool(found))
        if found:
            self.list.setCurrentItem(items[0])
        else:
            self.title.setText("No object is accepted by two observers, or in two rounds, yet.")

    def _reference(self, each: Disagreement) -> list[str]:
        return reference_among(each.ids, {id: self._project.summary(id) for id in each.ids})

    def _name_references(self, rows: range | None = None) -> None:
        for line in rows or range(len(self._found)):
            first, *others = self._reference(self._found[line])
            if item := self.list.topLevelItem(line):
                item.setText(2, "mean" if others else seat_name(self._project, self._project.summary(first).seat))

    def _show_object(self) -> None:
        each, snapshot = self._found[self._row], self._snapshot
        self.title.setText(f"{self._project.title(each.ids[0])}. Dark lines join the same landmark. The wheel zooms.")
        self._fill_legend(each)
        self.view.clear_shapes()
        self.view.set_pictures([], 1)

        def read(_: Progress) -> PreviewImage:
            return PreviewImage.of(snapshot.image(each.markings[0]), _LONGEST_SIDE)

        def paint(backdrop: PreviewImage) -> None:
            points = np.vstack([marking.points[marking.placed] for marking in each.markings])
            margin = _MARGIN * max(np.ptp(points, axis=0).max(), 100)
            self.view.set_backdrop(backdrop)
            self.view.frame(points.min(axis=0) - margin, np.ptp(points, axis=0) + 2 * margin, backdrop.aspect)
            self._draw()

        cancel(self._image_job)
        self._image_job = self._workspace.jobs.run(None, read, paint, failed=self.title.setText)

    def _fill_legend(self, each: Disagreement) -> None:
        for choice in self.choices:
            choice.hide()
            choice.deleteLater()
        self.choices = []
        for number, marking in enumerate(each.markings):
            name = seat_name(self._project, marking.seat) + (": absent" if marking.absent else "")
            self._add_choice(name, _COLOURS[number % len(_COLOURS)], [marking.id])
        self._add_choice("Their mean", _MEAN_COLOUR, each.ids)
        self.choices[-1].setEnabled(each.has_mean)
        self._tick_reference()

    def _add_choice(self, name: str, colour: str, ids: list[str]) -> None:
        choice, swatch = QRadioButton(name.replace("&", "&&")), QPixmap(14, 14)
        swatch.fill(QColor(colour))
        choice.setIcon(QIcon(swatch))
        choice.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # the arrow keys stay with the list
        choice.clicked.connect(lambda: self._choose(ids))
        self._legend.layout().addWidget(choice)  # type: ignore[union-attr]
        self.choices.append(choice)

    def _tick_reference(self) -> None:
        each = self._found[self._row]
        first, *others = self._reference(each)
        self.choices[-1 if others else each.ids.index(first)].setChecked(True)

    def _draw(self) -> None:
        each, topology = self._found[self._row], self._snapshot.template.topology
        self.view.clear_shapes()
        for number, marking in enumerate(each.markings):
            self.view.add_shape(marking.points, topology, 6, QColor(_COLOURS[number % len(_COLOURS)]))
        # Two contours can coincide while their landmarks lie one place apart.
        for first, second in combinations(each.markings, 2):
            self.view.add_ties(first.points, second.points, QColor(_TIE_COLOUR))
        if len(reference := self._reference(each)) > 1:
            mean = mean_of([marking for marking in each.markings if marking.id in reference])
            self.view.add_shape(mean.points, topology, 4, QColor(_MEAN_COLOUR))

    def _choose(self, ids: list[str]) -> None:
        try:
            self._project.choose_reference(ids)
        except (InputError, OSError) as error:
            show_text(self.warning, describe(error))
        self._name_references(range(self._row, self._row + 1))
        self._tick_reference()
        self._draw()

    def _choose_all_means(self) -> None:
        project, messages = self._project, self._workspace.messages
        wanted = [each for each in self._found if each.has_mean]
        chosen: list[Disagreement] = []

        def steps() -> CaseSteps:
            with project.step("Choose the references"):
                for each in wanted:
                    project.choose_reference(each.ids)
                    chosen.append(each)
                    yield

        def ended() -> None:
            messages.say(f"The mean is the reference of {len(chosen)} of {total} objects.")

        total = len(self._found)
        self.accept()
        self._workspace.bulk.run("Choosing the mean", len(wanted), steps(), ended)


def _distance_text(each: Disagreement) -> str:
    if np.isfinite(each.distance):
        return f"{each.distance:.3g} {each.unit}"
    return "–" if each.has_mean else "absent?"
