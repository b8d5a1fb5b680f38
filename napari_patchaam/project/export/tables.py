"""The tables of an export. Every row says whether its case was accepted or only predicted."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_patchaam.core.image.image import Calibration
from napari_patchaam.core.statistics.morphometrics import analyse_shapes
from napari_patchaam.formats.files.tables import table_bytes
from napari_patchaam.formats.landmarks.conventions import PLAIN
from napari_patchaam.formats.landmarks.coordinates import from_pixels
from napari_patchaam.formats.landmarks.csv.writers import write_long
from napari_patchaam.formats.landmarks.identity import Identity
from napari_patchaam.formats.landmarks.provenance import Provenance, Status
from napari_patchaam.formats.landmarks.records import Record
from napari_patchaam.formats.measurements import Value, measure
from napari_patchaam.formats.template import Template
from napari_patchaam.project.groups.members import LeftOut, is_found, runs_of, true_shape, why_left_out
from napari_patchaam.project.groups.tables import covariate_titles
from napari_patchaam.project.store.case import Case, Summary
from napari_patchaam.project.store.references import mean_of
from napari_patchaam.project.store.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class ExportedCase:
    """What the tables need of a marking."""

    details: Summary
    observer: str
    points: np.ndarray
    covariances: np.ndarray | None
    """None if it is all hand work."""
    provenance: Provenance
    calibration: Calibration
    covariates: dict[str, str]
    """All of the project's, with "" where the case has no value."""
    note: str
    exclusion: str | None
    left_out: LeftOut | None
    """Why it takes no part in statistics."""

    @classmethod
    def of(cls, snapshot: Snapshot, markings: Sequence[Case]) -> Self:
        """Of one marking, or of the mean of several."""
        case = mean_of(markings)
        names = [each.accepted_by if each.has_own_work and not each.observer else None for each in markings]
        names = [name or snapshot.observer_name(each.observer) for name, each in zip(names, markings, strict=True)]
        observer = str(names[0]) if len(names) == 1 else f"mean of {', '.join(map(str, names))}"
        details = snapshot.summary(case.id).changed(**case.details())
        return cls(
            details,
            observer if case.has_hand_work else "",
            case.points.round(6),
            None if case.status is Status.ACCEPTED else case.open_covariances,
            case.provenance,
            snapshot.calibration(case),
            dict.fromkeys(snapshot.covariate_names, "") | snapshot.covariates(case.id),
            snapshot.note(case.id),
            snapshot.exclusion(case.id),
            why_left_out(details, snapshot.facts(case.id), snapshot.comparison),
        )

    def beside(self, other: ExportedCase | None) -> tuple[np.ndarray | None, np.ndarray | None]:
        """What `measure` needs besides its points: those of the other side, and the covariances of both."""
        sides, points = ([self, other], other.points) if other else ([self], None)
        if all(side.covariances is None for side in sides):
            return points, None
        certain = np.zeros((len(self.points), 2, 2))
        return points, np.vstack([certain if s.covariances is None else s.covariances for s in sides])

    def opening(self) -> list[object]:
        details = self.details
        status = "absent" if details.absent else details.status.value
        return [details.case, status, details.doubt, _yes(details.found), details.group]

    def closing(self) -> list[object]:
        spacing, source = self.calibration.spacing or (None, None), self.calibration.source
        return [*spacing, source, self.details.proposed_by, self.details.why_not_found, *self.whose()]

    def whose(self) -> list[object]:
        details, calibration = self.details, self.calibration
        plane = calibration.plane.value if calibration.spacing else None
        return [
            plane,
            calibration.magnification,
            details.object,
            details.side,
            self.observer,
            details.round,
            details.accepted_at,
        ]


OPENING = ("image", "status", "doubt", "found", "group")
WHOSE = ("lengths are", "magnification", "object", "side", "observer", "round", "accepted at")
CLOSING = ("row spacing (mm)", "column spacing (mm)", "spacing source", "model", "why not found", *WHOSE)


def landmark_table(rows: Sequence[ExportedCase], snapshot: Snapshot) -> bytes:
    """With columns for object, side, observer and round only where they tell markings apart."""
    rows = [row for row in rows if not row.details.absent]
    numbered = any(row.details.object > 1 and not row.details.side for row in rows)
    observed, repeated = any(row.details.observer for row in rows), any(row.details.round > 1 for row in rows)
    records = []
    for row in rows:
        details = row.details
        identity = Identity(
            str(details.object) if numbered else None,
            details.side,
            snapshot.observer_name(details.observer) if observed else None,
            details.round if repeated else None,
        )
        xy, names = row.points[:, ::-1], snapshot.template.landmarks
        records.append(
            from_pixels(Record(xy, names, image=details.case, provenance=row.provenance, identity=identity), PLAIN)
        )
    return write_long(records, declare=True)


