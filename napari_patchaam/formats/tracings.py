"""Each measurement as a clinician would draw it: its lines, their extensions, an arc, and a place for its value."""

from dataclasses import dataclass, field

import numpy as np

from napari_patchaam.core.image.image import Spacing
from napari_patchaam.core.shape.correspondence import resample
from napari_patchaam.core.statistics import geometry, spinal_curves
from napari_patchaam.core.statistics.geometry import Line, as_complex, as_rows_and_columns

from .definitions import OF_VERTEBRAE, Measurement, Part
from .scene import Scene, arms

_ARC, _TICK = 0.06, 0.008  # of the object's size
_FURTHEST_VERTEX = 0.3  # of an angle, from the nearest end of its lines, in the object's size
_ARC_SIZES = (1.0, 1.3, 0.8, 1.55)  # in turn, so that angles with one vertex can be told apart
_PAST_THE_ARC = 1.3  # in its radius
_BESIDE_THE_SPINE = 1.2  # in widths of a vertebra
_GAP_STEPS, _MEAN_GAP_MARKS = 120, 6
_ROUND = np.exp(1j * np.linspace(0, 2 * np.pi, 37))


@dataclass(frozen=True, eq=False)
class Tracing:
    """In rows and columns of the image."""

    lines: list[np.ndarray]
    aids: list[np.ndarray]
    """Extensions and circles, to be drawn more lightly."""
    anchor: np.ndarray


def trace(scene: Scene, measurement: Measurement, pixel: Spacing) -> Tracing | None:
    """None if it has no value."""
    if np.isnan(scene.readings[measurement.name].values[0]):
        return None
    place = [each.name for each in scene.template.measurements].index(measurement.name)
    pen = _Pen(scene, _ARC_SIZES[place % len(_ARC_SIZES)])
    anchor = pen.draw(measurement)
    lines, aids = ([as_rows_and_columns(path) / pixel for path in paths] for paths in (pen.lines, pen.aids))
    return Tracing(lines, aids, as_rows_and_columns(np.array(anchor)) / pixel)


