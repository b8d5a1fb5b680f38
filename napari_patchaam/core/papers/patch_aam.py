"""Building Patch-AAMs: Wilms's three variants, and our own."""

from dataclasses import dataclass, fields

import numpy as np
from scipy import linalg

from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.prior import ShapePrior
from napari_patchaam.core.shape.procrustes import align, placed
from napari_patchaam.core.shape.topology import Topology

from .appearance import Appearance, centre_patches, learn_appearance, mask_factors
from .descriptors import DESCRIPTORS, Descriptor, inner, slopes, spacings
from .fast_sic import PatchAam, Resolution
from .locality import local_shape_subspace, locality_masks, multi_object_distance
from .options import AamOptions, PAamOptions
from .shapes import with_similarity

_PAPER_PATCH_SIZES = {"ssc": 5, "gray": 11}
_PAPER_ROWS, _OWN_ROWS = 1600, 640  # of Z for each locality level, which bound the time and memory of a build
_OWN_LOCALITY_LEVEL = 5  # `aam` has this very local level of appearance alone
_OWN_STEP_FACTOR = 1.3  # see `PatchAam.step_factor`
_WHITENED_SIZE = 128  # components of a patch that `aam` keeps; a step's time grows with them
_WHITENING_FLOOR = 2.0  # added to each variance, as a multiple of their mean, so that noise is not amplified
_PATCHES_AT_ONCE = 4096  # bounds memory


def _sampling(options: AamOptions | PAamOptions) -> tuple[Descriptor, int, np.ndarray]:
    """The descriptor, the patch size and each resolution's spacing."""
    if isinstance(options, AamOptions):
        features, size = "gradients", options.patch_size
    else:
        features, size = options.features, _PAPER_PATCH_SIZES[options.features]
    return DESCRIPTORS[features], size, spacings(options.resolutions)


@dataclass(eq=False)
class PatchAamTrainer:
    reference: np.ndarray
    topology: Topology
    options: AamOptions | PAamOptions

    def __post_init__(self) -> None:
        self._descriptor, self._size, self._spacings = _sampling(self.options)
        self._patches: list[list[np.ndarray]] = [[] for _ in self._spacings]
        self._present: list[np.ndarray] = []

    def add(self, pyramid: Pyramid, shape: np.ndarray) -> None:
        pose, present = align(self.reference, shape), placed(shape)
        points = np.where(present[:, None], shape, pose(self.reference))
        for kept, spacing in zip(self._patches, self._spacings, strict=True):
            patches = self._descriptor.patches(pyramid, points, pose.matrix * spacing, self._size + 2)
            kept.append(patches.astype(np.float16))
        self._present.append(present)

    def finish(self, aligned: np.ndarray) -> dict[str, np.ndarray]:
        options, mean = self.options, aligned.mean(axis=0)
        distance, arrays = multi_object_distance(mean, self.topology), {"spacings": self._spacings}
        if isinstance(options, AamOptions):
            factors = mask_factors(locality_masks(distance, _OWN_LOCALITY_LEVEL)[-1:], len(aligned), _OWN_ROWS)
        else:
            factors = mask_factors(locality_masks(distance, options.appearance_levels), len(aligned), _PAPER_ROWS)
            shape_masks = locality_masks(distance, options.shape_levels)
            basis, variances = local_shape_subspace(aligned - mean, shape_masks, options.shape_variance)
            arrays["modes"] = (basis * np.sqrt(variances)).reshape(*mean.shape, -1).astype(np.float32)
        for index, patches in enumerate(self._patches):
            arrays |= {f"{name}_{index}": array for name, array in self._resolution(patches, factors).items()}
        return arrays

    def _resolution(self, cases: list[np.ndarray], factors: list[np.ndarray]) -> dict[str, np.ndarray]:
        mean, deviations = centre_patches(cases, np.array(self._present))
        size = inner(mean).shape[1]
        covariance, cross = np.zeros((size, size)), np.zeros((2, size, size))
        for landmark in _batches(deviations):
            values = inner(landmark)
            covariance += values.T @ values
            cross += values.T @ slopes(landmark).transpose(1, 0, 2)
        own = isinstance(self.options, AamOptions)
        encoder = _whitening(covariance, slopes(mean)) if own else np.eye(size, dtype=np.float32)
        # A gradient needs the samples around a patch. Regressing it on the patch saves storing and moving them.
        inverse = linalg.pinvh(encoder.T @ covariance @ encoder, rtol=1e-6)
        to_slopes = inverse @ np.hstack([*encoder.T @ cross @ encoder])
        encoded = np.concatenate([inner(batch) @ encoder for batch in _batches(deviations)])
        appearance = learn_appearance(
            inner(mean) @ encoder, encoded.reshape(len(mean), len(cases), -1), factors, self.options.appearance_variance
        )
        gradients = {"mean_slopes": slopes(mean) @ encoder, "to_slopes": to_slopes.astype(np.float32)}
        return vars(appearance) | gradients | {"encoder": encoder}


def _batches(deviations: np.ndarray) -> list[np.ndarray]:
    """All (N, cases, h, w, C) patches as stacks of a few thousand."""
    patches = deviations.reshape(-1, *deviations.shape[2:])
    return np.array_split(patches, 1 + len(patches) // _PATCHES_AT_ONCE)


def _whitening(covariance: np.ndarray, mean_slopes: np.ndarray) -> np.ndarray:
    """(samples, P): keeps a patch's main components, and plays down those in which patches vary anyway."""
    signal = np.tensordot(mean_slopes, mean_slopes, ((0, 1), (0, 1)))
    signal, noise = (matrix / max(matrix.diagonal().mean(), 1e-12) for matrix in (signal, covariance))
    main = linalg.eigh(signal + noise, driver="evd")[1][:, -_WHITENED_SIZE:]
    variances, rotation = linalg.eigh(main.T @ noise @ main)
    return (main @ rotation / np.sqrt(variances + _WHITENING_FLOOR)).astype(np.float32)


def load_patch_aam(
    arrays: dict[str, np.ndarray], prior: ShapePrior, topology: Topology, options: AamOptions | PAamOptions
) -> PatchAam:
    descriptor, size, _ = _sampling(options)
    resolutions = tuple(
        Resolution(
            float(spacing),
            arrays[f"encoder_{index}"],
            Appearance(*(arrays[f"{field.name}_{index}"] for field in fields(Appearance))),
            arrays[f"mean_slopes_{index}"],
            arrays[f"to_slopes_{index}"],
        )
        for index, spacing in enumerate(arrays["spacings"])
    )
    if isinstance(options, AamOptions):
        shape, factor = prior, _OWN_STEP_FACTOR
    else:
        shape, factor = with_similarity(prior.mean, arrays["modes"], prior.noise), 1.0
    return PatchAam(shape, prior, descriptor, size, resolutions, options.shape_penalty, options.iterations, factor)