def measured(rows: Sequence[ExportedCase], template: Template, by_observer: bool = False) -> list[list[Value]]:
    """`by_observer`, a side is measured only with the same observer's."""
    sides = defaultdict(list)
    for row in rows:
        sides[row.details.case, row.details.side].append(row)
    values = []
    for row in rows:
        opposite = sides[row.details.case, row.details.side.opposite] if row.details.side else []
        own = (other for other in opposite if other.details.seat == row.details.seat or not by_observer)
        other, covariances = row.beside(next(own, None))
        values.append(measure(template, row.points, row.calibration, other, covariances=covariances))
    return values


def measurement_table(rows: Sequence[ExportedCase], template: Template, by_observer: bool = False) -> bytes:
    """Millimetres and pixels never share a column."""
    cases = [{(each.name, each.unit): each for each in case} for case in measured(rows, template, by_observer)]
    order = [measurement.name for measurement in template.measurements]
    columns = sorted({key for case in cases for key in case}, key=lambda key: (order.index(key[0]), key[1]))
    main: dict[str, list[object]] = {}
    extra: dict[str, list[object]] = {}
    for name, unit in columns:
        in_unit = f" ({unit})" if unit else ""
        values = [case.get((name, unit), Value(name, math.nan, unit)) for case in cases]
        main[name + in_unit] = [_rounded(value.value) for value in values]
        if any(math.isfinite(value.uncertainty) for value in values):
            extra[f"uncertainty of {name}{in_unit}"] = [_rounded(value.uncertainty) for value in values]
        if any(value.members for value in values):
            given = [" to ".join(value.members) for value in values]
            title = f"members of {name}"
            extra[title] = [now or before for now, before in zip(given, extra.get(title, given), strict=True)]
    cells = (
        [*row.opening(), *(each[n] for each in main.values()), *row.closing(), *(each[n] for each in extra.values())]
        for n, row in enumerate(rows)
    )
    return _with_facts((*OPENING, *main, *CLOSING, *extra), cells, rows)


def shape_tables(rows: Sequence[ExportedCase], snapshot: Snapshot, notes: list[str]) -> Iterator[tuple[str, bytes]]:
    """Only the cases in statistics form the mean and the modes. The others are scored on them, if they are whole."""
    template = snapshot.template
    found = (row for row in rows if is_found(row.details))
    shapes = {
        row: shape for row in found if (shape := true_shape(row.details, row.points, row.calibration)) is not None
    }
    counted = np.array([row.left_out is None for row in shapes])
    if empty := len(rows) - len(shapes):
        notes.append(f"shapes.csv: {empty} cases have an empty row, as they are incomplete or were not found")
    if others := len(shapes) - counted.sum():
        effect = "take no part in the mean and modes" if counted.any() else "have an empty row"
        notes.append(f"shapes.csv: {others} cases {effect}, as they are excluded or not accepted")
    results: dict[ExportedCase, list[object]] = {}
    shares = np.empty(0)
    if counted.any():
        runs = runs_of(template) if snapshot.comparison.slide else ()
        analysis = analyse_shapes(np.array([*shapes.values()]), counted=counted, sliding=runs)
        shares = analysis.shares
        for row, size, scores, points in zip(
            shapes, analysis.sizes, analysis.scores, analysis.coordinates, strict=True
        ):
            numbers = np.r_[scores, points[:, ::-1].ravel()].round(8).tolist()
            results[row] = [_rounded(size), row.calibration.unit, *numbers]
    modes = [f"mode {number}" for number in range(1, len(shares) + 1)]
    coordinates = [f"{name}_{axis}" for name in template.landmarks for axis in "xy"]
    header = (*OPENING, "mirrored", "centroid size", "unit", *modes, *coordinates, *WHOSE)
    blank: list[object] = [None] * (2 + len(modes) + len(coordinates))
    cells = ([*row.opening(), _yes(row.details.mirrored), *results.get(row, blank), *row.whose()] for row in rows)
    shown = [row if row in shapes else replace(row, left_out=row.left_out or LeftOut.INCOMPLETE) for row in rows]
    yield "shapes.csv", _with_facts(header, cells, shown)
    yield "shape_modes.csv", table_bytes(("mode", "share of variance"), zip(modes, shares.round(6), strict=True))


def _with_facts(header: Sequence[str], cells: Iterable[list[object]], rows: Sequence[ExportedCase]) -> bytes:
    """The table, and after it the columns of what the user has said of each case."""
    header = (*header, "in statistics", "exclusion", "note")
    titles = covariate_titles(rows[0].covariates if rows else (), header)
    facts = ([_yes(row.left_out is None), row.exclusion, row.note, *row.covariates.values()] for row in rows)
    return table_bytes((*header, *titles), ([*own, *more] for own, more in zip(cells, facts, strict=True)))


def _rounded(value: float) -> float:
    """To four decimals, or to eight for a small value in a large unit."""
    return round(value, 4 if abs(value) >= 0.1 else 8)


def _yes(value: bool) -> str:
    return "yes" if value else "no"
