"""One resolution of the default fitter: which landmarks have a filter there (its nodes), and how their tiles lie."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from napari_patchaam.core.image.correlation_filters import PatchStatistics, accumulate
from napari_patchaam.core.image.features import describe_within
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.matrices import invert
from napari_patchaam.core.shape.procrustes import Pose, align, placed, spread_out
from napari_patchaam.core.shape.topology import Topology

from .augmentation import Augmentation

SPACINGS = (1 / 13, 1 / 26, 1 / 52, 1 / 104)  # radii between samples, at each level
PATCH_SIZE, WIDE_PATCH_SIZE = 16, 28  # samples along a side
FEW_NODES = 32  # a level with no more has few neighbours to depend on, and time to spare: its patches are wide
TAPER = 1.3  # the exponent of a patch's sine window
WIDE_EXTRA_TAPER = 2.5  # few wide patches show mostly one patient's surroundings
BORDER = 2  # samples around a patch, which give its edge the same local contrast as it has inside a larger tile
NODE_GAP = 2.6  # samples: landmarks any closer would see the same thing
MOST_NODES = 400  # bounds the time of a pass
OVERLAP_SD = 3.0  # samples within which nodes see much the same
INTERPOLATION_SD = 0.08  # radii over which the nodes' values are averaged for a landmark
STRAIN_SD = 0.25  # radii over which the shape's tilt and stretch around a node are measured
STRAIN_RIDGE = 0.3  # how strongly they are held to those of the whole shape


@dataclass(frozen=True, eq=False)
class Level:
    reference: np.ndarray
    spacing: float
    """Between samples, in radii."""
    nodes: np.ndarray
    """The landmarks that have a filter."""

    @property
    def is_sparse(self) -> bool:
        return len(self.nodes) <= FEW_NODES

    @cached_property
    def crowding(self) -> np.ndarray:
        """How many nodes share each node's view, itself included."""
        nodes = self.reference[self.nodes] / (OVERLAP_SD * self.spacing)
        return np.exp(-0.5 * cdist(nodes, nodes, "sqeuclidean")).sum(axis=1)

    @cached_property
    def weights(self) -> np.ndarray:
        """What each node's response is worth, since crowded ones repeat each other."""
        return (self.crowding**-0.5).astype(np.float32)

    @cached_property
    def interpolation(self) -> np.ndarray:
        """(N, n) weights that give each landmark the average of the nodes around it."""
        distance = cdist(self.reference, self.reference[self.nodes], "sqeuclidean")
        return softmax(-0.5 * distance / INTERPOLATION_SD**2, axis=1)

    @cached_property
    def _strain(self) -> np.ndarray:
        """(n, 2, N): the ridge regression from all landmarks' displacements to their gradient around each node."""
        distance = cdist(self.reference[self.nodes], self.reference, "sqeuclidean")
        weights = softmax(-0.5 * distance / STRAIN_SD**2, axis=1)
        offsets = self.reference - (weights @ self.reference)[:, None]
        weighted = offsets.mT * weights[:, None]
        return invert(weighted @ offsets + STRAIN_RIDGE * STRAIN_SD**2 * np.eye(2)) @ weighted

    def frames(self, shape: np.ndarray, pose: Pose) -> np.ndarray:
        """(n, 2, 2) tile axes, which follow the shape's own tilt and stretch around each node."""
        moved = np.nan_to_num(shape - pose(self.reference))
        return (pose.matrix + (self._strain @ moved).mT) * self.spacing

    def accumulate(
        self,
        pyramid: Pyramid,
        shape: np.ndarray,
        topology: Topology,
        augmentation: Augmentation,
        earlier: PatchStatistics | None,
        weight: float = 1.0,
    ) -> PatchStatistics:
        """Add one training patch for each node that `shape` has."""
        pose = align(self.reference, shape)
        shifts, turns = augmentation.transforms(shape, topology, self.spacing * pose.scale)
        centres = (shape + shifts)[self.nodes]
        frames = turns[self.nodes] @ self.frames(shape, pose)
        side = (WIDE_PATCH_SIZE if self.is_sparse else PATCH_SIZE) + 2 * BORDER
        tiles = describe_within(pyramid, np.nan_to_num(centres), frames, (side, side))
        return accumulate(tiles[:, BORDER:-BORDER, BORDER:-BORDER], placed(centres), earlier, TAPER, weight)

    def filters(self, statistics: PatchStatistics) -> np.ndarray:
        return statistics.filters(WIDE_EXTRA_TAPER if self.is_sparse else 0)


def stored_levels(arrays: dict[str, np.ndarray]) -> tuple[Level, ...]:
    """Those of a finished model."""
    spacings = enumerate(arrays["spacings"])
    return tuple(Level(arrays["reference"], float(spacing), arrays[f"nodes_{index}"]) for index, spacing in spacings)


def plan_levels(reference: np.ndarray) -> tuple[Level, ...]:
    return tuple(
        Level(reference, spacing, spread_out(reference, NODE_GAP * spacing, MOST_NODES)) for spacing in SPACINGS
    )
