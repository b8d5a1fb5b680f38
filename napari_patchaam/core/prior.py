"""The locality-enhanced shape prior, and Zhang's closed-form step under it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, eigh, lapack, orth
from scipy.spatial.distance import cdist

from .alignment import Pose, align, placed, similarity_modes, spread_out
from .topology import Topology

Pins = dict[int, np.ndarray]

LOCALITY = ((np.inf, 0.4, 1.0), (0.5, 0.3, 1.0), (0.25, 0.2, 0.5), (0.1, 0.1, 0.5))
"""Width (in diameters), weight, and share that reaches across contours, of each kernel that tapers the covariance."""
SMOOTH = ((0.25, 1.0, 1.0), (0.06, 0.15, 0.3))
"""The same for deformations that no training shape has shown."""
GENERIC = 5.0
"""Their variance is this over the number of cases, times the shapes' mean variance."""
FIRST = 1 / 20
"""The spread of a coordinate, in radii, that is assumed before two shapes can be compared."""
NOISE = 1 / 200
POSE_SPREAD = 0.1
"""In radii: how far each landmark strays on its own, and how far the whole shape shifts, scales and tilts."""
MOST_MODES = 160
MOST_ANCHORS = 320


class Estimate:
    """(N, 2) points and their (N, 2, 2) covariances, which may be left to compute until someone asks."""

    def __init__(
        self, points: np.ndarray, covariances: np.ndarray | Callable[[], np.ndarray], oddity: float = 0.0
    ) -> None:
        self.points, self._covariances, self.oddity = points, covariances, oddity

    @cached_property
    def covariances(self) -> np.ndarray:
        return self._covariances() if callable(self._covariances) else self._covariances


@dataclass(frozen=True, eq=False)
class ShapePrior:
    """A shape is `mean + modes @ z + e`, with z standard normal and e independent noise at each landmark."""

    mean: np.ndarray
    """(N, 2)"""
    modes: np.ndarray
    """(N, 2, K) float32: the four of similarity, then the others, largest first."""
    noise: np.ndarray
    """(N,) the variance of e along each axis."""

    def posed(self, pose: Pose) -> "ShapePrior":
        return ShapePrior(pose(self.mean), pose.matrix.astype(np.float32) @ self.modes, self.noise * pose.scale**2)

    def loosened(self, factor: float) -> "ShapePrior":
        return ShapePrior(self.mean, self.modes * np.float32(factor), self.noise * factor**2)

    def coarsened(self, count: int) -> "ShapePrior":
        """With only `count` modes; what the others explained becomes noise."""
        rest = np.square(self.modes[..., count:]).sum(axis=(1, 2)) / 2
        return ShapePrior(self.mean, np.ascontiguousarray(self.modes[..., :count]), self.noise + rest)

    def condition(self, precision: np.ndarray, pull: np.ndarray, pins: Pins) -> Estimate:
        """The most probable shape and its uncertainty (Zhang's equation 8), in time linear in N.

        The image's evidence on each landmark is an (N, 2, 2) `precision` Σ⁻¹ and an (N, 2) `pull` Σ⁻¹ŝ.
        """
        noise, identity = self.noise[:, None, None], np.eye(2)
        # `slack` is how much of a landmark's place is left to the modes; `own` is where its evidence takes it.
        slack = invert(identity + noise * precision)
        own = apply(slack * noise, pull - apply(precision, self.mean))
        pinned = list(pins)
        if pins:
            slack[pinned], own[pinned] = 0, list(pins.values()) - self.mean[pinned]
        flat = self.modes.reshape(-1, self.modes.shape[-1])
        weighted = (_square_root((identity - slack) / noise).astype(np.float32) @ self.modes).reshape(flat.shape)
        information = (weighted.T @ weighted).astype(float) + np.eye(flat.shape[1])
        root = lapack.dpotrf(information.T, overwrite_a=True)[0]
        weights = lapack.dpotrs(root, (own / noise[:, 0]).astype(np.float32).ravel() @ flat)[0]
        points = self.mean + own + apply(slack, (flat @ weights.astype(np.float32)).reshape(-1, 2))
        if pins:
            points[pinned] = list(pins.values())

        def covariances() -> np.ndarray:
            inverse = lapack.strtri(root.astype(np.float32, order="F"), overwrite_c=True)[0]
            spread = blas.strmm(1, inverse, flat.T, trans_a=True).T.reshape(self.modes.shape)
            return slack @ (np.einsum("nik,njk->nij", spread, spread) @ slack + noise * identity)

        return Estimate(points, covariances, float(weights[4:] @ weights[4:]))

    def given(self, pins: Pins) -> Estimate:
        count = len(self.mean)
        return self.condition(np.zeros((count, 2, 2)), np.zeros((count, 2)), pins)

    def modes_beyond(self, known: np.ndarray) -> np.ndarray:
        """The leading (K, N, 2) modes that are left once pose and the (k, N, 2) `known` ones are taken out."""
        flat = self.modes.reshape(self.mean.size, -1)
        basis = orth(np.column_stack([flat[:, :4], known.reshape(len(known), self.mean.size).T]))
        return principal_modes((flat - basis @ (basis.T @ flat)).T.reshape(-1, *self.mean.shape))


