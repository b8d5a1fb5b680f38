"""The locality-enhanced shape prior, and Zhang's closed-form step under it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, eigh, lapack, orth
from scipy.spatial.distance import cdist

from napari_patchaam.core.compiled import kernel
from napari_patchaam.core.matrices import apply, inverse_of

from .procrustes import Pose, align, placed, similarity_modes, spread_out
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

    def moved(self, points: np.ndarray) -> "Estimate":
        return Estimate(points, lambda: self.covariances)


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
        count, size = len(self.mean), self.modes.shape[-1]
        pinned, targets = np.zeros(count, bool), np.zeros((count, 2))
        for index, pin in pins.items():
            pinned[index], targets[index] = True, pin
        pull = pull - apply(precision, self.mean)
        slack, own, weighted = _eliminate_noise(self.modes, self.noise, precision, pull, pinned, targets - self.mean)
        flat = self.modes.reshape(-1, size)
        information = (weighted.T @ weighted).astype(float)
        information.flat[:: size + 1] += 1
        root = lapack.dpotrf(information.T, overwrite_a=True)[0]
        weights = lapack.dpotrs(root, (own / self.noise[:, None]).astype(np.float32).ravel() @ flat)[0]
        points = self.mean + own + apply(slack, (flat @ weights.astype(np.float32)).reshape(-1, 2))
        points[pinned] = targets[pinned]

        def covariances() -> np.ndarray:
            inverse = lapack.strtri(root.astype(np.float32, order="F"), overwrite_c=True)[0]
            return _spread(blas.strmm(1, inverse, flat.T, trans_a=True).T, slack, self.noise)

        return Estimate(points, covariances, float(weights[4:] @ weights[4:]))

    def given(self, pins: Pins) -> Estimate:
        count = len(self.mean)
        return self.condition(np.zeros((count, 2, 2)), np.zeros((count, 2)), pins)

    def modes_beyond(self, known: np.ndarray) -> np.ndarray:
        """The leading (K, N, 2) modes that are left once pose and the (k, N, 2) `known` ones are taken out."""
        flat = self.modes.reshape(self.mean.size, -1)
        basis = orth(np.column_stack([flat[:, :4], known.reshape(len(known), self.mean.size).T]))
        return principal_modes((flat - basis @ (basis.T @ flat)).T.reshape(-1, *self.mean.shape))


@kernel
def _eliminate_noise(
    modes: np.ndarray, noise: np.ndarray, precision: np.ndarray, pull: np.ndarray, pinned: np.ndarray, pins: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`slack` is how much of a landmark's place is left to the modes, and `own` is where its evidence takes it from
    the mean. The rows of `weighted` are the modes, times the root of the precision that reaches them."""
    count, _, size = modes.shape
    slack, own, weighted = np.zeros((count, 2, 2)), pins.copy(), np.empty((2 * count, size), np.float32)
    for n in range(count):
        a = b = c = 0.0
        if not pinned[n]:
            a, b, c = noise[n] * precision[n, 0, 0], noise[n] * precision[n, 0, 1], noise[n] * precision[n, 1, 1]
            a, b, c = inverse_of(1 + a, b, 1 + c)
            slack[n, 0, 0], slack[n, 0, 1], slack[n, 1, 0], slack[n, 1, 1] = a, b, b, c
            own[n, 0] = noise[n] * (a * pull[n, 0] + b * pull[n, 1])
            own[n, 1] = noise[n] * (b * pull[n, 0] + c * pull[n, 1])
        # The square root of (I - slack) / noise, by the Cayley-Hamilton theorem.
        a, b, c = (1 - a) / noise[n], -b / noise[n], (1 - c) / noise[n]
        mean = np.sqrt(max(a * c - b * b, 0.0))
        scale = 1 / np.sqrt(max(a + c + 2 * mean, 1e-30))
        p, q, r = np.float32((a + mean) * scale), np.float32(b * scale), np.float32((c + mean) * scale)
        for k in range(size):
            weighted[2 * n, k] = p * modes[n, 0, k] + q * modes[n, 1, k]
            weighted[2 * n + 1, k] = q * modes[n, 0, k] + r * modes[n, 1, k]
    return slack, own, weighted


@kernel
def _spread(root: np.ndarray, slack: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """slack (root rootᵀ slack + noise) for each landmark, which has two rows of `root`."""
    out = np.empty_like(slack)
    for n in range(len(out)):
        yy = yx = xx = np.float32(0)
        for k in range(root.shape[1]):
            y, x = root[2 * n, k], root[2 * n + 1, k]
            yy, yx, xx = yy + y * y, yx + y * x, xx + x * x
        for i in range(2):
            left, right = slack[n, i, 0] * yy + slack[n, i, 1] * yx, slack[n, i, 0] * yx + slack[n, i, 1] * xx
            for j in range(2):
                out[n, i, j] = left * slack[n, 0, j] + right * slack[n, 1, j] + noise[n] * slack[n, i, j]
    return out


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

    def taper(terms: tuple[tuple[float, float, float], ...]) -> np.ndarray:
        return np.sum(
            [
                weight * np.exp(-0.5 * (distance / width) ** 2) * (across + (1 - across) * together)
                for width, weight, across in terms
            ],
            axis=0,
        )

    variance = (FIRST**2 + (cases - 1) * np.square(deviations).sum() / (2 * count)) / cases
    covariance = deviations.T @ deviations[:, columns] * np.kron(taper(LOCALITY), np.ones((2, 2)))
    covariance += np.kron(taper(SMOOTH), np.eye(2)) * variance * GENERIC / cases
    values, vectors = eigh(covariance[columns], driver="evd")
    kept = np.flatnonzero(values > NOISE**2 / 4)[::-1]
    modes = (covariance @ (vectors[:, kept] / np.sqrt(values[kept]))).reshape(count, 2, -1)
    modes = np.concatenate([similarity_modes(mean) * POSE_SPREAD, modes], axis=-1).astype(np.float32)
    return ShapePrior(mean, modes, np.full(count, NOISE**2)).coarsened(MOST_MODES)