@dataclass
class _Pen:
    """Each method draws, and returns where the value belongs. Points are complex, as in `geometry`."""

    scene: Scene
    arc_size: float
    lines: list[np.ndarray] = field(default_factory=list)
    aids: list[np.ndarray] = field(default_factory=list)

    def draw(self, part: Measurement) -> complex:
        if part.given("of"):
            return self._of_others(part)
        if part.kind in OF_VERTEBRAE:
            return self._of_vertebrae(part)
        if part.given("contours"):
            return self._of_contours(part)
        self._circles_behind(part)
        points = [self.scene.point(name)[0] for name in part.given("landmarks")]
        lines = [Line(line.start[0], line.end[0]) for line in map(self.scene.line, arms(part))]
        match part.kind:
            case "distance":
                return self._span(*points)
            case "distance from line":
                return self._span(self._reach(lines[0], points[0]), points[0])
            case "distance along line":
                feet = [self._reach(lines[0], point) for point in points]
                self.aids += list(np.transpose([points, feet]))
                return self._span(*feet)
            case "radius":
                centre, radius = self._circle(part)
                return self._span(centre, centre + radius * np.sign(points[0] - centre))
        self.lines += map(np.array, lines)
        return self._angle(lines[0], lines[1])

    def _of_others(self, part: Measurement) -> complex:
        """Only the largest of a set has lines, those of its member."""
        members = self.scene.readings[part.name].members
        source = next(each for each in self.scene.template.measurements if each.name == (members or part.of)[0])
        return (self if members else _Pen(self.scene, self.arc_size)).draw(source)

    def _of_vertebrae(self, part: Measurement) -> complex:
        corners, curve = self.scene.corners(part), self.scene.curve(part)
        if part.kind == "apex":
            apex, base = corners[0, [spinal_curves.apex(corners, curve)[0], -1]].mean(axis=-1)
            plumb = complex(apex.real, base.imag)
            self.aids.append(np.array([base, plumb]))
            return self._span(plumb, apex)
        upper, lower = spinal_curves.endplates(corners[0, [curve.upper[0], curve.lower[0]]])
        first, second = Line(upper.start[0], upper.end[0]), Line(lower.start[1], lower.end[1])
        self.lines += [np.array(first), np.array(second)]
        return self._cobb(first, second)

    def _of_contours(self, part: Measurement) -> complex:
        outlines = [self.scene.outline(name)[0] for name in part.contours]
        if part.kind in ("width", "height"):
            axis, together = (1j if part.kind == "width" else 1), np.concatenate(outlines)
            along = (together / axis).real
            extremes = together[[along.argmin(), along.argmax()]]
            ends = Line(extremes.mean(), extremes.mean() + axis).foot(extremes)
            self.aids += list(np.transpose([extremes, ends]))
            return self._span(*ends)
        if part.kind in ("least gap", "mean gap"):
            first, second = (
                as_complex(resample(as_rows_and_columns(vertices), _GAP_STEPS, self.scene.is_closed(name)))
                for vertices, name in zip(outlines, part.contours, strict=True)
            )
            apart = abs(first[:, None] - second)
            evenly = np.linspace(0, _GAP_STEPS - 1, _MEAN_GAP_MARKS).astype(int)
            starts = evenly if part.kind == "mean gap" else apart.min(axis=1).argmin(keepdims=True)
            self.lines += list(np.transpose([first[starts], second[apart[starts].argmin(axis=1)]]))
            return first[starts[len(starts) // 2]]
        return outlines[0].mean() if part.kind == "area" else outlines[0][len(outlines[0]) // 2]

    def _circles_behind(self, part: Part) -> None:
        needs = set(part.needs)
        for construction in reversed(self.scene.template.constructions):
            if construction.role in needs:
                needs.update(construction.needs)
                if construction.kind == "circle centre":
                    self._circle(construction)

    def _circle(self, part: Part) -> tuple[complex, float]:
        centre, radius = geometry.fitted_circle(self.scene.points(part.landmarks)[0])
        self.aids.append(centre + radius * _ROUND)
        return complex(centre), float(radius)

    def _span(self, start: complex, end: complex) -> complex:
        tick = 1j * np.sign(end - start) * _TICK * self.scene.size * np.array([-1, 1])
        self.lines += [np.array([start, end]), start + tick, end + tick]
        return (start + end) / 2

    def _reach(self, line: Line, *points: complex) -> complex:
        """Extend it to the feet of the points, and return the first of these."""
        along = line.coordinates(np.array([*points, *line])).real
        self.aids.append(line.start + np.array([along.min(), along.max()]) * line.direction)
        return complex(line.start + along[0] * line.direction)

    def _angle(self, first: Line, second: Line) -> complex:
        """Where the lines meet. If that is far off, a parallel to the first is drawn through an end of the second."""
        crossing, ends = complex(geometry.crossing(first, second)), np.array([*first, *second])
        if not abs(ends - crossing).min() <= _FURTHEST_VERTEX * self.scene.size:
            end = min(second, key=lambda end: abs(end - first.foot(end)))
            inward = 1 if end == second.start else -1
            first = Line(end, end + inward * first.direction * abs(second.end - second.start) / 2)
            crossing = complex(end)
        # Of the two equal angles at a crossing, the one on whose side the lines were drawn.
        side = np.sign(sum(((np.mean(line) - crossing) / line.direction).real for line in (first, second))) or 1
        one, other = complex(side * first.direction), complex(side * second.direction)
        radius = self._radius(first, second)
        self._reach(first, crossing, crossing + _PAST_THE_ARC * radius * one)
        self._reach(second, crossing, crossing + _PAST_THE_ARC * radius * other)
        return self._arc(crossing, radius * one, other)

    def _cobb(self, first: Line, second: Line) -> complex:
        """Between perpendiculars to the endplates, on the concave side, as these seldom meet on the image."""
        middle, crossing = complex(np.mean([first, second])), complex(geometry.crossing(first, second))
        aside = _BESIDE_THE_SPINE * max(abs(line.end - line.start) for line in (first, second))
        if abs(crossing - middle) <= 2 * aside:
            return self._angle(first, second)
        vertex = middle + aside * np.nan_to_num(np.sign(crossing - middle))
        feet, radius = [self._reach(line, vertex) for line in (first, second)], self._radius(first, second)
        one = complex(np.sign(vertex - feet[0]) or 1j * first.direction)
        self.aids += [np.array([feet[0], vertex + _PAST_THE_ARC * radius * one]), np.array([feet[1], vertex])]
        return self._arc(vertex, radius * one, complex(one * second.direction / first.direction))

    def _radius(self, *lines: Line) -> float:
        return self.arc_size * min(_ARC * self.scene.size, max(float(abs(line.end - line.start)) for line in lines) / 2)

    def _arc(self, centre: complex, start: complex, direction: complex) -> complex:
        """From `start` beside the centre, round to `direction`."""
        arc = centre + start * np.exp(1j * np.linspace(0, np.angle(direction / start) if start else 0, 13))
        self.lines.append(arc)
        return arc[len(arc) // 2]