def invert(matrices: np.ndarray) -> np.ndarray:
    """The inverses of (n, 2, 2) matrices; several times as fast as `np.linalg.inv`."""
    (a, b), (c, d) = matrices.transpose(1, 2, 0)
    return (np.array([[d, -b], [-c, a]]) / (a * d - b * c)).transpose(2, 0, 1).copy()


def _square_root(matrices: np.ndarray) -> np.ndarray:
    """Of (n, 2, 2) positive semi-definite matrices, by the Cayley-Hamilton theorem."""
    (a, b), (c, d) = matrices.transpose(1, 2, 0)
    mean = np.sqrt(np.maximum(a * d - b * c, 0))
    return (matrices + mean[:, None, None] * np.eye(2)) / np.sqrt(np.maximum(a + d + 2 * mean, 1e-30))[:, None, None]


def apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("nij,nj->ni", matrices, vectors)


def principal_modes(factors: np.ndarray, most: int = 20) -> np.ndarray:
    """The leading (K, N, 2) modes of the covariance Σ f fᵀ over (n, N, 2) factors f, each one deviation long."""
    _, spreads, axes = np.linalg.svd(factors.reshape(len(factors), -1), full_matrices=False)
    # A fixed sign, so that a slider does not flip when the model relearns.
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
    return (axes * (signs * spreads)[:, None])[spreads > 1e-6][:most].reshape(-1, *factors.shape[1:])


def complete(shapes: np.ndarray, reference: np.ndarray, topology: Topology) -> np.ndarray:
    """The shapes aligned to `reference`, with missing points filled in from the prior."""
    aligned = np.array([align(reference, shape).undo(shape) for shape in shapes])
    known = placed(aligned)
    filled = np.where(known[..., None], aligned, reference)
    gappy = np.flatnonzero(~known.all(axis=1))
    for _ in range(2 if len(gappy) else 0):
        prior = learn_prior(filled, topology)
        for case in gappy:
            filled[case] = prior.given({int(i): aligned[case, i] for i in np.flatnonzero(known[case])}).points
    return np.array([align(reference, shape).undo(shape) for shape in filled])


def learn_prior(aligned: np.ndarray, topology: Topology) -> ShapePrior:
    """The prior of (cases, N, 2) shapes as `complete` returns them."""
    cases, count = aligned.shape[:2]
    mean = aligned.mean(axis=0)
    deviations = (aligned - mean).reshape(cases, -1) / np.sqrt(max(cases - 1, 1))
    # The covariance is known through its columns at some anchor landmarks (Nyström), so cost is linear in N.
    anchors = spread_out(mean, -1, min(count, MOST_ANCHORS)) if count > MOST_ANCHORS else np.arange(count)
    columns = (2 * anchors[:, None] + [0, 1]).ravel()
    distance = cdist(mean, mean[anchors])
    distance /= distance.max()
    member = topology.membership.astype(np.float32)
    member /= np.sqrt(np.maximum(member.sum(axis=1, keepdims=True), 1))
    together = member @ member[anchors].T
    together[anchors, np.arange(len(anchors))] = 1

    def kernel(terms: tuple[tuple[float, float, float], ...]) -> np.ndarray:
        return np.sum(
            [
                weight * np.exp(-0.5 * (distance / width) ** 2) * (across + (1 - across) * together)
                for width, weight, across in terms
            ],
            axis=0,
        )

    variance = (FIRST**2 + (cases - 1) * np.square(deviations).sum() / (2 * count)) / cases
    covariance = deviations.T @ deviations[:, columns] * np.kron(kernel(LOCALITY), np.ones((2, 2)))
    covariance += np.kron(kernel(SMOOTH), np.eye(2)) * variance * GENERIC / cases
    values, vectors = eigh(covariance[columns], driver="evd")
    kept = np.flatnonzero(values > NOISE**2 / 4)[::-1]
    modes = (covariance @ (vectors[:, kept] / np.sqrt(values[kept]))).reshape(count, 2, -1)
    modes = np.concatenate([similarity_modes(mean) * POSE_SPREAD, modes], axis=-1).astype(np.float32)
    return ShapePrior(mean, modes, np.full(count, NOISE**2)).coarsened(MOST_MODES)
