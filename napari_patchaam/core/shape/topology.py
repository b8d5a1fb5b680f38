"""How landmarks connect: a template without its names."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Chain:
    """The landmark indices along one contour."""

    indices: tuple[int, ...]
    closed: bool
    corners: tuple[int, ...] | None = field(default=None, compare=False)
    """Where among `indices` a smooth contour may have a kink. None for a polygon."""

    @cached_property
    def edges(self) -> np.ndarray:
        """(E, 2) pairs of neighbouring landmarks."""
        pairs = np.column_stack([self.indices, np.roll(self.indices, -1)])
        return pairs if self.closed else pairs[:-1]


@dataclass(frozen=True)
class Topology:
    count: int
    chains: tuple[Chain, ...] = ()

    @cached_property
    def edges(self) -> np.ndarray:
        """(E, 2) pairs of neighbouring landmarks, contour after contour."""
        return np.concatenate([np.empty((0, 2), int), *(chain.edges for chain in self.chains)])

    @cached_property
    def edge_contours(self) -> np.ndarray:
        """(E,) the contour of each of `edges`."""
        return np.repeat(np.arange(len(self.chains)), [len(chain.edges) for chain in self.chains])

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(2, N): the landmark before each one on its contour, and the one after; itself where there is none."""
        before, after = neighbours = np.tile(np.arange(self.count), (2, 1))
        after[self.edges[:, 0]], before[self.edges[:, 1]] = self.edges[:, 1], self.edges[:, 0]
        return neighbours

    def tangents_and_bends(self, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The contours' (N, 2) unit tangents, and their (N,) bends in radians. Both are zero at a lone point."""
        points = shape @ [1, 1j]  # as complex numbers, whose sign is their direction
        steps = points[self.neighbours] - points
        before, after = np.where(np.isnan(steps), 0, steps)
        heading = np.sign(np.sign(after) - np.sign(before))
        # Adding 0.0 turns -0.0, whose angle is π, into 0.0.
        bends = np.abs(np.angle(-after * before.conj() + 0.0))
        return np.column_stack([heading.real, heading.imag]), bends

    @cached_property
    def membership(self) -> np.ndarray:
        """(N, contours): whether a landmark lies on a contour. It may lie on several, or on none."""
        member = np.zeros((self.count, len(self.chains)), bool)
        for column, chain in enumerate(self.chains):
            member[list(chain.indices), column] = True
        return member

    @cached_property
    def lone(self) -> np.ndarray:
        """The indices of landmarks on no contour."""
        return np.flatnonzero(~self.membership.any(axis=1))
