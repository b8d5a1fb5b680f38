"""From a contour as it was clicked or traced to landmarks spaced evenly between its key points."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.interpolate import Akima1DInterpolator

from .correspondence import arc_lengths, resample
from .topology import Chain

_SAMPLES_PER_STRETCH = 8  # between two vertices: enough to look smooth


def spans(vertices: np.ndarray, anchors: Sequence[int], closed: bool) -> list[np.ndarray]:
    """Smooth curves through (M, 2) `vertices` from each anchor to the next. Anchors, as key points, may be corners.

    `anchors` ascend. Those of an open contour include both ends; a closed one starts at its first anchor.
    """
    stops = [*anchors, anchors[0] + len(vertices)] if closed else anchors
    return [smooth_curve(vertices[np.arange(start, end + 1) % len(vertices)]) for start, end in pairwise(stops)]


def outline(chain: Chain, shape: np.ndarray) -> np.ndarray:
    """(M, 2) vertices of a contour as it is drawn, filled and measured. A closed one does not repeat its first."""
    vertices = shape[list(chain.indices)]
    if chain.corners is None or not np.isfinite(vertices).all():
        return vertices
    anchors = (chain.corners or (0,)) if chain.closed else sorted({0, *chain.corners, len(vertices) - 1})
    curves = spans(vertices, anchors, chain.closed)
    return np.concatenate([*(curve[:-1] for curve in curves), vertices[:0] if chain.closed else vertices[-1:]])


def share_out(curves: Sequence[np.ndarray], steps: int) -> list[int]:
    """How many of `steps` gaps between landmarks each curve gets: in proportion to its length, and at least one."""
    lengths = np.array([arc_lengths(curve)[-1] for curve in curves])
    counts = np.ones(len(curves), int)
    for _ in range(steps - len(curves)):
        # Sainte-Laguë's method, which favours neither long curves nor short ones.
        counts[np.argmax(lengths / (counts + 0.5))] += 1
    return counts.tolist()


def space_evenly(curves: Sequence[np.ndarray], steps: Sequence[int], closed: bool) -> np.ndarray:
    """Landmarks along `curves`, which follow one another, with `steps[i]` equal gaps on curve i."""
    points = [resample(curve, count + 1, closed=False)[:-1] for curve, count in zip(curves, steps, strict=True)]
    return np.concatenate(points if closed else [*points, curves[-1][-1:]])


def smooth_curve(vertices: np.ndarray) -> np.ndarray:
    along, distinct = np.unique(arc_lengths(vertices), return_index=True)
    if len(along) < 3:
        return vertices
    # Akima's curve does not swing out where sparse clicks meet a dense trace, as a cubic spline would.
    curve = Akima1DInterpolator(along, vertices[distinct], method="makima")
    steps = np.linspace(0, len(along) - 1, (len(along) - 1) * _SAMPLES_PER_STRETCH + 1)
    return curve(np.interp(steps, np.arange(len(along)), along))
