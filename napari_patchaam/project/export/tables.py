"""The tables of an export. Every row says whether its case was accepted or only predicted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from napari_patchaam.core.image.image import Calibration
from napari_patchaam.core.statistics.morphometrics import analyse_shapes
from napari_patchaam.formats.files.tables import table_bytes
from napari_patchaam.formats.landmarks.conventions import PLAIN
from napari_patchaam.formats.landmarks.coordinates import from_pixels
from napari_patchaam.formats.landmarks.csv.writers import write_long
from napari_patchaam.formats.landmarks.provenance import Provenance
from napari_patchaam.formats.landmarks.records import Record
from napari_patchaam.formats.measurements import measure
from napari_patchaam.formats.storage.project_file import CaseDetails
from napari_patchaam.formats.template import Template
from napari_patchaam.project.store.mirroring import Mirror


@dataclass(frozen=True, eq=False)
class ExportedCase:
    """What the tables need of a case."""

    id: str
    details: CaseDetails
    points: np.ndarray
    provenance: Provenance
    calibration: Calibration

    def opening(self) -> list[object]:
        details = self.details
        return [self.id, details.status.value, details.doubt, _yes(details.found), details.group]

    def closing(self) -> list[object]:
        spacing, source = self.calibration.spacing or (None, None), self.calibration.source
        return [*spacing, source, self.details.proposed_by, self.details.why_not_found, *self.plane()]

    def plane(self) -> list[object]:
        return [self.calibration.plane.value if self.calibration.spacing else None, self.calibration.magnification]


OPENING = ("image", "status", "doubt", "found", "group")
PLANE = ("lengths are", "magnification")
CLOSING = ("row spacing (mm)", "column spacing (mm)", "spacing source", "model", "why not found", *PLANE)


def landmark_table(rows: Sequence[ExportedCase], template: Template) -> bytes:
    records = (Record(row.points[:, ::-1], template.landmarks, image=row.id, provenance=row.provenance) for row in rows)
    return write_long([from_pixels(record, PLAIN) for record in records], declare=True)


def measurement_table(rows: Sequence[ExportedCase], template: Template) -> bytes:
    """One row for each case. Millimetres and pixels never share a column."""
    values = [
        {(v.name, v.unit): _rounded(v.value) for v in measure(template, row.points, row.calibration)} for row in rows
    ]
    order = [measurement.name for measurement in template.measurements]
    columns = sorted({key for case in values for key in case}, key=lambda key: (order.index(key[0]), key[1]))
    titles = [f"{name} ({unit})" if unit else name for name, unit in columns]
    cells = ([*row.opening(), *map(case.get, columns), *row.closing()] for row, case in zip(rows, values, strict=True))
    return table_bytes((*OPENING, *titles, *CLOSING), cells)


def shape_tables(rows: Sequence[ExportedCase], template: Template, notes: list[str]) -> Iterator[tuple[str, bytes]]:
    """Cases with a missing point, or in which the object was not found, get an empty row."""
    usable = [
        row for row in rows if row.details.found and np.isfinite(row.points).all() and np.ptp(row.points, axis=0).any()
    ]
    if left_out := len(rows) - len(usable):
        notes.append(f"shapes.csv: {left_out} cases have an empty row, as they are incomplete or were not found")
    results: dict[str, list[object]] = {}
    shares = np.empty(0)
    if usable:
        shapes = [Mirror(row.details.mirrored).points(row.points * row.calibration.pixel) for row in usable]
        analysis = analyse_shapes(np.array(shapes))
        shares = analysis.shares
        for row, size, scores, points in zip(
            usable, analysis.sizes, analysis.scores, analysis.coordinates, strict=True
        ):
            numbers = np.r_[scores, points[:, ::-1].ravel()].round(8).tolist()
            results[row.id] = [_rounded(size), row.calibration.unit, *numbers]
    modes = [f"mode {number}" for number in range(1, len(shares) + 1)]
    coordinates = [f"{name}_{axis}" for name in template.landmarks for axis in "xy"]
    header = (*OPENING, "mirrored", "centroid size", "unit", *modes, *coordinates, *PLANE)
    blank: list[object] = [None] * (2 + len(modes) + len(coordinates))
    cells = ([*row.opening(), _yes(row.details.mirrored), *results.get(row.id, blank), *row.plane()] for row in rows)
    yield "shapes.csv", table_bytes(header, cells)
    yield "shape_modes.csv", table_bytes(("mode", "share of variance"), zip(modes, shares.round(6), strict=True))


def _rounded(value: float) -> float:
    """To four decimals, or to eight for a small value in a large unit."""
    return round(value, 4 if abs(value) >= 0.1 else 8)


def _yes(value: bool) -> str:
    return "yes" if value else "no"
