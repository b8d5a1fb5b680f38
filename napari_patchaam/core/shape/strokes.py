"""Correcting a contour by a stroke along its true edge: which stretch is meant, and where its landmarks go.

Pixels must be square. Points are complex numbers inside, whose sign is their direction.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .correspondence import arc_lengths, resample
from .procrustes import placed, radius
from .topology import Chain, Topology

_CANDIDATES = 3  # the contours that pass nearest; a spine has too many to match all in each frame
_FAVOUR = 0.1  # radii by which the stretch of the selected landmark may be further off than another
_SAMPLES = 24  # along a stroke, while it is matched
_STEPS, _USUAL_STEP = np.arange(5), 2  # samples of the contour that pass from one sample of the stroke to the next
_MOST_SAMPLES = 4000  # along a contour, however short the stroke
_MISMATCH = 0.2  # lengths of the stroke: the cost of running at right angles to it, or at twice its pace
_SHIFT_FORGIVEN = 0.7  # a stretch is often displaced as a whole, which should not hide how well its form matches
_REACH = 0.25  # of a gap: a corner so far beyond the stroke's end comes to that end
_CORNER = 1.0  # radians
_PLACES = 96  # along a stroke, among which its landmarks choose
_SLIDING, _RESPACING = 0.2, 0.4  # their costs, beside that of cutting a corner by as much

Follower = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From a shape, some of its indices and their new places, to the shape that a model then expects."""


class Stretch(NamedTuple):
    contour: int
    indices: np.ndarray
    points: np.ndarray
    """Where those landmarks go."""
    cost: float
    """A length: how badly the contour matched the stroke."""


def stroked(shape: np.ndarray, topology: Topology, stroke: np.ndarray, selected: int | None = None) -> Stretch | None:
    """The stretch of contour that an (M, 2) stroke redraws, or None if it is far from all. NaN landmarks stay out."""
    if not arc_lengths(stroke)[-1] > 0:
        return None
    gaps = np.array([_gap(shape, chain, stroke) for chain in topology.chains])
    size = radius(shape)
    nearest = [int(contour) for contour in np.argsort(gaps)[:_CANDIDATES] if gaps[contour] < size]
    stretches = [_redrawn(shape, topology, contour, stroke) for contour in nearest]
    return min(stretches, key=lambda each: each.cost - _FAVOUR * size * (selected in each.indices), default=None)


def followed(
    shape: np.ndarray, topology: Topology, stroke: np.ndarray, stretch: Stretch, follow: Follower
) -> tuple[Stretch, np.ndarray]:
    """The stretch once a model has had its say on where along the stroke each landmark belongs, and the whole shape."""
    expected = follow(shape, stretch.indices, stretch.points)
    stretch = _redrawn(expected, topology, stretch.contour, stroke)
    expected[stretch.indices] = stretch.points
    return stretch, expected


