"""Held-out error against the number of training cases: have I marked enough?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_patchaam.core.errors import Progress
from napari_patchaam.ui.controllers.training import wait_until_warm
from napari_patchaam.ui.state.jobs import Job, is_running
from napari_patchaam.ui.widgets.basics import Panel, button, fill, show_text, text_label
from napari_patchaam.ui.workspace import Workspace

from .training_cases import TrainingCases

_FEWEST_CASES = 3
_LEAST_GAIN = 0.05  # a doubling of the cases that gains less than this share is not worth the work
_FEWEST_FOR_PLATEAU = 8  # with fewer cases a flat or rising curve is mostly chance
_COLOUR = QColor("#2a93d5")


@dataclass(frozen=True, eq=False)
class LearningCurve:
    sizes: np.ndarray
    errors: np.ndarray
    standard_errors: np.ndarray
    unit: str

    @property
    def verdict(self) -> str:
        largest, error = self.sizes[-1], self.errors[-1]
        text = f"Trained on {largest}, the model is {error:.2f} {self.unit} off on cases that it has not seen."
        if not (smaller := np.flatnonzero(1.5 * self.sizes <= largest)).size:
            return f"{text} Mark more cases to see a trend."
        if error > self.errors[best := self.errors.argmin()]:
            text += f" On {self.sizes[best]} it was only {self.errors[best]:.2f}."
            if largest < _FEWEST_FOR_PLATEAU:
                return f"{text} These cases are too few to show a trend: measure again when you have more."
            return f"{text} The error has stopped falling: look at the suspect cases before you mark more."
        size, former = self.sizes[smaller[-1]], self.errors[smaller[-1]]
        gain = 1 - (error / former) ** (1 / np.log2(largest / size)) if former else 0
        advice = (
            "More cases should still help."
            if gain >= _LEAST_GAIN or largest < _FEWEST_FOR_PLATEAU
            else "More will help little."
        )
        return f"{text} On {size} it was {former:.2f}. {advice}"


class CurvePlot(QWidget):
    """Painted directly: Matplotlib would hold up the viewer, and would not follow its theme."""

    def __init__(self) -> None:
        super().__init__()
        self.curve: LearningCurve | None = None
        self.setFixedHeight(170)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if self.curve is not None:
            with QPainter(self) as painter:
                self._paint(painter, self.curve)

    def _paint(self, painter: QPainter, curve: LearningCurve) -> None:
        area = QRectF(self.rect()).adjusted(38, 22, -14, -36)
        spreads = np.nan_to_num(curve.standard_errors)
        top = float((curve.errors + spreads).max()) or 1.0
        round_steps = 10 ** np.floor(np.log10(top / 4)) * np.array([1, 2, 5, 10])
        step = next(step for step in round_steps if top / step <= 4)
        levels = np.arange(np.ceil(top / step) + 1) * step
        xs = area.left() + area.width() * (0.05 + 0.9 * np.log(curve.sizes) / (np.log(curve.sizes[-1]) or 1))
        ink, align = self.palette().windowText().color(), Qt.AlignmentFlag

        def y(error: float) -> float:
            return area.bottom() - area.height() * error / levels[-1]

        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(ink.red(), ink.green(), ink.blue(), 60))
        for level in levels:
            painter.drawLine(QLineF(area.left(), y(level), area.right(), y(level)))
        painter.setPen(ink)
        for level in levels:
            painter.drawText(QRectF(0, y(level) - 9, area.left() - 5, 18), align.AlignRight, f"{level:g}")
        free = np.inf
        for x, size in zip(xs[::-1], curve.sizes[::-1], strict=True):
            if x < free:
                painter.drawText(QRectF(x - 20, area.bottom() + 2, 40, 16), align.AlignHCenter, str(size))
                free = x - 20
        painter.drawText(self.rect(), align.AlignLeft | align.AlignTop, f"Held-out error, {curve.unit}")
        painter.drawText(self.rect(), align.AlignHCenter | align.AlignBottom, "Training cases")
        painter.setPen(QPen(_COLOUR, 1.6))
        painter.setBrush(_COLOUR)
        painter.drawPolyline(QPolygonF([QPointF(x, y(error)) for x, error in zip(xs, curve.errors, strict=True)]))
        for x, error, spread in zip(xs, curve.errors, spreads, strict=True):
            painter.drawLine(QLineF(x, y(error - spread), x, y(error + spread)))
            painter.drawEllipse(QPointF(x, y(error)), 2.5, 2.5)


class CurvePanel(Panel):
    measured = Signal()

    def __init__(
        self, workspace: Workspace, cases: Callable[[], TrainingCases | None], method: Callable[[], dict[str, Any]]
    ) -> None:
        super().__init__(workspace)
        self._training_cases, self._method = cases, method
        self._job: Job | None = None
        self._version: object = None
        self.plot, self.verdict, self.hint = CurvePlot(), text_label(), text_label()
        self.measure = button("Measure", self._measure, "Cross-validate the chosen method on the training cases")
        fill(self, self.plot, self.verdict, self.hint, self.measure)
        self._show()
        workspace.state.project_opened.connect(self._show)

    def refresh(self) -> None:
        cases = self._training_cases()
        enough = cases is not None and cases.count >= _FEWEST_CASES
        self.measure.setEnabled(enough and not is_running(self._job))
        if cases is None or not enough:
            show_text(self.hint, f"It takes {_FEWEST_CASES} training cases to hold some out.")
        elif self.plot.curve is None:
            show_text(self.hint, "Builds models from some of your cases, and tries them on the others.")
        else:
            show_text(self.hint, "" if cases.version == self._version else "The cases have changed since.")

    def _measure(self) -> None:
        with self.messages.reporting():
            cases, method = self._training_cases(), self._method()
            assert cases is not None

            def work(progress: Progress) -> LearningCurve:
                wait_until_warm(progress)
                evaluation = cases.evaluate({"chosen": method}, sizes="auto", progress=progress)
                sizes, errors, standard_errors = evaluation.curve()
                return LearningCurve(sizes, errors, standard_errors, evaluation.unit)

            show = self.while_open(lambda curve: self._show(curve, cases.version))
            self._job = self.jobs.run("Measuring", work, show, ended=self.state.refresh)
            self.refresh()

    def _show(self, curve: LearningCurve | None = None, version: object = None) -> None:
        self.plot.curve, self._version = curve, version
        self.plot.setVisible(curve is not None)
        self.plot.update()
        show_text(self.verdict, curve.verdict if curve else "")
        if curve:
            self.measured.emit()
