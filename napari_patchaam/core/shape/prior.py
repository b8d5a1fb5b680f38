"""The locality-enhanced shape prior, and Zhang's closed-form step under it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, eigh, lapack, orth
from scipy.spatial.distance import cdist

from napari_patchaam.core.compiled import kernel
from napari_patchaam.core.matrices import apply, inverse_of

from .procrustes import Pose, align, placed, similarity_modes, spread_out
from .topology import Topology

Pins = dict[int, np.ndarray]


class Taper(NamedTuple):
    """A Gaussian kernel of the distance between two landmarks."""

    width: float
    """In diameters of the shape."""
    weight: float
    across: float
    """The share that reaches from one contour to another."""


# With few cases the covariance of distant landmarks is mostly chance, so it is multiplied by the sum of these.
LOCALITY = (Taper(np.inf, 0.4, 1.0), Taper(0.5, 0.3, 1.0), Taper(0.25, 0.2, 0.5), Taper(0.1, 0.1, 0.5))
SMOOTH = (Taper(0.25, 1.0, 1.0), Taper(0.06, 0.15, 0.3))  # deformations that no training shape has shown
SMOOTH_VARIANCE = 5.0  # theirs is this over the number of cases, times the shapes' mean variance
INITIAL_SD = 1 / 20  # radii: assumed of a coordinate before two shapes can be compared
NOISE_SD = 1 / 200  # radii by which each landmark strays on its own
POSE_SD = 0.1  # radii by which the whole shape shifts, scales and tilts
SIMILARITY_MODES = 4
MOST_MODES = 160  # a step takes time that grows with their square
MOST_ANCHORS = 320  # a build takes time that grows with their cube
IMPUTATION_ROUNDS = 2  # the first prior is learned with the reference shape in the gaps


class Evidence(NamedTuple):
    """A Gaussian observation ŝ of each landmark, with covariance Σ, in information form. Zero says nothing."""

    precision: np.ndarray
    """(N, 2, 2) Σ⁻¹."""
    information: np.ndarray
    """(N, 2) the information vector Σ⁻¹ŝ."""

    @classmethod
    def none(cls, count: int) -> Evidence:
        return cls(np.zeros((count, 2, 2)), np.zeros((count, 2)))

    @classmethod
    def at(cls, points: np.ndarray, precision: np.ndarray) -> Evidence:
        return cls(precision, apply(precision, points))

    @classmethod
    def isotropic(cls, points: np.ndarray, sd: float) -> Evidence:
        return cls.at(points, np.tile(np.eye(2) / sd**2, (len(points), 1, 1)))

    def plus(self, other: Evidence, weight: float) -> Evidence:
        return Evidence(self.precision + weight * other.precision, self.information + weight * other.information)


class Estimate:
    """(N, 2) points and their (N, 2, 2) covariances, which may be left to compute until someone asks.

    `mahalanobis_sq` is the squared distance from the mean shape in the prior's modes, without those of similarity.
    """

    def __init__(
        self, points: np.ndarray, covariances: np.ndarray | Callable[[], np.ndarray], mahalanobis_sq: float = 0.0
    ) -> None:
        self.points, self._covariances, self.mahalanobis_sq = points, covariances, mahalanobis_sq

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

    def posed(self, pose: Pose) -> ShapePrior:
        return ShapePrior(pose(self.mean), pose.matrix.astype(np.float32) @ self.modes, self.noise * pose.scale**2)

    def scaled(self, factor: float) -> ShapePrior:
        return ShapePrior(self.mean, self.modes * np.float32(factor), self.noise * factor**2)

    def truncated(self, count: int) -> ShapePrior:
        """With only `count` modes; what the others explained becomes noise."""
        rest = np.square(self.modes[..., count:]).sum(axis=(1, 2)) / 2
        return ShapePrior(self.mean, np.ascontiguousarray(self.modes[..., :count]), self.noise + rest)

    def with_deformations(self, factors: np.ndarray) -> ShapePrior:
        """With the covariance of these (N, 2, M) factors in place of all modes but those of similarity."""
        flat = factors.reshape(self.mean.size, -1).astype(float)
        _, vectors = eigh(flat.T @ flat, driver="evd")
        modes = np.concatenate([self.modes[..., :SIMILARITY_MODES], factors @ vectors[:, ::-1]], axis=-1)
        return ShapePrior(self.mean, modes.astype(np.float32), self.noise).truncated(
            min(MOST_MODES, self.mean.size + SIMILARITY_MODES)
        )

    def condition(self, evidence: Evidence, pins: Pins) -> Estimate:
        """The most probable shape and its uncertainty (Zhang's equation 8), in time linear in N."""
        count, size = len(self.mean), self.modes.shape[-1]
        pinned, targets = np.zeros(count, bool), np.zeros((count, 2))
        for index, pin in pins.items():
            pinned[index], targets[index] = True, pin
        information = evidence.information - apply(evidence.precision, self.mean)
        shrinkage, offsets, whitened = _marginalise_noise(
            self.modes, self.noise, evidence.precision, information, pinned, targets - self.mean
        )
        # What is left is a K×K system for z.
        flat = self.modes.reshape(-1, size)
        z_precision = (whitened.T @ whitened).astype(float)
        z_precision.flat[:: size + 1] += 1
        z_information = (offsets / self.noise[:, None]).astype(np.float32).ravel() @ flat
        cholesky = lapack.dpotrf(z_precision.T, overwrite_a=True)[0]
        z = lapack.dpotrs(cholesky, z_information)[0]
        points = self.mean + offsets + apply(shrinkage, (flat @ z.astype(np.float32)).reshape(-1, 2))
        points[pinned] = targets[pinned]

        def covariances() -> np.ndarray:
            inverse = lapack.strtri(cholesky.astype(np.float32, order="F"), overwrite_c=True)[0]
            root = blas.strmm(1, inverse, flat.T, trans_a=True).T
            return _marginal_covariances(root, shrinkage, self.noise)

        return Estimate(points, covariances, float(z[SIMILARITY_MODES:] @ z[SIMILARITY_MODES:]))

    def given(self, pins: Pins) -> Estimate:
        return self.condition(Evidence.none(len(self.mean)), pins)

    def fill_in(self, shape: np.ndarray) -> np.ndarray:
        """`shape`, which has this prior's pose, with its missing points at their most probable places."""
        return self.given({int(index): shape[index] for index in np.flatnonzero(placed(shape))}).points

    def deform(self, points: np.ndarray, precision: np.ndarray, pins: Pins) -> Estimate:
        """The least deformation of `points` that meets the pins, where each point resists with its `precision`."""
        posed = self.posed(align(self.mean, points))
        return ShapePrior(points, posed.modes, posed.noise).condition(Evidence.at(points, precision), pins)

    def modes_beyond(self, known: np.ndarray) -> np.ndarray:
        """The leading (K, N, 2) modes that are left once pose and the (k, N, 2) `known` ones are taken out."""
        flat = self.modes.reshape(self.mean.size, -1)
        basis = orth(np.column_stack([flat[:, :SIMILARITY_MODES], known.reshape(len(known), self.mean.size).T]))
        return principal_modes((flat - basis @ (basis.T @ flat)).T.reshape(-1, *self.mean.shape))


@kernel
def _marginalise_noise(
    modes: np.ndarray,
    noise: np.ndarray,
    precision: np.ndarray,
    information: np.ndarray,
    pinned: np.ndarray,
    pins: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve for each landmark's e. Given z, the landmark lies at `offsets + shrinkage @ modes @ z` from the mean.

    `shrinkage` is (I + noise Σ⁻¹)⁻¹, or zero at a pin. The precision of z is `I + whitened.T @ whitened`.
    """
    count, _, size = modes.shape
    shrinkage, offsets = np.zeros((count, 2, 2)), pins.copy()
    whitened = np.empty((2 * count, size), np.float32)
    for n in range(count):
        a = b = c = 0.0
        if not pinned[n]:
            a, b, c = noise[n] * precision[n, 0, 0], noise[n] * precision[n, 0, 1], noise[n] * precision[n, 1, 1]
            a, b, c = inverse_of(1 + a, b, 1 + c)
            shrinkage[n, 0, 0], shrinkage[n, 0, 1], shrinkage[n, 1, 0], shrinkage[n, 1, 1] = a, b, b, c
            offsets[n, 0] = noise[n] * (a * information[n, 0] + b * information[n, 1])
            offsets[n, 1] = noise[n] * (b * information[n, 0] + c * information[n, 1])
        # The square root of (I - shrinkage) / noise, by the Cayley-Hamilton theorem.
        a, b, c = (1 - a) / noise[n], -b / noise[n], (1 - c) / noise[n]
        root_det = np.sqrt(max(a * c - b * b, 0.0))
        scale = 1 / np.sqrt(max(a + c + 2 * root_det, 1e-30))
        p, q, r = np.float32((a + root_det) * scale), np.float32(b * scale), np.float32((c + root_det) * scale)
        for k in range(size):
            whitened[2 * n, k] = p * modes[n, 0, k] + q * modes[n, 1, k]
            whitened[2 * n + 1, k] = q * modes[n, 0, k] + r * modes[n, 1, k]
    return shrinkage, offsets, whitened


@kernel
def _marginal_covariances(root: np.ndarray, shrinkage: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """shrinkage (root rootᵀ shrinkage + noise) for each landmark, which has two rows of `root`."""
    out = np.empty_like(shrinkage)
    for n in range(len(out)):
        yy = yx = xx = np.float32(0)
        for k in range(root.shape[1]):
            y, x = root[2 * n, k], root[2 * n + 1, k]
            yy, yx, xx = yy + y * y, yx + y * x, xx + x * x
        for i in range(2):
            left, right = (
                shrinkage[n, i, 0] * yy + shrinkage[n, i, 1] * yx,
                shrinkage[n, i, 0] * yx + shrinkage[n, i, 1] * xx,
            )
            for j in range(2):
                out[n, i, j] = left * shrinkage[n, 0, j] + right * shrinkage[n, 1, j] + noise[n] * shrinkage[n, i, j]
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
    incomplete = np.flatnonzero(~known.all(axis=1))
    for _ in range(IMPUTATION_ROUNDS if len(incomplete) else 0):
        prior = learn_prior(filled, topology)
        for case in incomplete:
            filled[case] = prior.fill_in(aligned[case])
    return np.array([align(reference, shape).undo(shape) for shape in filled])


def mix_priors(first: ShapePrior, second: ShapePrior, share: float) -> ShapePrior:
    """The Gaussian with the moments of a mixture, of which `second` has that `share`."""
    mean = (1 - share) * first.mean + share * second.mean
    factors = [
        first.modes[..., SIMILARITY_MODES:] * np.sqrt(1 - share),
        second.modes[..., SIMILARITY_MODES:] * np.sqrt(share),
        (second.mean - first.mean)[..., None] * np.sqrt(share * (1 - share)),
    ]
    noise = (1 - share) * first.noise + share * second.noise
    return ShapePrior(mean, first.modes, noise).with_deformations(np.concatenate(factors, axis=-1))


def learn_prior(aligned: np.ndarray, topology: Topology, weights: np.ndarray | None = None) -> ShapePrior:
    """The prior of (cases, N, 2) shapes as `complete` returns them. Each counts as one case, or as its weight."""
    weights = np.ones(len(aligned)) if weights is None else weights
    cases, count = max(weights.sum(), 1), aligned.shape[1]
    mean = np.average(aligned, axis=0, weights=weights)
    deviations = (aligned - mean).reshape(len(aligned), -1) * np.sqrt(weights / max(cases - 1, 1))[:, None]
    # The covariance is known through its columns at some anchor landmarks (Nyström), so cost is linear in N.
    anchors = spread_out(mean, -1, min(count, MOST_ANCHORS)) if count > MOST_ANCHORS else np.arange(count)
    columns = (2 * anchors[:, None] + [0, 1]).ravel()
    distance = cdist(mean, mean[anchors])
    distance /= distance.max()
    member = topology.membership.astype(np.float32)
    member /= np.sqrt(np.maximum(member.sum(axis=1, keepdims=True), 1))
    same_contour = member @ member[anchors].T
    same_contour[anchors, np.arange(len(anchors))] = 1

    def kernel_of(tapers: tuple[Taper, ...]) -> np.ndarray:
        total = np.zeros_like(distance)
        for width, weight, across in tapers:
            total += weight * np.exp(-0.5 * (distance / width) ** 2) * (across + (1 - across) * same_contour)
        return total

    # The initial guess counts as one case.
    variance = (INITIAL_SD**2 + (cases - 1) * np.square(deviations).sum() / (2 * count)) / cases
    covariance = deviations.T @ deviations[:, columns] * np.kron(kernel_of(LOCALITY), np.ones((2, 2)))
    covariance += np.kron(kernel_of(SMOOTH), np.eye(2)) * variance * SMOOTH_VARIANCE / cases
    values, vectors = eigh(covariance[columns], driver="evd")
    # A mode that is far smaller than the noise adds nothing.
    kept = np.flatnonzero(values > NOISE_SD**2 / 4)[::-1]
    modes = (covariance @ (vectors[:, kept] / np.sqrt(values[kept]))).reshape(count, 2, -1)
    modes = np.concatenate([similarity_modes(mean) * POSE_SD, modes], axis=-1).astype(np.float32)
    return ShapePrior(mean, modes, np.full(count, NOISE_SD**2)).truncated(MOST_MODES)
