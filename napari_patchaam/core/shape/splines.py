"""Smooth contours: from clicks to landmarks spaced evenly between key points, and from landmarks to a curve."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy  # loads `interpolate` only when it is used

from .correspondence import arc_lengths, resample
from .topology import Chain, Topology

_SAMPLES_PER_STRETCH = 8  # between two vertices: enough to look smooth


def spans(vertices: np.ndarray, anchors: Sequence[int], closed: bool) -> list[np.ndarray]:
    """Smooth curves through (M, 2) `vertices` from each anchor to the next. Anchors, as key points, may be corners.

    `anchors` ascend. Those of an open contour include both ends; a closed one starts at its first anchor.
    """
    stops = [*anchors, anchors[0] + len(vertices)] if closed else anchors
    return [smooth_curve(vertices[np.arange(start, end + 1) % len(vertices)]) for start, end in pairwise(stops)]


def stretches(chain: Chain, shape: np.ndarray) -> np.ndarray:
    """(E, K, 2): a contour as it is drawn, from each landmark to the next. NaN between unplaced ones."""
    ends = shape[chain.edges]
    if chain.corners is None:
        return ends
    start, end = (ends @ [1, 1j]).T  # as complex numbers, whose sign is their direction
    chords = end - start
    leaving, arriving = _headings(chords, chain)
    # Cubic Hermite curves, all at once: a contour is drawn anew in each frame of a drag.
    t = np.linspace(0, 1, _SAMPLES_PER_STRETCH + 1)
    bulge = np.outer(leaving, t * (1 - t) ** 2) - np.outer(arriving, t**2 * (1 - t))
    curves = start[:, None] + np.outer(chords, t**2 * (3 - 2 * t)) + np.abs(chords)[:, None] * bulge
    curves[:, 0] = start  # even if the next is unplaced
    return np.stack([curves.real, curves.imag], axis=-1)


def segments(topology: Topology, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(S, 2, 2) straight pieces that draw all contours between placed landmarks, and (S,) the edge that each is on."""
    counts = [np.full(len(c.edges), 1 if c.corners is None else _SAMPLES_PER_STRETCH) for c in topology.chains]
    edges = np.repeat(np.arange(len(topology.edges)), np.concatenate([np.empty(0, int), *counts]))
    pieces = shape[topology.edges[edges]]
    for number, chain in enumerate(topology.chains):
        if chain.corners is not None:
            curves = stretches(chain, shape)
            own = topology.edge_contours[edges] == number
            pieces[own] = np.stack([curves[:, :-1], curves[:, 1:]], axis=2).reshape(-1, 2, 2)
    drawn = np.isfinite(pieces).all(axis=(1, 2))
    return pieces[drawn], edges[drawn]


def outline(chain: Chain, shape: np.ndarray) -> np.ndarray:
    """(M, 2) vertices of a contour as it is drawn, filled and measured. A closed one does not repeat its first."""
    vertices = shape[list(chain.indices)]
    if chain.corners is None:
        return vertices
    curve = stretches(chain, shape)[:, :-1].reshape(-1, 2)
    return curve if chain.closed else np.vstack([curve, vertices[-1]])


def points_along(chain: Chain, shape: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(P, 2) points of a contour. Position 2.5 is halfway from its third landmark to its fourth."""
    curves = stretches(chain, shape)
    edges = np.minimum(positions.astype(int), len(curves) - 1)
    samples = (positions - edges) * (curves.shape[1] - 1)
    before = np.minimum(samples.astype(int), curves.shape[1] - 2)
    share = (samples - before)[:, None]
    between = (1 - share) * curves[edges, before] + share * curves[edges, before + 1]
    # On a landmark, it does not matter whether its neighbour is placed.
    landmarks = shape[np.take(chain.indices, positions.astype(int), mode="wrap")]
    return np.where((positions % 1 == 0)[:, None], landmarks, between)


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


def _headings(chords: np.ndarray, chain: Chain) -> tuple[np.ndarray, np.ndarray]:
    """A smooth contour's direction at the start and at the end of each chord, as complex numbers."""
    chords = np.nan_to_num(chords)
    directions, lengths = np.sign(chords), np.abs(chords)
    # At each landmark, the tangent of the circle through it and its two neighbours.
    tangents = np.sign(np.roll(directions, 1) * lengths + directions * np.roll(lengths, 1))
    kinked = ~(np.abs(tangents) > 0)
    corners = [*(chain.corners or ()), *([] if chain.closed else [0])]
    kinked[np.array(corners, int) % len(chords)] = True
    leaving = np.where(kinked, directions, tangents)
    arriving = np.where(np.roll(kinked, -1), directions, np.roll(tangents, -1))
    # Into a corner the curve goes on as an arc, which meets its chord at the same angle at both ends.
    return (
        np.where(kinked, directions**2 * arriving.conj(), leaving),
        np.where(np.roll(kinked, -1), directions**2 * leaving.conj(), arriving),
    )


def smooth_curve(vertices: np.ndarray) -> np.ndarray:
    along, distinct = np.unique(arc_lengths(vertices), return_index=True)
    if len(along) < 3:
        return vertices
    # Akima's curve does not swing out where sparse clicks meet a dense trace, as a cubic spline would.
    curve = scipy.interpolate.Akima1DInterpolator(along, vertices[distinct], method="makima")
    steps = np.linspace(0, len(along) - 1, (len(along) - 1) * _SAMPLES_PER_STRETCH + 1)
    return curve(np.interp(steps, np.arange(len(along)), along))
