"""One resolution of the default fitter: which landmarks look at the image there, and through what tiles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from napari_patchaam.core.image.correlation_filters import Examples, gather
from napari_patchaam.core.image.features import describe_within
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.matrices import invert
from napari_patchaam.core.shape.procrustes import Pose, align, placed, spread_out
from napari_patchaam.core.shape.topology import Topology

from .augmentation import Variant

SPACINGS = (1 / 13, 1 / 26, 1 / 52, 1 / 104)
PATCH = 16
WIDE_PATCH = 28
FEW_NODES = 32
"""A level with no more nodes has few neighbours to lean on, and time to spare: its patches are wide."""
WIDE_CAUTION = 2.5
TAPER = 1.3
GAP = 2.6
"""Samples between nodes: landmarks any closer would see the same thing."""
MOST_NODES = 400
CROWD = 3.0
"""Samples within which nodes see much the same."""
LOCAL = 0.25
"""Radii over which the shape's tilt and stretch around a node are measured."""
STIFF = 0.3
"""How strongly they are held to those of the whole shape."""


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
        nodes = self.reference[self.nodes] / (CROWD * self.spacing)
        return np.exp(-0.5 * cdist(nodes, nodes, "sqeuclidean")).sum(axis=1)

    @cached_property
    def weights(self) -> np.ndarray:
        """What each node's opinion is worth, since crowded ones repeat each other."""
        return (self.crowding**-0.5).astype(np.float32)

    @cached_property
    def blend(self) -> np.ndarray:
        """(N, n) weights that give each landmark the average of the nodes around it."""
        distance = cdist(self.reference, self.reference[self.nodes], "sqeuclidean")
        return softmax(-0.5 * distance / 0.08**2, axis=1)

    @cached_property
    def _strain(self) -> np.ndarray:
        """(n, 2, N): the ridge regression from all landmarks' displacements to their gradient around each node."""
        weights = softmax(-0.5 * cdist(self.reference[self.nodes], self.reference, "sqeuclidean") / LOCAL**2, axis=1)
        offsets = self.reference - (weights @ self.reference)[:, None]
        weighted = offsets.transpose(0, 2, 1) * weights[:, None]
        return invert(weighted @ offsets + STIFF * LOCAL**2 * np.eye(2)) @ weighted

    def frames(self, shape: np.ndarray, pose: Pose) -> np.ndarray:
        """(n, 2, 2) tile axes, which follow the shape's own tilt and stretch around each node."""
        moved = np.nan_to_num(shape - pose(self.reference))
        return (pose.matrix + (self._strain @ moved).transpose(0, 2, 1)) * self.spacing

    def examples(
        self, pyramid: Pyramid, shape: np.ndarray, topology: Topology, variant: Variant, earlier: Examples | None
    ) -> Examples:
        pose = align(self.reference, shape)
        shifts, turns = variant.moves(shape, topology, self.spacing * pose.scale)
        centres, frames = (shape + shifts)[self.nodes], turns[self.nodes] @ self.frames(shape, pose)
        # A border gives the patch's edge the same measure of local contrast as it has inside a larger tile.
        size = WIDE_PATCH if self.is_sparse else PATCH
        patches = describe_within(pyramid, np.nan_to_num(centres), frames, (size + 4, size + 4))[:, 2:-2, 2:-2]
        return gather(patches, placed(centres), earlier, TAPER)

    def filters(self, examples: Examples) -> np.ndarray:
        return examples.filters(WIDE_CAUTION if self.is_sparse else 0)


def plan_levels(reference: np.ndarray) -> tuple[Level, ...]:
    return tuple(Level(reference, spacing, spread_out(reference, GAP * spacing, MOST_NODES)) for spacing in SPACINGS)
