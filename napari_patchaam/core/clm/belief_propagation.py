"""Choosing among the peaks of wide response maps for all landmarks at once, by belief propagation.

Springs join each node to its neighbours. Unlike a Gaussian estimate, a belief keeps every peak alive until the
evidence of the whole outline is in, so a part far from its usual place can still be found.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csgraph

from napari_patchaam.core.compiled import kernel
from napari_patchaam.core.matrices import apply, invert
from napari_patchaam.core.shape.prior import Estimate, ShapePrior

from .levels import Level
from .response_maps import Look

LOOPS = 0.3
"""Springs that close loops, for each node. A tree alone lets the two sides of a contour drift apart."""
TETHER = 3.0
"""How many nodes' worth of the prior's spread holds the whole web where it is expected."""
WEB_SHARPNESS = 3.0
"""Log odds per unit of score, for a node with no near neighbour."""
LEAST_SPREAD = 0.5
CHOSEN_SPREAD = 1.2
"""In samples: how far any spring gives, and how far a chosen peak may be off."""
FLOOR = 1e-17
"""The least odds of anything. Messages are summed in single precision, where the square of this still has room."""


@dataclass(frozen=True, eq=False)
class Web:
    pairs: np.ndarray
    """(springs, 2) nodes: a spanning tree from the leaves inwards, then the loops."""
    variances: np.ndarray
    """(springs, 2) how much each pair's offset varies along each axis, in square samples."""

    @classmethod
    def of(cls, prior: ShapePrior, level: Level) -> "Web":
        nodes, spacing = level.nodes, level.spacing
        modes = prior.modes[nodes].transpose(1, 0, 2).astype(float) / spacing
        covariance = modes @ modes.transpose(0, 2, 1)
        own = np.diagonal(covariance, axis1=1, axis2=2) + prior.noise[nodes] / spacing**2
        variances = own[:, :, None] + own[:, None] - 2 * covariance
        looseness = variances.prod(axis=0) ** 0.25
        tree = csgraph.minimum_spanning_tree(looseness)
        order, parents = csgraph.breadth_first_order(tree, 0, directed=False)
        pairs = [(node, parents[node]) for node in order[:0:-1]]
        # The next loop joins the two nodes with the longest detour between them.
        paths = csgraph.shortest_path(tree, directed=False)
        for _ in range(int(LOOPS * len(nodes))):
            a, b = np.unravel_index((paths / (looseness + 0.02 / spacing)).argmax(), paths.shape)
            pairs.append((a, b))
            through = paths[:, a, None] + looseness[a, b] + paths[b]
            paths = np.minimum(paths, np.minimum(through, through.T))
        first, second = np.array(pairs, np.int64).reshape(-1, 2).T
        return cls(np.column_stack([first, second]), variances[:, first, second].T)

    def choose(
        self, look: Look, expected: Estimate, pinned: list[int], rest: np.ndarray, slack: float, sweeps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Evidence on all landmarks, from springs that rest as the shape `rest`, and give `slack` times as usual."""
        middles, resting, size = look.places_of(expected.points), look.places_of(rest), look.scores.shape[1]
        steps, gaps = np.arange(size) - (size - 1) / 2, np.arange(1 - size, size)
        leeway = np.full((len(middles), 1), len(middles) / TETHER)
        leeway[look.level.blend[pinned].argmax(axis=1)] = 0.25
        leeway = leeway * np.diagonal(look.covariances_of(expected.covariances), axis1=1, axis2=2)
        tethers = _bell(steps, middles, leeway + LEAST_SPREAD**2)
        beliefs = np.exp(np.clip(look.scores * (WEB_SHARPNESS * look.level.weights)[:, None, None], -60, 60))
        beliefs = beliefs * (tethers[:, 0, :, None] * tethers[:, 1, None])
        rests = resting[self.pairs[:, 1]] - resting[self.pairs[:, 0]]
        _propagate(beliefs, self.pairs, _bell(gaps, rests, self.variances * slack**2 + LEAST_SPREAD**2), sweeps)

        places = np.indices((size, size)).reshape(2, -1).T + steps[0]
        terms = np.column_stack([np.ones(len(places)), places, (places[:, :, None] * places[:, None]).reshape(-1, 4)])
        sums = beliefs.reshape(len(beliefs), -1) @ terms
        means, squares = sums[:, 1:3] / sums[:, :1], (sums[:, 3:] / sums[:, :1]).reshape(-1, 2, 2)
        precision = invert(squares - means[:, :, None] * means[:, None] + CHOSEN_SPREAD**2 * np.eye(2))
        return look.in_image(precision, apply(precision, means))


def _bell(steps: np.ndarray, middles: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Gaussian odds at `steps`, along a new last axis. They stop short of underflow, which is slow."""
    return np.exp(np.maximum(-0.5 * (steps - middles[..., None]) ** 2 / variances[..., None], -60))


@kernel
def _propagate(beliefs: np.ndarray, pairs: np.ndarray, springs: np.ndarray, sweeps: int) -> None:
    """`springs` are (pairs, axis, gap): the odds of each gap from the first node's place to the second's."""
    size, branches = beliefs.shape[1], len(beliefs) - 1
    flat, messages = beliefs.reshape(len(beliefs), -1), np.ones((len(pairs), 2, size * size))
    scratch = np.empty((5, size, size), np.float32)
    down, across, cavity, half, message = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    told, heard = cavity.reshape(-1), message.reshape(-1)
    forwards = (springs + FLOOR).astype(np.float32)
    backwards, ratios = forwards[:, :, ::-1].copy(), np.empty(size * size)
    for step in range(2 * len(pairs), 2 * len(pairs) * (sweeps + 1) - 2 * (len(pairs) - branches)):
        # Inwards along the tree, outwards again, and then both ways along each loop.
        place = step % (2 * len(pairs))
        if place < 2 * branches:
            pair, way = (place, 0) if place < branches else (2 * branches - 1 - place, 1)
        else:
            pair, way = branches + (place - 2 * branches) // 2, place % 2
        source, target = flat[pairs[pair, way]], flat[pairs[pair, 1 - way]]
        sent, received = messages[pair, way], messages[pair, 1 - way]
        _toeplitz((forwards if way else backwards)[pair, 0], down)
        _toeplitz((backwards if way else forwards)[pair, 1], across)
        weight = mass = total = 0.0
        for k in range(len(told)):
            ratios[k] = source[k] / received[k]
            weight += ratios[k]
        for k in range(len(told)):
            told[k] = ratios[k] * (1 / weight) + FLOOR
        np.dot(np.dot(down, cavity, half), across, message)
        for k in range(len(heard)):
            mass += heard[k]
        for k in range(len(heard)):
            value = heard[k] * (1 / mass)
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
