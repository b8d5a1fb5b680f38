"""The response of each node's filter, at one level, around where the node is thought to be."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from napari_patchaam.core.compiled import kernel
from napari_patchaam.core.image.correlation_filters import correlate
from napari_patchaam.core.image.features import describe_within
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.matrices import apply, invert
from napari_patchaam.core.shape.prior import Evidence
from napari_patchaam.core.shape.procrustes import Pose

from .levels import Level

OCCLUDED_SCORE = 1.7  # half as much as a match, since an occlusion speaks neither for a place nor against it
SIDE_IN_SD = 5  # a filter's weight is taken to be a Gaussian, of which its side spans so many standard deviations
_TINY = np.float32(1e-3)  # keeps a flat response from being amplified


@dataclass(frozen=True, eq=False)
class ResponseMaps:
    level: Level
    centres: np.ndarray
    """(n, 2) where the middle of each map lies in the image."""
    frames: np.ndarray
    """(n, 2, 2) the maps' axes."""
    scores: np.ndarray
    """(n, S, S) responses over their standard deviation, which means the same for any anatomy and any training."""
    occlusion: np.ndarray | None = None
    """(n, S, S) the share of the filter that is occluded or beyond the image, if any is."""

    def scores_at(self, points: np.ndarray) -> np.ndarray:
        """(n,) the scores at the nodes of (N, 2) `points`."""
        return _interpolate(self.scores, self.points_in_maps(points))

    def visible_scores_at(self, points: np.ndarray) -> np.ndarray:
        """The same, where what is occluded scores 0."""
        return self.scores_at(points) - OCCLUDED_SCORE * self.occlusion_at(points)

    def occlusion_at(self, points: np.ndarray) -> np.ndarray:
        if self.occlusion is None:
            return np.zeros(len(self.centres))
        return _interpolate(self.occlusion, self.points_in_maps(points))

    def points_in_maps(self, points: np.ndarray) -> np.ndarray:
        """The nodes of (N, 2) `points`, in samples from the middle of their maps."""
        return apply(self._to_map, points[self.level.nodes] - self.centres)

    def covariances_in_maps(self, covariances: np.ndarray) -> np.ndarray:
        return self._to_map @ covariances[self.level.nodes] @ self._to_map.mT

    def evidence_in_image(self, in_maps: Evidence) -> Evidence:
        """Evidence on the n nodes' places in their maps, as evidence on all N landmarks in the image."""
        nodes, evidence = self.level.nodes, Evidence.none(len(self.level.reference))
        precision = self._to_map.mT @ in_maps.precision @ self._to_map
        evidence.precision[nodes] = precision
        evidence.information[nodes] = apply(self._to_map.mT, in_maps.information) + apply(precision, self.centres)
        return evidence

    @cached_property
    def _to_map(self) -> np.ndarray:
        return invert(self.frames)


def narrow_maps(
    pyramid: Pyramid, level: Level, filters: np.ndarray, map_size: int, points: np.ndarray, pose: Pose
) -> ResponseMaps:
    """Each node has a tile of its own, which follows the shape's tilt and stretch around it."""
    centres, frames = points[level.nodes], level.frames(points, pose)
    side = filters.shape[1] + map_size - 1
    tiles = describe_within(pyramid, centres, frames, (side, side))
    corners = np.outer(np.arange(len(tiles)), [side, 0])
    response = correlate(tiles.reshape(-1, *tiles.shape[2:]), corners, filters, map_size)
    return _standardised(pyramid, level, centres, frames, response, filters.shape[1])


def wide_maps(
    pyramid: Pyramid, level: Level, filters: np.ndarray, map_size: int, points: np.ndarray, pose: Pose
) -> ResponseMaps:
    """All nodes share one feature map, which is far cheaper when their tiles would overlap much."""
    grid = Pose(pose.matrix * level.spacing, pose.offset)
    side = filters.shape[1] + map_size - 1
    # A start in disarray has a tiny pose, and must not ask for a vast map.
    reach = 2 * np.abs(level.reference).max() / level.spacing
    middles = np.round(grid.undo(points[level.nodes]).clip(-reach, reach)).astype(np.int64)
    low, high = middles.min(axis=0), middles.max(axis=0)
    features = describe_within(pyramid, grid((low + high) / 2)[None], grid.matrix[None], tuple(high - low + side))[0]
    frames = np.tile(grid.matrix, (len(middles), 1, 1))
    response = correlate(features, middles - low, filters, map_size)
    return _standardised(pyramid, level, grid(middles), frames, response, filters.shape[1])


def _standardised(
    pyramid: Pyramid, level: Level, centres: np.ndarray, frames: np.ndarray, response: np.ndarray, filter_side: int
) -> ResponseMaps:
    tiles = centres, frames, response.shape[1:], filter_side / SIDE_IN_SD
    shares = [share for share in (pyramid.occluded_share(*tiles), pyramid.outside_share(*tiles)) if share is not None]
    if not shares:
        return ResponseMaps(level, centres, frames, response / (response.std() + _TINY))
    # Both the mean response and its spread fade under an occlusion, so they are scaled up to the visible part's.
    occlusion = reduce(np.maximum, shares)
    visible = 1 - occlusion
    visible_share = visible.mean() + _TINY
    deviations = response - visible * (response.mean() / visible_share)
    sd = deviations.std() / np.sqrt(visible_share) + _TINY
    return ResponseMaps(level, centres, frames, response / sd + np.float32(OCCLUDED_SCORE) * occlusion, occlusion)


@kernel
def _interpolate(maps: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each map, read at its place from the middle. SciPy's interpolation takes far longer to start than to run."""
    out, last = np.empty(len(maps)), maps.shape[1] - 1
    for n in range(len(maps)):
        y, x = min(max(places[n, 0] + last / 2, 0), last), min(max(places[n, 1] + last / 2, 0), last)
        top, left = max(min(int(y), last - 1), 0), max(min(int(x), last - 1), 0)
        upper = maps[n, top, left] + (x - left) * (maps[n, top, left + 1] - maps[n, top, left])
        lower = maps[n, top + 1, left] + (x - left) * (maps[n, top + 1, left + 1] - maps[n, top + 1, left])
        out[n] = upper + (y - top) * (lower - upper)
    return out
