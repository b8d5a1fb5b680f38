"""A comparison's plots, one at a time, with their legend."""

from html import escape

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QStackedWidget

from napari_patchaam.project.groups.comparison import ShapeComparison, p_text
from napari_patchaam.project.groups.figures import COLOURS, magnification, score_series, shortened
from napari_patchaam.ui.widgets.basics import Panel, fill, text_label
from napari_patchaam.ui.widgets.forms import ComboBox
from napari_patchaam.ui.widgets.shape_view import ShapeView
from napari_patchaam.ui.workspace import Workspace

from .score_plot import ScorePlot

_MODE_PAIRS = ((0, 1), (0, 2), (1, 2), (2, 3), (4, 5))
_HEIGHT = 220


class ComparisonView(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.comparison: ShapeComparison | None = None
        self._members_in: dict[str, list[int]] = {}
        self.choice = ComboBox(self._draw)
        self.scores, self.shapes = ScorePlot(self._name_of), ShapeView(zoomable=True)
        self.scores.chosen.connect(self._open)
        self._plots = QStackedWidget()
        self._plots.addWidget(self.scores)
        self._plots.addWidget(self.shapes)
        self._plots.setFixedHeight(_HEIGHT)
        self.legend = text_label()
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        fill(self, self.choice, self._plots, self.legend)
        self.hide()

    def set_comparison(self, comparison: ShapeComparison | None) -> None:
        self.comparison, self._members_in = comparison, {}
        if comparison:
            for index, member in enumerate(comparison.members):
                self._members_in.setdefault(member.details.case, []).append(index)
            self.choice.offer(_plots_of(comparison))
            self.legend.setText(_legend_of(comparison))
            self._draw()
        self.setVisible(comparison is not None)

    def refresh(self) -> None:
        project, case = self.state.project, self.state.case
        in_image = self._members_in.get(project.summary(case.id).case, []) if project and case else []
        self.scores.ring([member for member in in_image if case and self._listed_id(member) == case.id])

    def _draw(self) -> None:
        assert self.comparison is not None
        kind, which = self.choice.value
        self._plots.setCurrentWidget(self.scores if kind == "scores" else self.shapes)
        if kind == "scores":
            self.scores.set_scores(self.comparison, which)
            self.refresh()
        else:
            self._draw_means(self.comparison, which)

    def _draw_means(self, comparison: ShapeComparison, towards: int | None) -> None:
        """All groups' means, or the first one's with the way towards another's."""
        means, topology = [group.mean for group in comparison.groups], comparison.template.topology
        ends = means[0] + magnification(comparison) * (means[towards or 0] - means[0])
        points = np.concatenate([*means, ends])
        margin = 0.04 * np.ptp(points, axis=0).max()
        self.shapes.frame(points.min(axis=0) - margin, np.ptp(points, axis=0) + 2 * margin)
        self.shapes.clear_shapes()
        for mean, colour in zip(means[:1] if towards else means, COLOURS, strict=False):
            self.shapes.add_shape(mean, topology, 4 if len(topology.lone) else 1, QColor(colour))
        if towards:
            self.shapes.add_ties(means[0], ends, QColor(COLOURS[towards]).lighter(130))

    def _name_of(self, member: int) -> str:
        assert self.comparison is not None
        details = self.comparison.members[member].details
        return ", ".join(filter(None, [details.case, details.side]))

    def _listed_id(self, member: int) -> str | None:
        """The member's own marking, or where that is another observer's, the nearest thing on this one's list."""
        assert self.comparison is not None and self.state.project is not None
        project, wanted = self.state.project, self.comparison.members[member]
        listed = project.objects_in(wanted.details.case)
        return min(
            listed, key=lambda id: (id != wanted.id, project.summary(id).side != wanted.details.side), default=None
        )

    def _open(self, member: int) -> None:
        if id := self._listed_id(member):
            self.workspace.browser.show(id)


def _legend_of(comparison: ShapeComparison) -> str:
    """With the p-value, as a small screen has no room for the findings beside the plot."""
    keys = [f'<font color="{each.colour}">●</font>&nbsp;{escape(each.title)}' for each in score_series(comparison)]
    verdict = [f"<b>p&nbsp;=&nbsp;{p_text(comparison.test.p)}</b>"] if comparison.test else []
    return " &nbsp; ".join(verdict + keys)


def _plots_of(comparison: ShapeComparison) -> list[tuple[str, tuple[str, object]]]:
    pairs = [pair for pair in _MODE_PAIRS if pair[1] < max(len(comparison.analysis.shares), 2)]
    plots: list[tuple[str, tuple[str, object]]] = [
        (f"Scores on modes {first + 1} and {second + 1}", ("scores", (first, second))) for first, second in pairs
    ]
    if comparison.groups:
        names, factor = [shortened(group.name) for group in comparison.groups], magnification(comparison)
        plots.append(("Mean shapes", ("means", None)))
        plots += [(f"From {names[0]} to {names[i]}, ×{factor}", ("means", i)) for i in range(1, len(names))]
    return plots
