"""Fitting a Patch-AAM by Fast-SIC, one resolution after another."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.method import Start
from napari_patchaam.core.shape.prior import Estimate, Pins, ShapePrior
from napari_patchaam.core.shape.procrustes import align

from .appearance import Appearance
from .descriptors import Descriptor, inner
from .shapes import through_pins

_CONVERGED = 0.02  # samples: a resolution ends once the landmarks move less, on average
_REFIT_RESOLUTIONS = 2  # the finest; coarser ones would undo the caller's corrections
_LEAST_UNEXPLAINED = 1e-4  # of the mean patches' energy: a training image is explained in full
_COVARIANCE_SCALE = 3.5  # overlapping patches make Gauss-Newton too sure; benchmarks/constants.py fits it again


class GaussNewtonStep(NamedTuple):
    move: np.ndarray
    """(N, 2) how far each landmark goes."""
    parameters: np.ndarray
    """c + Δc."""
    covariance_root: np.ndarray
    """(N, 2, K) a square root of the landmarks' covariance."""


def fast_sic_step(
    appearance: Appearance,
    residual: np.ndarray,
    jacobian: np.ndarray,
    offset: np.ndarray,
    modes: np.ndarray,
    penalty: float,
) -> GaussNewtonStep:
    """Solve Wilms's equation 4 with a Mahalanobis penalty on the shape, without forming J.

    `residual` (N, P) is φ - ā, and `jacobian` (N, 2, P) the gradient of each patch of a(c). The present shape is
    `offset` (N, 2) from the mean, and the next one is `modes @ z` from it. What is minimised is the squared residual,
    in units of `penalty` times its unexplained variance, plus |z|².
    """
    count, flat = len(residual), modes.reshape(offset.size, -1)
    explained = appearance.parameters(residual)
    unexplained = (np.square(residual).sum() - explained @ explained) / residual.size
    least = _LEAST_UNEXPLAINED * float(np.square(appearance.mean).mean())
    weight = 1 / (penalty * max(float(unexplained), least, 1e-12))

    # JᵀJ is block diagonal, and J_FᵀJ_F = JᵀJ - (QᵀJ)ᵀQᵀJ.
    blocks = jacobian @ jacobian.mT
    coupling = appearance.project(jacobian)
    coupled = coupling @ flat
    hessian = flat.T @ (blocks @ modes).reshape(flat.shape) - coupled.T @ coupled
    # The residual, as the linearisation expects it at the mean shape.
    information = (blocks @ offset[..., None] - jacobian @ residual[..., None]).ravel() @ flat
    information -= (coupling @ offset.ravel() - explained) @ coupled

    # In single precision the difference above can fall just short of positive.
    hessian[np.diag_indices_from(hessian)] *= 1 + 100 * np.finfo(hessian.dtype).eps
    root = linalg.cholesky(weight * hessian.astype(float) + np.eye(len(hessian)), check_finite=False)
    root = linalg.lapack.dtrtri(root)[0]
    move = (flat @ (root @ (weight * information @ root))).reshape(count, -1) - offset
    parameters = explained + coupling @ move.ravel().astype(coupling.dtype)
    return GaussNewtonStep(move, parameters, (flat @ root.astype(flat.dtype)).reshape(modes.shape))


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
        deviation = self.appearance.deviation(parameters) @ self.to_slopes
        return self.mean_slopes + deviation.reshape(self.mean_slopes.shape)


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
    step_factor: float
    """Lengthens each step: a new image is less steep than the model, so a plain step falls short."""

    def steps(self, pyramid: Pyramid, start: Start, pins: Pins) -> Iterator[Estimate]:
        points = start.points
        resolutions = self.resolutions if start.given is None else self.resolutions[-_REFIT_RESOLUTIONS:]
        for resolution in resolutions:
            appearance, parameters = resolution.appearance, None
            pose = align(self.shape.mean, points)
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
                per_pixel = (np.linalg.inv(frame).T / self.step_factor).astype(np.float32)
                jacobian = per_pixel @ resolution.jacobian(parameters)
                offset = (points - mean).astype(np.float32)
                move, parameters, root = fast_sic_step(appearance, residual, jacobian, offset, modes, self.penalty)
                points = mean + offset + move
                yield Estimate(points, _COVARIANCE_SCALE * (root @ root.mT + floor))
                if np.linalg.norm(move, axis=1).mean() < _CONVERGED * pose.scale * resolution.spacing:
                    break
