"""A case on one page: its figure, its values against their normal ranges, its status and its observer."""

import math
from dataclasses import dataclass
from textwrap import shorten, wrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_patchaam.core.image.image import Plane
from napari_patchaam.formats.images.drawing import Drawing, shortened
from napari_patchaam.formats.images.printing import place, printed
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.measurements import Value

from .tables import ExportedCase

WIDTH, HEIGHT, MARGIN = 8.27, 11.69, 0.7  # A4, in inches
ROW, LINE, SMALL_LINE = 0.23, 0.17, 0.14
MOST_TABLE = 5.2
"""Its height; more rows are set closer."""
VALUE_AT, RANGE_AT, BAR_AT = 2.75, 5.0, 6.25
GREY, ALERT = "#666666", "#b3261e"


def sheet_bytes(title: str, row: ExportedCase, drawing: Drawing, values: list[Value], dpi: int) -> bytes:
    figure = Figure((WIDTH, HEIGHT))
    page = _Page(figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(HEIGHT, 0)))
    page.axes.set_axis_off()
    page.write(shortened(title, 56), size=14, weight="bold", advance=0.3)
    page.write(_status(row), colour="black" if row.details.status is Status.ACCEPTED and not row.exclusion else ALERT)
    for fact in _facts(row):
        page.write(fact)
    notes = [line for note in _footnotes(row, values) for line in wrap(note, 135, max_lines=2, placeholder="…")][:12]
    table = min(ROW * (len(values) + 1), MOST_TABLE) * bool(values)
    top, bottom = page.level + 0.1, HEIGHT - MARGIN - SMALL_LINE * len(notes) - table - 0.4
    shown = place(drawing, figure, (MARGIN, HEIGHT - bottom, WIDTH - 2 * MARGIN, bottom - top))
    page.level = HEIGHT * (1 - shown.get_position().y0) + 0.25
    if values:
        _table(page, values, table / (len(values) + 1))
    page.level += 0.1
    for note in notes:
        page.write(note, size=7, colour=GREY, advance=SMALL_LINE)
    return printed(figure, "pdf", dpi, editable=False)


@dataclass
class _Page:
    """In inches from the top left corner."""

    axes: Axes
    level: float = MARGIN

    def write(
        self, text: str, at: float = MARGIN, advance: float = LINE, size: float = 9, colour: str = "black", **style: Any
    ) -> None:
        self.axes.text(at, self.level, text, fontsize=size, color=colour, va="center", parse_math=False, **style)
        self.level += advance


def _status(row: ExportedCase) -> str:
    details = row.details
    if details.status is Status.ACCEPTED:
        by = f" by {row.observer}" if row.observer else ""
        status = f"Accepted{by}" + (f" on {details.accepted_at[:10]}" if details.accepted_at else "")
    else:
        status = f"Edited by {row.observer}, not accepted" if row.observer else "Predicted, not checked by anyone"
        status += "" if details.found else f": {details.why_not_found}"
    return shorten(status + (f". Excluded: {row.exclusion}" if row.exclusion else ""), 105, placeholder="…")


def _facts(row: ExportedCase) -> list[str]:
    facts = {"Patient": row.details.group} | row.covariates
    lines = ["; ".join(f"{name}: {value}" for name, value in facts.items() if value), row.note and f"Note: {row.note}"]
    return [part for line in lines for part in wrap(line, 105, max_lines=3, placeholder="…")]


def _footnotes(row: ExportedCase, values: list[Value]) -> list[str]:
    calibration, notes = row.calibration, []
    if calibration.unit == "px":
        notes.append("The size of a pixel is not known, so lengths are in pixels.")
    elif calibration.plane is not Plane.UNSTATED:
        notes.append(f"Lengths are {calibration.plane}.")
    if any(math.isfinite(value.uncertainty) for value in values):
        notes.append("± is the half-width of a 95% interval, from the uncertainty of the predicted landmarks.")
    sources: dict[str, list[str]] = {}
    for value in values:
        if value.normal_range and value.normal_range.source:
            sources.setdefault(value.normal_range.source, []).append(value.name)
    return notes + [f"Normal range of {', '.join(names)}: {source}." for source, names in sources.items()]


def _table(page: _Page, values: list[Value], step: float) -> None:
    size = min(9, 55 * step)
    range_title = "Normal range" if any(value.normal_range for value in values) else ""
    for title, at in ("Measurement", MARGIN), ("Value", VALUE_AT), (range_title, RANGE_AT):
        page.write(title, at, 0, size, weight="bold")
    page.axes.plot([MARGIN, WIDTH - MARGIN], [page.level + step / 2] * 2, color="black", linewidth=0.6)
    page.level += step
    for value in values:
        colour = ALERT if value.outside else "black"
        page.write(shortened(value.name, 29), MARGIN, 0, size)
        text = value.text + {-1: "  low", 0: "", 1: "  high"}[value.outside]
        page.write(text if len(text) <= 38 else f"{text[:37]}…", VALUE_AT, 0, size, colour)
        if value.normal_range:
            page.write(f"{value.normal_range}{' ' * value.unit.isalpha()}{value.unit}", RANGE_AT, 0, size)
            _bar(page, value, step, colour)
        page.level += step


def _bar(page: _Page, value: Value, step: float, colour: str) -> None:
    """The range takes its middle third. A value further out than that sits at its end."""
    normal, third = value.normal_range, (WIDTH - MARGIN - BAR_AT) / 3
    if normal is None or normal.low is None or normal.high is None or normal.low == normal.high:
        return
    start, level = BAR_AT + third, page.level
    page.axes.plot([BAR_AT, WIDTH - MARGIN], [level] * 2, color="#bbbbbb", linewidth=0.6)
    page.axes.plot([start, start + third], [level] * 2, color="#b9dcc0", linewidth=36 * step, solid_capstyle="butt")
    if math.isfinite(value.value):
        share = (value.value - normal.low) / (normal.high - normal.low)
        marker = "<" if share < -1 else ">" if share > 2 else "o"
        page.axes.plot(start + third * min(max(share, -1), 2), level, marker, color=colour, markersize=18 * step)
