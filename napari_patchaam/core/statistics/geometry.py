"""Plane geometry for measurements.

A point is a complex number, row + i column, in one unit along both axes. Leading axes hold samples of the same object;
a set of points lies along the last axis. NaN in gives NaN out, and so does a degenerate figure.
"""

from typing import NamedTuple

import numpy as np

_DEGENERATE = 1e-10  # relative to a figure's size


class Line(NamedTuple):
    """It has no ends, but is drawn from `start` to `end`, and runs that way."""

    start: np.ndarray
    end: np.ndarray

    @property
    def direction(self) -> np.ndarray:
        step = self.end - self.start
        return np.where(step == 0, np.nan, np.sign(step))

    def coordinates(self, point: np.ndarray) -> np.ndarray:
        """How far it lies along the line from its start, plus i times how far to one side."""
        return (point - self.start) * self.direction.conj()

    def foot(self, point: np.ndarray) -> np.ndarray:
        return self.start + self.coordinates(point).real * self.direction


def as_complex(points: np.ndarray) -> np.ndarray:
    return points[..., 0] + 1j * points[..., 1]


def as_rows_and_columns(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)


def turn(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From one direction to another, -180 to 180 degrees; positive towards i times the first."""
    return np.angle(second * first.conj(), deg=True)


def sense(direction: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """1 where `direction` goes with `positive`, and -1 where against it."""
    return np.sign((direction * positive.conj()).real)


def crossing(first: Line, second: Line) -> np.ndarray:
    sine = (first.direction * second.direction.conj()).imag
    steps = -second.coordinates(first.start).imag / np.where(abs(sine) < _DEGENERATE, np.nan, sine)
    return first.start + steps * first.direction


def fitted_line(points: np.ndarray) -> Line:
    """Of least squared distances, from beside the first point to beside the last."""
    centre = points.mean(axis=-1)
    axis = Line(centre, centre + np.sqrt(((points - centre[..., None]) ** 2).sum(axis=-1)))
    return Line(axis.foot(points[..., 0]), axis.foot(points[..., -1]))


def fitted_circle(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre and radius, by Kåsa's algebraic least squares."""
    mean = points.mean(axis=-1)
    offsets = points - mean[..., None]
    squares = abs(offsets) ** 2
    spread, skew, pull = squares.mean(axis=-1), (offsets**2).mean(axis=-1), (offsets * squares).mean(axis=-1)
    # The normal equations are spread * centre + skew * conj(centre) = pull.
    determinant = spread**2 - abs(skew) ** 2
    inverse = 1 / np.where(determinant <= _DEGENERATE * spread**2, np.nan, determinant)
    centre = (spread * pull - skew * pull.conj()) * inverse
    return mean + centre, np.sqrt(abs(centre) ** 2 + spread)


def length(points: np.ndarray, closed: bool = False) -> np.ndarray:
    return abs(np.diff(points)).sum(axis=-1) + closed * abs(points[..., 0] - points[..., -1])


def area(outline: np.ndarray) -> np.ndarray:
    centred = outline - outline.mean(axis=-1, keepdims=True)
    return abs((centred.conj() * np.roll(centred, -1, axis=-1)).imag.sum(axis=-1)) / 2
