"""Whether a shape is its own mirror image, and which landmark then stands for which."""

from itertools import groupby

import numpy as np
import scipy  # loads `optimize` only when it is used
from scipy.spatial.distance import cdist

from .procrustes import MIRROR, align
from .rows import find_rows
from .topology import Chain, Topology

MOST_ASYMMETRY = 0.2  # radii, RMS, from each landmark to the mirror image of its counterpart
MOST_TILT = np.radians(30)  # between a shape and its mirror image: twice that of the axis
MOST_LANDMARKS = 1000  # matching takes time that grows with their square
ROUNDS = 3  # of matching and aligning, since the axis may lean


def counterparts(mean: np.ndarray, topology: Topology) -> np.ndarray | None:
    """(N,) each landmark's counterpart across a near-upright axis, or None if the centred shape is not symmetric."""
    if len(mean) > MOST_LANDMARKS:
        return None
    # A row may curve to either side.
    for row in find_rows(mean, topology):
        mean = row.straightened(mean)
    chains = [*topology.chains, *(Chain((index,), closed=False) for index in topology.lone)]
    mirrored = mean @ MIRROR
    moved = mirrored
    for _ in range(ROUNDS):
        order = _match(mean, moved, chains)
        pose = align(mirrored[order], mean)
        moved = pose(mirrored)
    one_to_one = len(set(order)) == len(order)  # It need not be, where contours share landmarks.
    asymmetry = np.sqrt(np.square(moved[order] - mean).sum(axis=1).mean())
    return order if one_to_one and asymmetry < MOST_ASYMMETRY and abs(pose.angle) < MOST_TILT else None


def _match(shape: np.ndarray, other: np.ndarray, chains: list[Chain]) -> np.ndarray:
    """Gives each chain of `shape` one of its kind in `other`, in either direction and from any start."""

    def kind(chain: Chain) -> tuple[int, bool]:
        return len(chain.indices), chain.closed

    order = np.arange(len(shape))
    for (length, closed), alike in groupby(sorted(chains, key=kind), kind):
        indices = np.array([chain.indices for chain in alike])
        starts = range(length if closed else 1)
        ways = np.array([np.roll(way, start, axis=1) for way in (indices, indices[:, ::-1]) for start in starts])
        outlines = shape[indices].reshape(len(indices), -1)
        costs = np.array([cdist(outlines, other[way].reshape(len(way), -1), "sqeuclidean") for way in ways])
        own, partners = scipy.optimize.linear_sum_assignment(costs.min(axis=0))
        order[indices] = ways[costs.argmin(axis=0)[own, partners], partners]
    return order
