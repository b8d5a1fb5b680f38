"""Zhang's Unleashed ASM and the baselines that it was compared with. docs/methods.md lists our departures."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
from scipy.spatial import KDTree

from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.matrices import apply, invert
from napari_patchaam.core.method import Start
from napari_patchaam.core.shape.prior import Estimate, Evidence, Pins, ShapePrior
from napari_patchaam.core.shape.procrustes import Pose, align, placed, spread_out
from napari_patchaam.core.shape.topology import Topology

from .descriptors import spacings
from .local_search import TRAINING_SHIFT, LocalSearch, PatchTemplates, learn_search
from .options import UnleashedOptions
from .shapes import through_pins, with_similarity
from .subspace import Subspace, principal_subspace

_NODE_GAP = 2  # samples: a landmark as near to a patch's centre shares that patch
_TINY_RHO = 0.001**2  # in place of ρ = 0, which equation 4 divides by: with few cases the modes hold all the variance
_CONVERGED = 0.001  # radii: the fit ends once the landmarks move less, on average
_COVARIANCE_SCALE = 0.25  # β and the floor on ρ make the energy too unsure; benchmarks/constants.py fits it again


def shape_energy(mean: np.ndarray, subspace: Subspace, rho: float) -> ShapePrior:
    """Equations 3 and 4 as a Gaussian: the inverse of PΛ⁻¹Pᵀ + (I - PPᵀ)/ρ is P(Λ - ρ)Pᵀ + ρI."""
    modes = subspace.basis * np.sqrt((subspace.variances - rho).clip(0))
    return with_similarity(mean, modes.reshape(*mean.shape, -1), np.full(len(mean), rho))


def optimal_shape(
    prior: ShapePrior, precisions: np.ndarray, predictions: np.ndarray, beta: float, pins: Pins
) -> Estimate:
    """Equation 8 under the image energy of equation 16: (L, N, 2, 2) Σ⁻¹ and (L, N, 2) ŝ, for L resolutions."""
    return prior.condition(_combined(precisions * beta / (1 - beta), predictions), pins)


def _combined(precisions: np.ndarray, predictions: np.ndarray) -> Evidence:
    return Evidence(precisions.sum(axis=0), (precisions @ predictions[..., None]).sum(axis=0)[..., 0])


def clip_parameters(parameters: np.ndarray, variances: np.ndarray, options: UnleashedOptions) -> np.ndarray:
    """The classical ASM's constraint: a box or an ellipsoid about the mean."""
    deviations = np.sqrt(variances)
    if options.constraint == "box":
        return parameters.clip(-options.box_limit * deviations, options.box_limit * deviations)
    limit = options.ellipsoid_limit * np.sqrt(len(parameters))
    return parameters * limit / max(np.linalg.norm(parameters / deviations), limit, 1e-12)


@dataclass(eq=False)
class UnleashedTrainer:
    reference: np.ndarray
    topology: Topology
    options: UnleashedOptions

    def __post_init__(self) -> None:
        self._spacings = spacings(self.options.resolutions)
        self._nodes = [spread_out(self.reference, _NODE_GAP * h, len(self.reference)) for h in self._spacings]
        self._tiles: list[list[np.ndarray]] = [[] for _ in self._spacings]
        self._present: list[np.ndarray] = []

    def add(self, pyramid: Pyramid, shape: np.ndarray) -> None:
        pose, present = align(self.reference, shape), placed(shape)
        points = np.where(present[:, None], shape, pose(self.reference))
        size = self.options.patch_size + 2 * TRAINING_SHIFT
        for tiles, nodes, spacing in zip(self._tiles, self._nodes, self._spacings, strict=True):
            tiles.append(pyramid.sample(points[nodes], pose.matrix * spacing, (size, size)))
        self._present.append(present)

    def finish(self, aligned: np.ndarray) -> dict[str, np.ndarray]:
        deviations = (aligned - aligned.mean(axis=0)).reshape(len(aligned), -1)
        covariance = deviations.T @ deviations / len(aligned)
        basis, variances = principal_subspace(covariance, self.options.shape_variance)
        rho = (covariance.trace() - variances.sum()) / max(len(basis) - len(variances), 1)
        arrays = {"spacings": self._spacings, "basis": basis.copy(), "variances": variances.copy()}
        arrays["rho"] = np.array(max(rho, self.options.rho_floor**2, _TINY_RHO))
        kept = self.options.appearance_variance if self.options.search == "projected" else 0
        for index, (tiles, nodes) in enumerate(zip(self._tiles, self._nodes, strict=True)):
            search = learn_search(np.array(tiles), np.array(self._present)[:, nodes], kept)
            level = vars(search.templates) | {"salience": search.salience, "mismatch": search.usual_mismatch}
            level |= {"nodes": nodes, "nearest": KDTree(self.reference[nodes]).query(self.reference)[1]}
            arrays |= {f"{name}_{index}": array for name, array in level.items()}
        return arrays


