"""The tables of an export. Every row says whether its case was accepted or only predicted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.measure_shapes import analyse_shapes
from ..formats.measurements import measure
from ..formats.tables import table_bytes
from ..formats.template import Template
from .case import Case, State


@dataclass(frozen=True, eq=False)
class Row:
    """What the tables need of a case."""

    id: str
    status: str
    points: np.ndarray
    states: np.ndarray
    doubt: float | None
    found: bool
    why_not_found: str
    mirrored: bool
    group: str | None
    model: str | None
    spacing: tuple[float, float] | None
    spacing_source: str | None

    @classmethod
    def of(cls, case: Case, spacing: tuple[float, float] | None, source: str | None) -> Self:
        about = (case.doubt, case.found, case.why_not_found, case.mirrored, case.group, case.proposed_by)
        return cls(case.id, case.status.value, case.marked_points, case.states, *about, spacing, source)

    def opening(self) -> list[object]:
        return [self.id, self.status, self.doubt, _yes(self.found), self.group]

    def closing(self) -> list[object]:
        return [*(self.spacing or (None, None)), self.spacing_source, self.model, self.why_not_found]


OPENING = ("image", "status", "doubt", "found", "group")
CLOSING = ("row spacing (mm)", "column spacing (mm)", "spacing source", "model", "why not found")


def landmark_table(rows: Sequence[Row], template: Template) -> bytes:
    states = [state.name.lower() for state in State]
    cells = (
        (row.id, name, x, y, row.status, states[state])
        for row in rows
        for name, (y, x), state in zip(
            template.landmarks, row.points.round(6).tolist(), row.states.tolist(), strict=True
        )
    )
    return table_bytes(("image", "name", "x", "y", "status", "state"), cells)


def measurement_table(rows: Sequence[Row], template: Template) -> bytes:
    """One row for each case. Millimetres and pixels never share a column."""
    values = [{(v.name, v.unit): _rounded(v.value) for v in measure(template, row.points, row.spacing)} for row in rows]
    order = [measurement.name for measurement in template.measurements]
    columns = sorted({key for case in values for key in case}, key=lambda key: (order.index(key[0]), key[1]))
    titles = [f"{name} ({unit})" if unit else name for name, unit in columns]
    cells = ([*row.opening(), *map(case.get, columns), *row.closing()] for row, case in zip(rows, values, strict=True))
    return table_bytes((*OPENING, *titles, *CLOSING), cells)


def shape_tables(rows: Sequence[Row], template: Template, notes: list[str]) -> Iterator[tuple[str, bytes]]:
    """Cases with a missing point, or in which the object was not found, get an empty row."""
    usable = [row for row in rows if row.found and np.isfinite(row.points).all() and np.ptp(row.points, axis=0).any()]
    if left_out := len(rows) - len(usable):
        notes.append(f"shapes.csv: {left_out} cases have an empty row, as they are incomplete or were not found")
    results: dict[str, list[object]] = {}
    shares = np.empty(0)
    if usable:
        shapes = [row.points * (row.spacing or 1) * (1, -1 if row.mirrored else 1) for row in usable]
        analysis = analyse_shapes(np.array(shapes))
        shares = analysis.shares
        for row, size, scores, points in zip(
            usable, analysis.sizes, analysis.scores, analysis.coordinates, strict=True
        ):
            numbers = np.r_[scores, points[:, ::-1].ravel()].round(8).tolist()
            results[row.id] = [_rounded(size), "mm" if row.spacing else "px", *numbers]
    modes = [f"mode {number}" for number in range(1, len(shares) + 1)]
    coordinates = [f"{name}_{axis}" for name in template.landmarks for axis in "xy"]
    header = (*OPENING, "mirrored", "centroid size", "unit", *modes, *coordinates)
    blank: list[object] = [None] * (2 + len(modes) + len(coordinates))
    cells = ([*row.opening(), _yes(row.mirrored), *results.get(row.id, blank)] for row in rows)
    yield "shapes.csv", table_bytes(header, cells)
    yield "shape_modes.csv", table_bytes(("mode", "share of variance"), zip(modes, shares.round(6), strict=True))


def _rounded(value: float) -> float:
    return round(value, 4)


def _yes(value: bool) -> str:
    return "yes" if value else "no"
