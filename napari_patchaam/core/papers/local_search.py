"""Zhang's local search: inverse gradient descent on grey patches, with their learned variation projected out."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from .appearance import centre_patches
from .descriptors import grey_values

TRAINING_SHIFT = 2  # samples by which training patches are displaced to measure their salience
_FOLDS = 4
_LEAST_VARIANCE = 0.1  # square samples: few cases may be predicted perfectly by chance
_UNKNOWN = 1e6  # the variance, and the mismatch, of a patch that says nothing
_USUAL_MISMATCH = (0.1, 10)  # bounds on a median of few cases, which other mismatches are divided by
_LEAST_SLOPE = 1e-3  # of a patch's steepest; along a flatter direction it predicts no move


@dataclass(frozen=True, eq=False)
class PatchTemplates:
    """What is known of n patches of P samples."""

    mean: np.ndarray
    """(n, P) Ā."""
    basis: np.ndarray
    """(n, K, P) P_A; rows that a patch does not need are zero."""
    descent: np.ndarray
    """(n, 2, P) the pseudo-inverse of equation 14."""

    def predict(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (n, M, P) patches: the (n, M, 2) moves to the landmarks, in samples, and the (n, M) mismatch.

        Mismatch is the squared tangent of the angle between patch and template, outside P_A. It has no bound for a
        patch that shows nothing of the template.
        """
        moves = (self.mean[:, None] - patches) @ self.descent.mT
        seen, template = _project_out(patches, self.basis), _project_out(self.mean[:, None], self.basis)
        agreement = np.square((seen * template).sum(axis=-1).clip(0))
        most = np.square(seen).sum(axis=-1) * np.square(template).sum(axis=-1)
        return moves, (most + 1e-12) / (agreement + (most + 1e-12) / _UNKNOWN) - 1 + 2 / _UNKNOWN


@dataclass(frozen=True, eq=False)
class LocalSearch:
    templates: PatchTemplates
    salience: np.ndarray
    """(n, 2) σ²_feature along each axis, in square samples."""
    usual_mismatch: np.ndarray
    """(n,) of a patch that is in the right place."""

    def predict(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """For (n, h, w) grey tiles: (n, 2) moves, their variances, and the median mismatch over the usual one."""
        moves, mismatch = self.templates.predict(grey_values(tiles).reshape(len(tiles), 1, -1))
        excess = mismatch / self.usual_mismatch[:, None]
        return moves[:, 0], self.salience * (1 + excess), float(np.median(excess))  # equation 15


def learn_search(tiles: np.ndarray, present: np.ndarray, kept: float) -> LocalSearch:
    """From (cases, n, h, w) tiles, TRAINING_SHIFT wider all round than `predict` takes. `kept` 0 is a plain search."""
    size, cases = tiles.shape[-1] - 2 * TRAINING_SHIFT, np.arange(len(tiles))

    def displaced(shift: np.ndarray) -> np.ndarray:
        row, column = TRAINING_SHIFT + shift
        patches = [grey_values(case[:, row : row + size, column : column + size]) for case in tiles]
        return np.reshape(patches, (*present.shape, -1))

    patches, folds = displaced(np.zeros(2, int)), min(_FOLDS, len(cases))
    gradients = np.stack([displaced(step) - displaced(-step) for step in np.eye(2, dtype=int)], axis=2) / 2
    # A patch that P_A was made from would seem to be found without any error, so each is tested on the others' model.
    others = (cases[(cases % folds != fold) | (folds == 1)] for fold in range(folds))
    held_out = [learn_templates(patches[chosen], gradients[chosen], present[chosen], kept) for chosen in others]
    shifts = np.array(list(product((-TRAINING_SHIFT, 0, TRAINING_SHIFT), repeat=2)))
    errors, mismatches = np.zeros((*present.shape, 2)), np.zeros(present.shape)
    for shift in shifts:
        shifted = displaced(shift).transpose(1, 0, 2)
        for fold, templates in enumerate(held_out):
            moves, mismatch = templates.predict(shifted[:, fold::folds])
            errors[fold::folds] += np.square(moves + shift).transpose(1, 0, 2) / len(shifts)
            if not shift.any():
                mismatches[fold::folds] = mismatch.T
    seen = present.sum(axis=0)[:, None]
    salience = np.where(seen, (errors * present[..., None]).sum(axis=0) / np.maximum(seen, 1), _UNKNOWN)
    usual = np.ma.median(np.ma.array(mismatches, mask=~present), axis=0).filled(1).clip(*_USUAL_MISMATCH)
    return LocalSearch(learn_templates(patches, gradients, present, kept), salience + _LEAST_VARIANCE, usual)


def learn_templates(patches: np.ndarray, gradients: np.ndarray, present: np.ndarray, kept: float) -> PatchTemplates:
    """Equations 9 and 14, from (cases, n, P) patches and their (cases, n, 2, P) gradients."""
    mean, deviations = centre_patches(patches, present)
    deviations = deviations.astype(float)
    energies, vectors = np.linalg.eigh(deviations @ deviations.mT)
    energies, vectors = energies[:, ::-1].clip(0), vectors[..., ::-1]
    before = energies.cumsum(axis=1) - energies
    wanted = (before < kept * energies.sum(axis=1, keepdims=True)) & (energies > 1e-6)
    weights = (vectors * (wanted / np.sqrt(energies + 1e-30))[:, None])[..., : wanted.sum(axis=1).max()]
    basis = (weights.mT @ deviations).astype(mean.dtype)
    descent = np.linalg.pinv(_project_out(centre_patches(gradients, present)[0], basis), rcond=_LEAST_SLOPE)
    return PatchTemplates(mean, basis, descent.mT.copy())


def _project_out(vectors: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return vectors - vectors @ basis.mT @ basis