@dataclass(frozen=True, eq=False)
class SearchLevel:
    spacing: float
    nodes: np.ndarray
    """The landmarks that have a patch."""
    nearest: np.ndarray
    """(N,) for each landmark, the patch whose prediction it takes."""
    search: LocalSearch
    patch_size: int

    def predict(self, pyramid: Pyramid, points: np.ndarray, pose: Pose) -> tuple[np.ndarray, np.ndarray, float]:
        """(N, 2, 2) Σ⁻¹, diagonal along the model's axes; (N, 2) ŝ; and how much the patches mismatch."""
        frame = pose.matrix * self.spacing
        tiles = pyramid.sample(points[self.nodes], frame, (self.patch_size,) * 2)
        moves, variances, mismatch = self.search.predict(tiles)
        to_tile = np.linalg.inv(frame)
        precisions = to_tile.T / variances[:, None] @ to_tile
        return precisions[self.nearest], points + (moves @ frame.T)[self.nearest], mismatch


@dataclass(frozen=True, eq=False)
class UnleashedAsm:
    prior: ShapePrior
    subspace: Subspace
    smooth: ShapePrior
    """The full-rank prior, which carries a clipped shape to its pins."""
    levels: tuple[SearchLevel, ...]
    options: UnleashedOptions

    def steps(self, pyramid: Pyramid, start: Start, pins: Pins) -> Iterator[Estimate]:
        options, points = self.options, start.points
        for iteration in range(options.iterations):
            levels, pose = self._levels_at(iteration), align(self.prior.mean, points)
            by_level = [level.predict(pyramid, points, pose) for level in levels]
            precisions, predictions, mismatch = map(np.array, zip(*by_level, strict=True))
            # Where most patches mismatch, the object is beyond that resolution's reach, and a match is mere chance.
            precisions *= ((1 + mismatch.min()) / (1 + mismatch))[:, None, None, None]
            optimum = optimal_shape(self.prior.posed(pose), precisions, predictions, options.beta, pins)
            estimate = Estimate(optimum.points, _COVARIANCE_SCALE * optimum.covariances)
            if options.constraint != "energy":
                evidence = _combined(precisions, predictions)
                target = apply(invert(evidence.precision), evidence.information)
                estimate = Estimate(self._clipped(target, pins), estimate.covariances)
            yield estimate
            moved = np.linalg.norm(estimate.points - points, axis=1).mean()
            points = estimate.points
            if moved < _CONVERGED * pose.scale and levels[-1] is self.levels[-1]:
                return

    def _levels_at(self, iteration: int) -> tuple[SearchLevel, ...]:
        if self.options.schedule == "multi-scale":
            return self.levels
        return (self.levels[min(iteration // self.options.level_iterations, len(self.levels) - 1)],)

    def _clipped(self, target: np.ndarray, pins: Pins) -> np.ndarray:
        mean, (basis, variances) = self.prior.mean, self.subspace
        if pins:
            target[list(pins)] = list(pins.values())
        pose = align(mean, target)
        parameters = clip_parameters((pose.undo(target) - mean).ravel() @ basis, variances, self.options)
        points = pose(mean + (basis @ parameters).reshape(mean.shape))
        return through_pins(points, np.empty((*mean.shape, 0)), self.smooth.posed(pose), pins)[0]


def load_unleashed(
    arrays: dict[str, np.ndarray], prior: ShapePrior, topology: Topology, options: UnleashedOptions
) -> UnleashedAsm:
    levels = []
    for index, spacing in enumerate(arrays["spacings"]):
        templates = PatchTemplates(*(arrays[f"{field.name}_{index}"] for field in fields(PatchTemplates)))
        search = LocalSearch(templates, arrays[f"salience_{index}"], arrays[f"mismatch_{index}"])
        nodes, nearest = arrays[f"nodes_{index}"], arrays[f"nearest_{index}"]
        levels.append(SearchLevel(float(spacing), nodes, nearest, search, options.patch_size))
    subspace = Subspace(arrays["basis"], arrays["variances"])
    energy = shape_energy(prior.mean, subspace, float(arrays["rho"]))
    return UnleashedAsm(energy, subspace, prior, tuple(levels), options)
