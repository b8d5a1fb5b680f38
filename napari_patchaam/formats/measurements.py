"""The values of a template's measurements."""

import math
from dataclasses import dataclass, replace

import numpy as np

from napari_patchaam.core.image.image import Calibration, Plane, Spacing
from napari_patchaam.core.shape.topology import Chain
from napari_patchaam.core.statistics import geometry

from .template import Measurement, Template

DECIMALS = {"": 3, "mm²": 0, "px²": 0, "units": 3, "units²": 3}
NO_LINES = np.empty((0, 2, 2))


@dataclass(frozen=True, eq=False)
class Value:
    name: str
    value: float
    """NaN if one of its landmarks is missing."""
    unit: str
    """The calibration's, or its square; °; or empty for a ratio."""
    lines: np.ndarray
    """(L, 2, 2) row, column: what to draw on the image."""
    anchor: np.ndarray
    """(2,) where to write it."""
    plane: Plane = Plane.UNSTATED
    """Where a length or an area holds."""

    @property
    def text(self) -> str:
        if math.isnan(self.value):
            return "–"
        gap = "" if self.unit in ("", "°") else " "
        return f"{self.value:.{DECIMALS.get(self.unit, 1)}f}{gap}{self.unit}"


def measure(
    template: Template,
    points: np.ndarray,
    spacing: Spacing | Calibration | None = None,
    other: np.ndarray | None = None,
) -> list[Value]:
    """`spacing` is (row, column) in mm, or an image's `calibration`. Without it, values are in pixels.

    `other` is the points of the other side of the body, for measurements that use both.
    """
    if not template.measurements:
        return []
    points, calibration = np.asarray(points, float), Calibration.of(spacing)
    points = np.vstack([points, np.full_like(points, np.nan) if other is None else other])
    index = {name: i for i, name in reversed(list(enumerate(template.measurable)))}
    chains = {contour.name: chain for contour, chain in zip(template.contours, template.topology.chains, strict=True)}
    values: dict[str, Value] = {}
    for entry in template.measurements:
        if entry.kind in ("ratio", "difference"):
            values[entry.name] = _derived(entry, *(values[name] for name in entry.inputs))
        elif entry.kind in ("distance", "angle"):
            values[entry.name] = _direct(entry, points[[index[name] for name in entry.inputs]], False, calibration)
        else:
            used: list[Chain] = [chains[name] for name in entry.inputs]
            along = points[[i for chain in used for i in chain.indices]]
            values[entry.name] = _direct(entry, along, used[0].closed, calibration)
    return [value if value.unit in ("", "°") else replace(value, plane=calibration.plane) for value in values.values()]


def _direct(entry: Measurement, points: np.ndarray, closed: bool, calibration: Calibration) -> Value:
    scale = np.array(calibration.pixel)
    unit = {"angle": "°", "area": f"{calibration.unit}²"}.get(entry.kind, calibration.unit)
    if not np.isfinite(points).all():
        return Value(entry.name, math.nan, unit, NO_LINES, np.full(2, np.nan))
    if entry.kind == "area":
        return Value(entry.name, geometry.area(points * scale), unit, NO_LINES, points.mean(axis=0))
    if entry.kind == "length":
        return Value(entry.name, geometry.length(points * scale, closed), unit, NO_LINES, points[len(points) // 2])
    if entry.kind == "angle":
        lines = points[[[1, 0], [1, 2]] if len(points) == 3 else [[0, 1], [2, 3]]]
        value = geometry.angle(*((lines[:, 1] - lines[:, 0]) * scale))
        return Value(entry.name, value, unit, lines, lines[1].mean(axis=0))
    line = points if entry.kind == "distance" else geometry.extent(points, axis=int(entry.kind == "width"))
    return Value(entry.name, geometry.length(line * scale), unit, line[None], line.mean(axis=0))


def _derived(entry: Measurement, first: Value, second: Value) -> Value:
    anchor = (first.anchor + second.anchor) / 2
    if entry.kind == "difference":
        return Value(entry.name, first.value - second.value, first.unit, NO_LINES, anchor)
    return Value(entry.name, first.value / second.value if second.value else math.nan, "", NO_LINES, anchor)
