"""Choosing among the peaks of wide response maps for all landmarks at once, by belief propagation.

Springs join each node to its neighbours. Unlike a Gaussian estimate, a belief keeps every peak alive until the
evidence of the whole outline is in, so a part far from its usual place can still be found.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from napari_patchaam.core.compiled import kernel
from napari_patchaam.core.matrices import invert
from napari_patchaam.core.shape.prior import Estimate, Evidence, ShapePrior

from .expectation_propagation import MOST_LOG_ODDS
from .levels import Level
from .response_maps import ResponseMaps


class Springs(NamedTuple):
    sd_factor: float
    """How far they give, as a multiple of what the shape prior allows."""
    sweeps: int


LOOSE, STIFF = Springs(sd_factor=1.7, sweeps=2), Springs(sd_factor=0.5, sweeps=1)
LOOPS_PER_NODE = 0.3  # springs beyond a tree, which alone lets the two sides of a contour drift apart
LOOP_COST = 0.02  # radii added to a new spring's length, so that near neighbours do not take all the loops
PRIOR_NODES = 3.0  # the nodes' priors repeat each other, so all together count as so many
PINNED_VARIANCE = 0.25  # of its prior variance, for the node nearest to a pin
SHARPNESS = 3.0  # log odds for each unit of score, for a node with no near neighbour
LEAST_SD = 0.5  # samples that any spring gives, since peaks lie on a grid
CHOSEN_SD = 1.2  # samples by which a chosen peak may be off
LEAST_ODDS = 1e-17  # messages are summed in single precision, where the square of this still has room


@dataclass(frozen=True, eq=False)
class SpringGraph:
    """A pairwise Markov random field over the nodes of one level."""

    pairs: np.ndarray
    """(springs, 2) nodes: a spanning tree from the leaves inwards, then the loops."""
    variances: np.ndarray
    """(springs, 2) how much each pair's offset varies along each axis, in square samples."""

    @classmethod
    def of(cls, prior: ShapePrior, level: Level) -> SpringGraph:
        nodes, spacing = level.nodes, level.spacing
        modes = prior.modes[nodes].transpose(1, 0, 2).astype(float) / spacing
        covariance = modes @ modes.mT
        marginals = np.diagonal(covariance, axis1=1, axis2=2) + prior.noise[nodes] / spacing**2
        variances = marginals[:, :, None] + marginals[:, None] - 2 * covariance
        # A spring's length is the geometric mean of its two standard deviations.
        lengths = variances.prod(axis=0) ** 0.25
        tree = csgraph.minimum_spanning_tree(lengths)
        order, parents = csgraph.breadth_first_order(tree, 0, directed=False)
        pairs = [(node, parents[node]) for node in order[:0:-1]]
        # The next loop joins the two nodes with the longest detour between them.
        paths = csgraph.shortest_path(tree, directed=False)
        for _ in range(int(LOOPS_PER_NODE * len(nodes))):
            a, b = np.unravel_index((paths / (lengths + LOOP_COST / spacing)).argmax(), paths.shape)
            pairs.append((a, b))
            through = paths[:, a, None] + lengths[a, b] + paths[b]
            paths = np.minimum(paths, np.minimum(through, through.T))
        first, second = np.array(pairs, np.int64).reshape(-1, 2).T
        return cls(np.column_stack([first, second]), variances[:, first, second].T)

    def choose_peaks(
        self, maps: ResponseMaps, expected: Estimate, pinned: list[int], rest: np.ndarray, springs: Springs
    ) -> Evidence:
        """The nodes' beliefs as Gaussians. `expected` is their prior, and the springs rest as the shape `rest`."""
        size = maps.scores.shape[1]
        beliefs = _unary_potentials(maps, expected, pinned)
        resting = maps.points_in_maps(rest)
        offsets = resting[self.pairs[:, 1]] - resting[self.pairs[:, 0]]
        pairwise = _gaussian(np.arange(1 - size, size), offsets, self.variances * springs.sd_factor**2 + LEAST_SD**2)
        _propagate(beliefs, self.pairs, pairwise, springs.sweeps)
        means, covariances = _moments(beliefs)
        return maps.evidence_in_image(Evidence.at(means, invert(covariances + CHOSEN_SD**2 * np.eye(2))))


