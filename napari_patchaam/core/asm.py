"""The default fitter: correlation-filter search, coarse to fine, under the shape prior."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from .alignment import align, align_either_way, placed, spread_out
from .evidence import Evidence
from .features import MARGIN, oriented_gradients
from .filters import Examples, respond
from .prior import Estimate, Pins, ShapePrior
from .pyramid import Pyramid

SPACINGS = (1 / 12, 1 / 24, 1 / 48, 1 / 96)
PATCH = 16
PLACES = (12, 12, 12, 8)
MODES = (32, 64, 128, 160)
GAP = 2.0
MOST_NODES = 400
BETA = (10, 10, 10, 10)
EVEN = 0.3
BLUR = 0.6
CROWD = 3.0
CROWD_BLUR = 1.0
CROWD_BETA = 0.0
KEEP = 0.8
ROUNDS = 3
DAMPING = 0.7
LOCAL = 0.25
STIFF = 0.3
AFFINE = 1.0
SCHEDULE = (0, 1, 2, 3)


@dataclass(frozen=True, eq=False)
class Level:
    """Where and how densely one resolution looks."""

    reference: np.ndarray
    spacing: float

    @cached_property
    def nodes(self) -> np.ndarray:
        """The landmarks that have a filter: close neighbours would see the same thing."""
        return spread_out(self.reference, GAP * self.spacing, MOST_NODES)

    @cached_property
    def crowding(self) -> np.ndarray:
        """How many nodes share each node's view, itself included."""
        nodes = self.reference[self.nodes] / (CROWD * self.spacing)
        return np.exp(-0.5 * cdist(nodes, nodes, "sqeuclidean")).sum(axis=1)

    @cached_property
    def _neighbourhood(self) -> np.ndarray:
        weights = np.exp(-0.5 * cdist(self.reference[self.nodes], self.reference, "sqeuclidean") / LOCAL**2)
        return weights / weights.sum(axis=1, keepdims=True)

    def frames(self, shape: np.ndarray, mirrored: bool) -> np.ndarray:
        """(n, 2, 2) tile axes that follow the shape's own tilt and size around each node."""
        pose = align(self.reference, shape, mirrored)
        moved = np.nan_to_num(pose.undo(shape) - self.reference)
        w, s = self._neighbourhood, self.reference
        ms, mm = w @ s, w @ moved
        ss = (w @ (s[:, :, None] * s[:, None]).reshape(-1, 4)).reshape(-1, 2, 2) - ms[:, :, None] * ms[:, None]
        sm = (w @ (moved[:, :, None] * s[:, None]).reshape(-1, 4)).reshape(-1, 2, 2) - mm[:, :, None] * ms[:, None]
        stiff = STIFF * LOCAL**2
        affine = sm @ np.linalg.inv(ss + stiff * np.eye(2))
        turn = (sm[:, 1, 0] - sm[:, 0, 1]) / (ss[:, 0, 0] + ss[:, 1, 1] + stiff)
        local = AFFINE * affine + (1 - AFFINE) * turn[:, None, None] * np.array([[0, -1], [1, 0]])
        return pose.matrix @ (np.eye(2) + local) * self.spacing

    def features(self, pyramid: Pyramid, centres: np.ndarray, frames: np.ndarray, size: int) -> np.ndarray:
        return oriented_gradients(pyramid.sample(centres, frames, (size + 2 * MARGIN,) * 2))

    def examples(self, pyramid: Pyramid, shape: np.ndarray) -> Examples:
        centres = shape[self.nodes]
        patches = self.features(pyramid, np.nan_to_num(centres), self.frames(shape, False), PATCH + 4)
        return Examples.of(patches[:, 2:-2, 2:-2], placed(centres))


@dataclass(frozen=True, eq=False)
class Asm:
    prior: ShapePrior
    levels: tuple[Level, ...]
    filters: tuple[np.ndarray, ...]

    @cached_property
    def priors(self):
        return [self.prior.coarsened(m) for m in MODES]

    def steps(self, pyramid: Pyramid, points: np.ndarray, pins: Pins, schedule=None) -> Iterator[Estimate]:
        count = len(points)
        kept_precision, kept_pull = np.zeros((count, 2, 2)), np.zeros((count, 2))
        mirrored = align_either_way(self.prior.mean, points).mirrored
        for index in schedule or SCHEDULE:
            level = self.levels[index]
            prior = self.priors[index].posed(align(self.prior.mean, points, mirrored))
            estimate = prior.condition(kept_precision, kept_pull, pins)
            centres, frames = points[level.nodes], level.frames(points, mirrored)
            response = respond(level.features(pyramid, centres, frames, PATCH + PLACES[index] - 1), self.filters[index])
            beta = (BETA[index] / level.crowding**CROWD_BETA).astype(np.float32)[:, None, None]
            odds = np.exp(np.minimum(beta * (response - EVEN), 60))
            evidence = Evidence(level.nodes, centres, frames, odds, BLUR**2 * level.crowding**CROWD_BLUR)
            for _ in range(ROUNDS):
                new_precision, new_pull = evidence.update(estimate, DAMPING)
                precision, pull = kept_precision * KEEP, kept_pull * KEEP
                precision[level.nodes] += new_precision
                pull[level.nodes] += new_pull
                estimate = prior.condition(precision, pull, pins)
            kept_precision, kept_pull, points = precision, pull, estimate.points
            yield estimate, evidence
