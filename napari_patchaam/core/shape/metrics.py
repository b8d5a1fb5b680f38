"""How far a fit is from the truth.

Shapes are (N, 2), and distances come out in their unit: multiply both by the spacing to get mm. A landmark that is NaN
in the truth is left out, and so are the contour's edges on either side of it. Where nothing is left the result is NaN.
"""

import numpy as np

from .masks import filled
from .topology import Chain, Topology

_SAMPLES_PER_EDGE = 8  # at which the distance to the other contour is measured
_DICE_GRID = 512  # pixels along a side of the masks
_PAIRS_AT_ONCE = 1_000_000  # of a point and an edge, to bound memory


def point_errors(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """(N,) distance from each landmark to its true place. Unlike a contour distance, it sees sliding."""
    return np.linalg.norm(found - true, axis=-1)


def detection_rate(errors: np.ndarray, radius: float) -> float:
    """The share of the known point errors that are at most `radius`."""
    return known_mean(np.where(np.isnan(errors), np.nan, errors <= radius))


def contour_distance(found: np.ndarray, true: np.ndarray, chain: Chain) -> float:
    """Mean symmetric contour distance: from each contour to the other, averaged over arc length."""
    ours, theirs = _known_segments(found, true, chain)
    if not len(ours):
        return np.nan
    middles = (np.arange(_SAMPLES_PER_EDGE) + 0.5) / _SAMPLES_PER_EDGE
    means = []
    for source, target in (ours, theirs), (theirs, ours):
        lengths = np.linalg.norm(source[:, 1] - source[:, 0], axis=-1) + 1e-12
        means.append(np.average(_distances(source, middles, target).mean(axis=1), weights=lengths))
    return float(np.mean(means))


def hausdorff(found: np.ndarray, true: np.ndarray, chain: Chain) -> float:
    """The furthest that either contour strays from the other."""
    ours, theirs = _known_segments(found, true, chain)
    if not len(ours):
        return np.nan
    steps = np.linspace(0, 1, _SAMPLES_PER_EDGE + 1)
    return float(max(_distances(ours, steps, theirs).max(), _distances(theirs, steps, ours).max()))


def gaps(source: np.ndarray, target: np.ndarray) -> tuple[float, float]:
    """The least distance between two sets of (E, 2, 2) segments, and the mean from `source`, over its arc length."""
    steps = np.linspace(0, 1, 2 * _SAMPLES_PER_EDGE + 1)
    outward, back = _distances(source, steps, target), _distances(target, steps[[0, -1]], source)
    lengths = np.linalg.norm(source[:, 1] - source[:, 0], axis=-1) + 1e-12
    return float(min(outward.min(), back.min())), float(np.average(outward[:, 1::2].mean(axis=1), weights=lengths))


def dice(found: np.ndarray, true: np.ndarray, chain: Chain) -> float:
    """Overlap of the enclosed areas, from 0 to 1. NaN for a contour that is open or incomplete."""
    outlines = np.stack([found, true])[:, list(chain.indices)]
    if not chain.closed or np.isnan(outlines).any():
        return np.nan
    # Stretching an axis leaves area ratios alone, so a small or thin structure gets the whole grid too.
    outlines = outlines - outlines.min(axis=(0, 1))
    outlines = outlines * _DICE_GRID / np.maximum(outlines.max(axis=(0, 1)), 1e-12) - 0.5
    ours, theirs = (filled(outline, (_DICE_GRID, _DICE_GRID)) for outline in outlines)
    total = np.count_nonzero(ours) + np.count_nonzero(theirs)
    return float(2 * np.count_nonzero(ours & theirs) / total) if total else np.nan


def shape_error(found: np.ndarray, true: np.ndarray, topology: Topology) -> float:
    """One number for a case: contour distances, weighted by their landmarks, and the errors of lone landmarks."""
    on_contours = [np.full(len(chain.indices), contour_distance(found, true, chain)) for chain in topology.chains]
    return known_mean(np.concatenate([point_errors(found, true)[topology.lone], *on_contours]))


def known_mean(values: np.ndarray | list[float]) -> float:
    """The mean of what is not NaN. Unlike `np.nanmean`, it expects that there may be nothing."""
    known = np.asarray(values, float)[~np.isnan(values)]
    return float(known.mean()) if known.size else np.nan


def _known_segments(found: np.ndarray, true: np.ndarray, chain: Chain) -> tuple[np.ndarray, np.ndarray]:
    """(E, 2, 2) start and end of the edges that the truth has, in both shapes."""
    edges = chain.edges[~np.isnan(true[chain.edges]).any(axis=(1, 2))]
    return found[edges], true[edges]


def _distances(source: np.ndarray, fractions: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(E, F) distance to the nearest `target` segment, from points at `fractions` of each `source` segment."""
    points = (source[:, :1] + fractions[:, None] * (source[:, 1:] - source[:, :1])).reshape(-1, source.shape[-1])
    # The coordinate comes first, as NumPy is slow to sum along a short last axis.
    starts, edges = (np.ascontiguousarray(part.T)[:, None] for part in (target[:, 0], target[:, 1] - target[:, 0]))
    squared_lengths = np.maximum((edges**2).sum(axis=0), 1e-12)
    nearest = []
    for batch in np.array_split(points, 1 + len(points) * len(target) // _PAIRS_AT_ONCE):
        offsets = np.ascontiguousarray(batch.T)[..., None] - starts
        along = np.clip((offsets * edges).sum(axis=0) / squared_lengths, 0, 1)
        nearest.append(np.sqrt(((offsets - along * edges) ** 2).sum(axis=0).min(axis=1)))
    return np.concatenate(nearest).reshape(len(source), len(fractions))
