"""Cobb's angles of a row of vertebrae.

`corners` are (samples, vertebrae, 4) complex points as in `geometry`: from the top of the row down, and round each body
from its top left. Left and right may be exchanged throughout, as in a mirror.
"""

from typing import NamedTuple

import numpy as np

from .geometry import Line, turn


class Curve(NamedTuple):
    angle: np.ndarray
    """In degrees; NaN where there is no such curve."""
    upper: np.ndarray
    lower: np.ndarray
    """The end vertebrae."""


def endplates(corners: np.ndarray) -> tuple[Line, Line]:
    """The upper and the lower ones."""
    return Line(corners[..., 0], corners[..., 1]), Line(corners[..., 3], corners[..., 2])


def curves(corners: np.ndarray) -> tuple[Curve, Curve, Curve]:
    """The main curve, and those above and below it, which bend the other way and share an end vertebra with it.

    Each has the largest angle between one vertebra's upper endplate and the lower endplate of one below it.
    """
    samples, order = np.arange(len(corners)), np.arange(corners.shape[1])
    upper, lower = endplates(corners)
    downward = order[:, None] < order
    bends = turn(upper.direction[:, :, None], lower.direction[:, None]) * downward
    top, bottom = np.divmod((abs(bends) + downward).reshape(len(corners), -1).argmax(axis=1), len(order))
    main = bends[samples, top, bottom]
    counter_bends = -np.sign(main)[:, None, None] * bends
    above, below = counter_bends[samples, :, top], counter_bends[samples, bottom]
    return (
        Curve(abs(main), top, bottom),
        Curve(_largest(above), above.argmax(axis=1), top),
        Curve(_largest(below), bottom, below.argmax(axis=1)),
    )


def apex(corners: np.ndarray, curve: Curve) -> np.ndarray:
    """The vertebra of the curve whose centre lies furthest out on its convex side, along the image's columns."""
    samples, order = np.arange(len(corners)), np.arange(corners.shape[1])
    upper, lower = endplates(corners)
    bend = turn(upper.direction[samples, curve.upper], lower.direction[samples, curve.lower])
    columns = corners.mean(axis=-1).imag
    downward = np.sign((corners[:, -1] - corners[:, 0]).real.sum(axis=-1))
    outward = -(np.sign(bend) * downward)[:, None] * columns
    within = (curve.upper[:, None] <= order) & (order <= curve.lower[:, None])
    return np.where(within, outward, -np.inf).argmax(axis=1)


def _largest(bends: np.ndarray) -> np.ndarray:
    largest = bends.max(axis=1)
    return np.where(largest > 0, largest, np.nan)
