"""A look at the image: the response map of each node of one level, around where the node is thought to be."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from napari_patchaam.core.compiled import kernel
from napari_patchaam.core.image.correlation_filters import respond
from napari_patchaam.core.image.features import describe_within
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.matrices import apply, invert
from napari_patchaam.core.shape.procrustes import Pose

from .levels import Level

HIDDEN_SCORE = 1.7
"""A blank speaks neither for a place nor against it, so it scores half as much as a match."""


@dataclass(frozen=True, eq=False)
class Look:
    level: Level
    centres: np.ndarray
    """(n, 2) where the middle of each map lies in the image."""
    frames: np.ndarray
    """(n, 2, 2) the maps' axes."""
    scores: np.ndarray
    """(n, S, S) responses in units of their spread, which means the same for any anatomy and any training."""
    hidden: np.ndarray | None = None
    """(n, S, S) the share of the filter that lies on a blank or beyond the image, if any does."""

    def scores_at(self, points: np.ndarray) -> np.ndarray:
        """(n,) the scores at the nodes of (N, 2) `points`."""
        return self._read(self.scores, points)

    def visible_scores_at(self, points: np.ndarray) -> np.ndarray:
        """The same, with nothing for what a blank hides."""
        return self.scores_at(points) - HIDDEN_SCORE * self.hidden_at(points)

    def hidden_at(self, points: np.ndarray) -> np.ndarray:
        return np.zeros(len(self.centres)) if self.hidden is None else self._read(self.hidden, points)

    def places_of(self, points: np.ndarray) -> np.ndarray:
        """The nodes of (N, 2) `points`, in samples from the middle of their maps."""
        return apply(self._to_map, points[self.level.nodes] - self.centres)

    def covariances_of(self, covariances: np.ndarray) -> np.ndarray:
        return self._to_map @ covariances[self.level.nodes] @ self._to_map.transpose(0, 2, 1)

    def in_image(self, precision: np.ndarray, pull: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Evidence on the nodes' places in their maps, as evidence on all N landmarks in the image."""
        back, count = self._to_map.transpose(0, 2, 1), len(self.level.reference)
        all_precision, all_pull = np.zeros((count, 2, 2)), np.zeros((count, 2))
        all_precision[self.level.nodes] = precision = back @ precision @ self._to_map
        all_pull[self.level.nodes] = apply(back, pull) + apply(precision, self.centres)
        return all_precision, all_pull

    def _read(self, maps: np.ndarray, points: np.ndarray) -> np.ndarray:
        return _between_samples(maps, self.places_of(points))

    @cached_property
    def _to_map(self) -> np.ndarray:
        return invert(self.frames)


def look_closely(
    pyramid: Pyramid, level: Level, filters: np.ndarray, places: int, points: np.ndarray, pose: Pose
) -> Look:
    """Each node has a tile of its own, which follows the shape's tilt and stretch around it."""
    centres, frames, size = points[level.nodes], level.frames(points, pose), filters.shape[1] + places - 1
    tiles = describe_within(pyramid, centres, frames, (size, size))
    corners = np.outer(np.arange(len(tiles)), [size, 0])
    response = respond(tiles.reshape(-1, *tiles.shape[2:]), corners, filters, places)
    return _scored(pyramid, level, centres, frames, response, filters.shape[1])


def look_widely(
    pyramid: Pyramid, level: Level, filters: np.ndarray, places: int, points: np.ndarray, pose: Pose
) -> Look:
    """All nodes share one feature map, which is far cheaper when their tiles would overlap much."""
    grid, size = Pose(pose.matrix * level.spacing, pose.offset), filters.shape[1] + places - 1
    # A start in disarray has a tiny pose, and must not ask for a vast map.
    reach = 2 * np.abs(level.reference).max() / level.spacing
    middles = np.round(grid.undo(points[level.nodes]).clip(-reach, reach)).astype(np.int64)
    low, high = middles.min(axis=0), middles.max(axis=0)
    features = describe_within(pyramid, grid((low + high) / 2)[None], grid.matrix[None], tuple(high - low + size))[0]
    frames = np.tile(grid.matrix, (len(middles), 1, 1))
    response = respond(features, middles - low, filters, places)
    return _scored(pyramid, level, grid(middles), frames, response, filters.shape[1])


def _scored(
    pyramid: Pyramid, level: Level, centres: np.ndarray, frames: np.ndarray, response: np.ndarray, side: int
) -> Look:
    maps = centres, frames, response.shape[1:], side / 5
    shares = [share for share in (pyramid.blank_share(*maps), pyramid.outside_share(*maps)) if share is not None]
    if not shares:
        return Look(level, centres, frames, response / (response.std() + np.float32(1e-3)))
    # Both the mean response and its spread fade under a blank.
    hidden = reduce(np.maximum, shares)
    seen, tiny = 1 - hidden, np.float32(1e-3)
    spread = (response - seen * (response.mean() / (seen.mean() + tiny))).std() / np.sqrt(seen.mean() + tiny) + tiny
    return Look(level, centres, frames, response / spread + np.float32(HIDDEN_SCORE) * hidden, hidden)


@kernel
def _between_samples(maps: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each map, read at its place from the middle. SciPy's interpolation takes far longer to start than to run."""
    out, last = np.empty(len(maps)), maps.shape[1] - 1
    for n in range(len(maps)):
        y, x = min(max(places[n, 0] + last / 2, 0), last), min(max(places[n, 1] + last / 2, 0), last)
        top, left = max(min(int(y), last - 1), 0), max(min(int(x), last - 1), 0)
        upper = maps[n, top, left] + (x - left) * (maps[n, top, left + 1] - maps[n, top, left])
        lower = maps[n, top + 1, left] + (x - left) * (maps[n, top + 1, left + 1] - maps[n, top + 1, left])
        out[n] = upper + (y - top) * (lower - upper)
    return out