def _unary_potentials(maps: ResponseMaps, expected: Estimate, pinned: list[int]) -> np.ndarray:
    """(n, S, S) the odds of each place by its score, times a wide Gaussian about where the node is expected."""
    count, size = maps.scores.shape[:2]
    factors = np.full((count, 1), count / PRIOR_NODES)
    factors[maps.level.interpolation[pinned].argmax(axis=1)] = PINNED_VARIANCE
    variances = factors * np.diagonal(maps.covariances_in_maps(expected.covariances), axis1=1, axis2=2)
    priors = _gaussian(np.arange(size) - (size - 1) / 2, maps.points_in_maps(expected.points), variances + LEAST_SD**2)
    log_odds = maps.scores * (SHARPNESS * maps.level.weights)[:, None, None]
    return np.exp(log_odds.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)) * (priors[:, 0, :, None] * priors[:, 1, None])


def _moments(beliefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) means and (n, 2, 2) covariances of (n, S, S) beliefs, in samples from their middle."""
    size = beliefs.shape[1]
    places = np.indices((size, size)).reshape(2, -1).T - (size - 1) / 2
    powers = np.column_stack([np.ones(len(places)), places, (places[:, :, None] * places[:, None]).reshape(-1, 4)])
    sums = beliefs.reshape(len(beliefs), -1) @ powers
    means = sums[:, 1:3] / sums[:, :1]
    squares = (sums[:, 3:] / sums[:, :1]).reshape(-1, 2, 2)
    return means, squares - means[:, :, None] * means[:, None]


def _gaussian(steps: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Gaussian odds at `steps`, along a new last axis. They stop short of underflow, which is slow."""
    return np.exp(np.maximum(-0.5 * (steps - means[..., None]) ** 2 / variances[..., None], -MOST_LOG_ODDS))


@kernel
def _propagate(beliefs: np.ndarray, pairs: np.ndarray, springs: np.ndarray, sweeps: int) -> None:
    """Sum-product, in place. `springs` are (pairs, axis, gap): the odds of each gap from first node to second."""
    size, branches = beliefs.shape[1], len(beliefs) - 1
    flat = beliefs.reshape(len(beliefs), -1)
    messages = np.ones((len(pairs), 2, size * size))
    scratch = np.empty((5, size, size), np.float32)
    down, across, cavity, half, message = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    flat_cavity, flat_message = cavity.reshape(-1), message.reshape(-1)
    forwards = (springs + LEAST_ODDS).astype(np.float32)
    backwards = forwards[:, :, ::-1].copy()
    ratios = np.empty(size * size)
    # A sweep goes inwards along the tree, outwards again, and then both ways along each loop. The last omits the loops.
    per_sweep = 2 * len(pairs)
    for step in range(per_sweep * (sweeps - 1) + 2 * branches):
        place = step % per_sweep
        if place < 2 * branches:
            pair, reverse = (place, 0) if place < branches else (2 * branches - 1 - place, 1)
        else:
            pair, reverse = branches + (place - 2 * branches) // 2, place % 2
        source, target = flat[pairs[pair, reverse]], flat[pairs[pair, 1 - reverse]]
        sent, received = messages[pair, reverse], messages[pair, 1 - reverse]
        _toeplitz((forwards if reverse else backwards)[pair, 0], down)
        _toeplitz((backwards if reverse else forwards)[pair, 1], across)
        weight = mass = total = 0.0
        for k in range(len(flat_cavity)):
            ratios[k] = source[k] / received[k]
            weight += ratios[k]
        for k in range(len(flat_cavity)):
            flat_cavity[k] = ratios[k] * (1 / weight) + LEAST_ODDS
        # A spring is separable, so the convolution is a product with one matrix on each side.
        np.dot(np.dot(down, cavity, half), across, message)
        for k in range(len(flat_message)):
            mass += flat_message[k]
        for k in range(len(flat_message)):
            value = flat_message[k] * (1 / mass)
            target[k] *= value / sent[k]
            sent[k] = value
            total += target[k]
        for k in range(len(target)):
            target[k] *= 1 / total


@kernel
def _toeplitz(diagonals: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        start = np.uint64(len(out) - 1 - row)
        for column in range(np.uint64(len(out))):
            out[row, column] = diagonals[start + column]
