"""What is kept of the training cases: sums to which one more case can be added at any time."""

from dataclasses import dataclass

import numpy as np

from .alignment import align, placed
from .asm import Asm
from .engine import Engine
from .filters import Examples
from .levels import Level, plan_levels
from .prior import complete, learn_prior, principal_modes
from .pyramid import Pyramid
from .search import Locator, framing, spacing_for, whole_object
from .topology import Topology
from .variants import variants_for

PORTRAIT = 15
PORTRAIT_SIDE = 0.3
"""Samples along the side of the grey patches that are shown to users, and that side in radii."""


@dataclass(frozen=True, eq=False)
class Training:
    reference: np.ndarray
    topology: Topology
    levels: tuple[Level, ...]
    planned: int
    """How many cases it is to learn from, which decides how many patches each one gives."""
    shapes: tuple[np.ndarray, ...] = ()
    framings: tuple[np.ndarray, ...] = ()
    examples: tuple[Examples, ...] = ()
    """For the whole object, then for each level."""
    portraits: np.ndarray | float = 0.0

    @classmethod
    def begin(cls, reference: np.ndarray, topology: Topology, planned: int) -> "Training":
        return cls(reference, topology, plan_levels(reference), planned)

    def with_case(self, pyramid: Pyramid, shape: np.ndarray) -> "Training":
        pose = align(self.reference, shape)
        whole, *parts = self.examples or [None] * (1 + len(self.levels))
        framings = (*self.framings, framing(pyramid, pose))
        whole = whole_object(pyramid, pose, spacing_for(framings[0]), whole)
        for variant in variants_for(len(self.shapes), max(self.planned, len(framings))):
            parts = [
                level.examples(pyramid, shape, self.topology, variant, part)
                for level, part in zip(self.levels, parts, strict=True)
            ]
        portraits = pyramid.sample(np.nan_to_num(shape), pose.matrix * PORTRAIT_SIDE / PORTRAIT, (PORTRAIT, PORTRAIT))
        portraits -= portraits.mean(axis=(1, 2), keepdims=True)
        portraits *= placed(shape)[:, None, None] / (portraits.std(axis=(1, 2), keepdims=True) + np.float32(1e-30))
        return Training(
            self.reference,
            self.topology,
            self.levels,
            self.planned,
            (*self.shapes, shape),
            framings,
            (whole, *parts),
            self.portraits + portraits,
        )

    def arrays(self, flexibility: float) -> dict[str, np.ndarray]:
        """The model as it is stored."""
        aligned = complete(np.array(self.shapes), self.reference, self.topology)
        prior = learn_prior(aligned, self.topology).loosened(flexibility)
        whole, filters = (
            self.examples[0].filters(),
            [level.filters(part) for level, part in zip(self.levels, self.examples[1:], strict=True)],
        )
        engine = Engine(Locator(whole, np.array(self.framings)), Asm(prior, self.levels, tuple(filters), self.topology))
        return engine.arrays() | {
            "principal_modes": principal_modes((aligned - prior.mean) / np.sqrt(max(len(aligned) - 1, 1))),
            "portraits": np.asarray(self.portraits) / len(aligned),
        }