def _gap(shape: np.ndarray, chain: Chain, stroke: np.ndarray) -> float:
    """The mean distance from the stroke to the contour; infinite if that has no length."""
    vertices = shape[list(chain.indices)]
    vertices = vertices[placed(vertices)]
    if len(vertices) < 2 or not np.ptp(vertices, axis=0).any():
        return np.inf
    samples = stroke[:: 1 + len(stroke) // _SAMPLES] @ [1, 1j]
    dense = resample(vertices, _PLACES, chain.closed) @ [1, 1j]
    return float(np.abs(samples[:, None] - dense).min(axis=1).mean())


def _redrawn(shape: np.ndarray, topology: Topology, contour: int, stroke: np.ndarray) -> Stretch:
    chain = topology.chains[contour]
    indices = np.array(chain.indices)[placed(shape[list(chain.indices)])]
    along = arc_lengths(shape[indices], chain.closed)
    count = int(np.clip(along[-1] / arc_lengths(stroke)[-1] * (_SAMPLES - 1) * _USUAL_STEP, _SAMPLES, _MOST_SAMPLES))
    dense = resample(shape[indices], count + (not chain.closed), chain.closed) @ [1, 1j]
    samples = resample(stroke, _SAMPLES, closed=False) @ [1, 1j]
    matches = {way: _match(samples[::way], dense, chain.closed) for way in (1, -1)}
    way = min(matches, key=lambda way: matches[way][0])
    cost, matched = matches[way]

    # Each landmark's place among the contour's samples; on a closed one, in the lap that is centred on the stroke.
    places = along[: len(indices)] / along[-1] * count
    if chain.closed:
        lap_start = (matched[0] + matched[-1] - count) / 2
        places = lap_start + (places - lap_start) % count
    order, ranks = np.argsort(places), np.arange(len(places))
    first, last = np.interp(matched[[0, -1]], places[order], ranks)
    is_corner = topology.tangents_and_bends(shape)[1][indices[order]] > _CORNER
    beyond = np.maximum(first - ranks, ranks - last) - _REACH * is_corner
    chosen = order[beyond <= max(0, beyond.min())]
    shares = np.interp(places[chosen], matched, np.linspace(0, 1, _SAMPLES))
    return Stretch(contour, indices[chosen], _settled(stroke[::way], shares), cost)


def _match(samples: np.ndarray, dense: np.ndarray, closed: bool) -> tuple[float, np.ndarray]:
    _, matched = _warp(samples, dense, closed)
    shift = (dense[matched % len(dense)] - samples).mean()
    return _warp(samples + _SHIFT_FORGIVEN * shift, dense, closed)


def _warp(samples: np.ndarray, dense: np.ndarray, closed: bool) -> tuple[float, np.ndarray]:
    """Dynamic time warping with free ends: its cost, and each sample's place among `dense`, counted on past a lap."""
    unit = _MISMATCH * np.abs(np.diff(samples)).sum()
    turns = np.sign(np.gradient(samples))[:, None] - np.sign(np.gradient(dense))
    costs = np.abs(samples[:, None] - dense) ** 2 + np.abs(unit * turns) ** 2 / 2
    sources = np.arange(len(dense)) - _STEPS[:, None]
    step_costs = np.where(closed | (sources >= 0), (unit * (_STEPS[:, None] / _USUAL_STEP - 1)) ** 2, np.inf)

    total, steps = costs[0], []
    for cost in costs[1:]:
        options = total[sources] + step_costs
        steps.append(options.argmin(axis=0))
        total = options.min(axis=0) + cost
    places = [int(total.argmin())]
    for step in reversed(steps):
        places.append(places[-1] - step[places[-1] % len(dense)])
    return float(np.sqrt(total.min() / len(samples))), np.array(places[::-1])


def _settled(stroke: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Points in order near these shares of the stroke's length, slid so that lines between them cut no corner."""
    lengths = arc_lengths(stroke)
    wanted = shares * lengths[-1]
    if len(shares) > _PLACES / 3:  # Landmarks so dense follow any corner.
        return np.column_stack([np.interp(wanted, lengths, axis) for axis in stroke.T])
    places, along = resample(stroke, _PLACES, closed=False), np.linspace(0, lengths[-1], _PLACES)
    arcs = along - along[:, None]
    chords = np.abs(places @ [1, 1j] - (places @ [1, 1j])[:, None])
    # The squared height of a triangle on the chord whose other sides are together as long as the arc.
    cuts = (arcs**2 - chords**2) / 4
    onward_cuts = np.where(arcs > 0, cuts, np.inf)
    slides = (_SLIDING * (along - wanted[:, None])) ** 2

    total, choices = slides[0] + cuts[0], []
    for slide, gap in zip(slides[1:], np.diff(wanted), strict=True):
        options = total[:, None] + onward_cuts + (_RESPACING * (arcs - gap)) ** 2
        choices.append(options.argmin(axis=0))
        total = options.min(axis=0) + slide
    chosen = [int((total + cuts[-1]).argmin())]
    for choice in reversed(choices):
        chosen.append(choice[chosen[-1]])
    return places[chosen[::-1]]
