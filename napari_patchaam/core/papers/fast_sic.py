"""Fitting a Patch-AAM by Fast-SIC, one resolution after another."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.prior import Estimate, Pins, ShapePrior
from napari_patchaam.core.shape.procrustes import align

from .appearance import Appearance
from .descriptors import Descriptor, inner
from .shapes import through_pins

_SETTLED = 0.02
"""A resolution ends once the landmarks move less than this, in samples, on average."""
_REFIT_RESOLUTIONS = 2
_COVARIANCE_SCALE = 3.5
"""Overlapping patches repeat one another, so Gauss-Newton is too sure. Set on held-out training cases."""


class Step(NamedTuple):
    move: np.ndarray
    """(N, 2) how far each landmark goes."""
    parameters: np.ndarray
    """c + Δc."""
    spread: np.ndarray
    """(N, 2, K) a square root of the landmarks' covariance."""


def fast_sic_step(
    appearance: Appearance,
    residual: np.ndarray,
    jacobian: np.ndarray,
    offset: np.ndarray,
    modes: np.ndarray,
    penalty: float,
) -> Step:
    """Solve Wilms's equation 4 with a Mahalanobis penalty on the shape, without forming J.

    `residual` (N, P) is φ - ā, and `jacobian` (N, 2, P) the gradient of each patch of a(c). The present shape is
    `offset` (N, 2) from the mean, and the next one is `modes @ z` from it. What is minimised is the squared residual,
    in units of `penalty` times its unexplained variance, plus |z|².
    """
    count, flat = len(residual), modes.reshape(offset.size, -1)
    explained = appearance.parameters(residual)
    unexplained = (np.square(residual).sum() - explained @ explained) / residual.size
    weight = 1 / (penalty * max(float(unexplained), 1e-4 * float(np.square(appearance.mean).mean()), 1e-12))

    # JᵀJ is block diagonal, and J_FᵀJ_F = JᵀJ - (QᵀJ)ᵀQᵀJ.
    blocks, coupling = jacobian @ jacobian.transpose(0, 2, 1), appearance.project(jacobian)
    coupled = coupling @ flat
    hessian = flat.T @ (blocks @ modes).reshape(flat.shape) - coupled.T @ coupled
    # The residual, as the linearisation expects it at the mean shape.
    pull = (blocks @ offset[..., None] - jacobian @ residual[..., None]).ravel() @ flat
    pull -= (coupling @ offset.ravel() - explained) @ coupled

    # In single precision the difference above can fall just short of positive.
    hessian[np.diag_indices_from(hessian)] *= 1 + 100 * np.finfo(hessian.dtype).eps
    root = linalg.cholesky(weight * hessian.astype(float) + np.eye(len(hessian)), check_finite=False)
    root = linalg.lapack.dtrtri(root)[0]
    move = (flat @ (root @ (weight * pull @ root))).reshape(count, -1) - offset
    parameters = explained + coupling @ move.ravel().astype(coupling.dtype)
    return Step(move, parameters, (flat @ root.astype(flat.dtype)).reshape(modes.shape))


@dataclass(frozen=True, eq=False)
class Resolution:
    spacing: float
    """Between samples, in radii."""
    encoder: np.ndarray
    """(samples, P) from a patch to what the appearance model sees of it."""
    appearance: Appearance
    mean_slopes: np.ndarray
    """(N, 2, P) the gradient of ā."""
    to_slopes: np.ndarray
    """(P, 2P) from a patch's deviation to its gradient."""

    def jacobian(self, parameters: np.ndarray) -> np.ndarray:
        """(N, 2, P) the gradient of a(c), per sample."""
        return self.mean_slopes + (self.appearance.deviation(parameters) @ self.to_slopes).reshape(
            self.mean_slopes.shape
        )


@dataclass(frozen=True, eq=False)
class PatchAam:
    shape: ShapePrior
    smooth: ShapePrior
    """The full-rank prior, which carries what `shape` cannot of a pin."""
    descriptor: Descriptor
    patch_size: int
    resolutions: tuple[Resolution, ...]
    penalty: float
    iterations: int
    stride: float
    """Lengthens each step: a new image is less steep than the model, so a plain step falls short."""

    def steps(self, pyramid: Pyramid, start: np.ndarray, pins: Pins, refit: bool) -> Iterator[Estimate]:
        points = start
        for resolution in self.resolutions[-_REFIT_RESOLUTIONS if refit else 0 :]:
            pose, appearance, parameters = align(self.shape.mean, points), resolution.appearance, None
            posed = self.shape.posed(pose)
            mean, modes = through_pins(posed.mean, posed.modes, self.smooth.posed(pose), pins)
            floor = posed.noise[:, None, None] * np.eye(2)
            floor[list(pins)] = 0
            for _ in range(self.iterations):
                frame = align(self.shape.mean, points).matrix * resolution.spacing
                patches = self.descriptor.patches(pyramid, points, frame, self.patch_size + 2)
                residual = inner(patches) @ resolution.encoder - appearance.mean
                if parameters is None:
                    parameters = appearance.parameters(residual)
                jacobian = (np.linalg.inv(frame).T / self.stride).astype(np.float32) @ resolution.jacobian(parameters)
                offset = (points - mean).astype(np.float32)
                move, parameters, spread = fast_sic_step(appearance, residual, jacobian, offset, modes, self.penalty)
                points = mean + offset + move
                yield Estimate(points, _COVARIANCE_SCALE * (spread @ spread.transpose(0, 2, 1) + floor))
                if np.linalg.norm(move, axis=1).mean() < _SETTLED * pose.scale * resolution.spacing:
                    break
