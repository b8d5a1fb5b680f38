"""Working out a template's constructions and measurements for given landmarks."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from napari_patchaam.core.shape.metrics import gaps
from napari_patchaam.core.shape.splines import outline
from napari_patchaam.core.statistics import geometry, spinal_curves
from napari_patchaam.core.statistics.geometry import Line, as_complex, as_rows_and_columns, sense, turn
from napari_patchaam.core.statistics.spinal_curves import Curve

from .definitions import OF_VERTEBRAE, Construction, LineName, Measurement, Part
from .template import Template

UP, ACROSS = -1, 1j


class Reading(NamedTuple):
    values: np.ndarray
    """One for each sample."""
    members: tuple[str, ...] = ()
    """The measurement or vertebrae that gave the first sample's."""


class Scene:
    """`shapes` are (samples, measurable landmarks, 2), in one unit along both axes.

    Of several samples only the spread matters, so their smooth contours are taken for polygons.
    """

    def __init__(self, template: Template, shapes: np.ndarray) -> None:
        self.template, self.topology, self.shapes = template, template.topology, shapes
        self._landmarks = as_complex(shapes)
        self._index = {name: i for i, name in reversed(list(enumerate(template.measurable)))}
        self._chains = {c.name: chain for c, chain in zip(template.contours, self.topology.chains, strict=True)}
        self._points: dict[str, np.ndarray] = {}
        self._lines: dict[str, Line] = {}
        self._outlines: dict[str, np.ndarray] = {}
        self._curves: dict[tuple[str, ...], tuple[Curve, Curve, Curve]] = {}
        self.readings: dict[str, Reading] = {}
        for construction in template.constructions:
            self._construct(construction)
        for measurement in template.measurements:
            self.readings[measurement.name] = self._read(measurement)

    @cached_property
    def size(self) -> float:
        """The object's longer side."""
        own = self.shapes[0, : len(self.template.landmarks)]
        return float(np.ptp(placed, axis=0).max()) if len(placed := own[np.isfinite(own[:, 0])]) else 0.0

    def point(self, name: str) -> np.ndarray:
        return self._landmarks[:, self._index[name]] if name in self._index else self._points[name]

    def points(self, names: Sequence[str]) -> np.ndarray:
        return np.stack([*map(self.point, names)], axis=-1)

    def line(self, name: LineName) -> Line:
        return self._lines[name] if isinstance(name, str) else Line(*map(self.point, name))

    def outline(self, name: str) -> np.ndarray:
        if name not in self._outlines:
            chain, alone = self._chains[name], len(self.shapes) == 1
            vertices = outline(chain, self.shapes[0])[None] if alone else self.shapes[:, list(chain.indices)]
            self._outlines[name] = as_complex(vertices)
        return self._outlines[name]

    def is_closed(self, name: str) -> bool:
        return self._chains[name].closed

    def corners(self, part: Part) -> np.ndarray:
        return self._landmarks[:, [self._chains[name].indices for name in part.contours]]

    def curve(self, part: Part) -> Curve:
        """For the apex, the main one."""
        if part.contours not in self._curves:
            self._curves[part.contours] = spinal_curves.curves(self.corners(part))
        return self._curves[part.contours][OF_VERTEBRAE.index(part.kind) % 3]

    def _construct(self, part: Construction) -> None:
        points = self.points(part.landmarks) if part.given("landmarks") else np.empty(0)
        lines = [*map(self.line, part.given("lines"))]
        match part.kind:
            case "centroid":
                self._points[part.name] = points.mean(axis=-1)
            case "crossing":
                self._points[part.name] = geometry.crossing(*lines)
            case "foot":
                self._points[part.name] = lines[0].foot(points[:, 0])
            case "circle centre":
                self._points[part.name] = geometry.fitted_circle(points)[0]
            case "line":
                self._lines[part.name] = geometry.fitted_line(points)
            case "parallel":
                self._lines[part.name] = self._ray(part, points[:, 0], lines[0].direction)
            case "perpendicular":
                self._lines[part.name] = self._ray(part, points[:, 0], 1j * lines[0].direction)
            case "horizontal" | "vertical":
                self._lines[part.name] = self._ray(
                    part, points[:, 0], np.array(UP if part.kind == "vertical" else ACROSS)
                )

    def _ray(self, part: Part, start: np.ndarray, direction: np.ndarray) -> Line:
        return Line(start, start + direction * self._sign(part, direction) * self.size / 4)

    def _sign(self, part: Part, direction: np.ndarray) -> np.ndarray | int:
        return sense(direction, self.line(positive[0]).direction) if (positive := part.given("positive")) else 1

    def _signed(self, part: Part, sideways: np.ndarray, line: Line) -> np.ndarray:
        """Of something that is measured from `line`, towards i times its direction."""
        return sideways * self._sign(part, 1j * line.direction) if part.positive else abs(sideways)

    def _read(self, part: Measurement) -> Reading:
        if part.kind in OF_VERTEBRAE:
            return self._of_vertebrae(part)
        if part.given("of"):
            return self._of_readings(part)
        return Reading(self._of_contours(part) if part.given("contours") else self._of_points_and_lines(part))

    def _of_points_and_lines(self, part: Measurement) -> np.ndarray:
        points, lines = [*map(self.point, part.given("landmarks"))], [*map(self.line, arms(part))]
        match part.kind:
            case "distance":
                return abs(points[1] - points[0]) * self._sign(part, points[1] - points[0])
            case "angle":
                return abs(turn(lines[0].direction, lines[1].direction))
            case "angle between lines":
                return self._signed(part, turn(lines[0].direction, lines[1].direction), lines[0])
            case "distance from line":
                return self._signed(part, lines[0].coordinates(points[0]).imag, lines[0])
            case "distance along line":
                return (lines[0].coordinates(points[1]) - lines[0].coordinates(points[0])).real
        return geometry.fitted_circle(self.points(part.landmarks))[1]

    def _of_contours(self, part: Measurement) -> np.ndarray:
        outlines = [*map(self.outline, part.contours)]
        match part.kind:
            case "area":
                return geometry.area(outlines[0])
            case "length":
                return geometry.length(outlines[0], self.is_closed(part.contours[0]))
            case "width" | "height":
                together = np.hstack(outlines)
                return np.ptp(together.imag if part.kind == "width" else together.real, axis=-1)
        return np.array([*map(gaps, *map(self._segments, part.contours), strict=True)])[:, int(part.kind == "mean gap")]

    def _segments(self, name: str) -> np.ndarray:
        vertices = self.outline(name)
        pairs = np.stack([vertices, np.roll(vertices, -1, axis=-1)], axis=-1)
        return as_rows_and_columns(pairs if self.is_closed(name) else pairs[:, :-1])

    def _of_vertebrae(self, part: Measurement) -> Reading:
        curve = self.curve(part)
        if part.kind != "apex":
            return Reading(curve.angle, (part.contours[curve.upper[0]], part.contours[curve.lower[0]]))
        corners = self.corners(part)
        apex, columns = spinal_curves.apex(corners, curve), corners.mean(axis=-1).imag
        rightward = np.sign(spinal_curves.endplates(corners[:, -1])[0].direction.imag)
        translation = (columns[np.arange(len(apex)), apex] - columns[:, -1]) * rightward
        return Reading(np.where(np.isnan(curve.angle), np.nan, translation), (part.contours[apex[0]],))

    def _of_readings(self, part: Measurement) -> Reading:
        values = np.array([self.readings[name].values for name in part.of])
        match part.kind:
            case "ratio":
                return Reading(values[0] / np.where(values[1] == 0, np.nan, values[1]))
            case "difference":
                return Reading(values[0] - values[1])
            case "sum":
                return Reading(values.sum(axis=0))
        return Reading(values.max(axis=0), (part.of[values[:, 0].argmax()],))


def arms(part: Part) -> Sequence[LineName]:
    """Its lines. An angle of three points is at the second; one of four is between two pairs."""
    if part.kind != "angle":
        return part.given("lines")
    first, second, third, *fourth = part.landmarks
    return [(first, second), (third, fourth[0])] if fourth else [(second, first), (second, third)]
