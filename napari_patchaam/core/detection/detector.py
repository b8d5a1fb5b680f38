"""A sliding-window detector: coarse filters for the whole object, at every position and at many sizes and tilts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from napari_patchaam.core.compiled import kernel
from napari_patchaam.core.image.correlation_filters import PatchStatistics, accumulate
from napari_patchaam.core.image.features import MARGIN, describe, oriented_gradients
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.procrustes import MIRROR, Pose, rotation

Spectra = Callable[[tuple[int, int]], np.ndarray]


class Flip(Enum):
    NONE = auto()
    MIRRORED = auto()
    INVERTED = auto()


SPACING = 1 / 7  # radii between samples
PATCH_SIZE = 36  # samples: five radii, so the object and its surroundings
TAPER = 0.4  # slight, since a small object is told from its like by what surrounds it
SIDE_IN_SD = 6  # the filter's weight is taken to be a Gaussian, of which its side spans so many standard deviations

TILT_STEP = np.radians(15)
TILTS = np.array([rotation(step * TILT_STEP) for step in (-1, 0, 1)])
# Each view has a filter of its own, so that one feature map serves three tilts of each flip.
VIEWS = np.concatenate([TILTS, MIRROR @ TILTS, TILTS])
FLIPS = [flip for flip in Flip for _ in TILTS]
TURN = len(TILTS) * TILT_STEP  # from one feature map to the next
ALL_TURNS = range(-3, 5)
USUAL_TILT_SD = 2.5  # standard deviations of the training objects' tilt that the quick scan covers

SIZE_STEP = 0.16  # of the logarithm; the lists below count such steps from the training objects' size
USUAL_SIZES, NEAR_SIZES = [-1, 0, 1], [-4, -3, -2, 2]
TURNED_SIZES, ALL_SIZES = range(-2, 2), range(-30, 30)  # all sizes at all turns would take too long
LARGEST_RADIUS = 0.6  # of the image's longer side: a larger object would lie mostly outside
FINEST_SPACING = 0.5  # pixels between samples: there is no finer detail
LARGEST_USUAL_MAP, LARGEST_MAP = 128, 320  # samples along the longer side; the second sets the smallest object found
LARGEST_CACHED_MAP = 192**2  # samples: the spectra for a larger map take too much memory to keep

SURE_SCORE = 0.85  # a better detection at a usual size spares the scan of the near sizes
PRIOR_WEIGHT = 0.25  # what lying as the training objects did adds to a score; it tells repeated structures apart
LEAST_FRAMING_SD = np.array([0.02, 0.02, 0.08, 0.06])  # however alike the training images are
PRIOR_WIDTH = 2  # in standard deviations of the framing, of which few cases show too little
OCCLUSION_ALLOWANCE = 0.7  # of what occlusion takes from a response; with all of it a sliver could win by chance
LEAST_PEAK = 0.6  # of the best response: a weaker peak is no further object
SAME_POSE = 0.25  # radii within which two poses would lead to the same fit


class Beam(NamedTuple):
    """How many detections are kept, and by how much their scores may trail the best."""

    width: int
    margin: float


@dataclass(frozen=True, eq=False)
class Detection:
    pose: Pose
    response: float
    """About 1 for a typical training case."""
    prior: float
    """Near 1 where the object is framed as it was in training, falling to 0 elsewhere."""
    flip: Flip = Flip.NONE

    @property
    def score(self) -> float:
        return self.response + PRIOR_WEIGHT * self.prior


Choice = Callable[[np.ndarray, np.ndarray], list[Iterable[int]]]
"""From (views, rows, columns) responses and (views, M) priors, each view's places that are worth a fit."""


def best_two(responses: np.ndarray, priors: np.ndarray) -> list[Iterable[int]]:
    """The best place by its response alone, and the best with the prior counted double."""
    flat = responses.reshape(priors.shape)
    strongest = flat.argmax(axis=1)
    likeliest = (flat + 2 * PRIOR_WEIGHT * priors).argmax(axis=1)
    return [set(pair) for pair in zip(strongest, likeliest, strict=True)]


def local_maxima(responses: np.ndarray, priors: np.ndarray) -> list[Iterable[int]]:
    """Every strong peak."""
    around = ndimage.maximum_filter(responses, size=(1, 3, 3))
    peaks = (responses == around) & (responses > LEAST_PEAK * responses.max())
    return [np.flatnonzero(each) for each in peaks]


@dataclass(frozen=True, eq=False)
class Detector:
    filters: np.ndarray
    """(views, P, P, C)"""
    framings: np.ndarray
    """(cases, 4): see `framing`."""

    def quick_scan(self, pyramid: Pyramid) -> list[Detection]:
        """Detections with about the size and tilt that training saw."""
        detections = self._scan(pyramid, USUAL_SIZES, self._usual_turns)
        if max(each.score for each in detections if each.flip is Flip.NONE) > SURE_SCORE:
            return detections
        return detections + self._scan(pyramid, NEAR_SIZES, self._usual_turns)

    def full_scan(self, pyramid: Pyramid, choose: Choice = best_two) -> list[Detection]:
        """Detections at the other sizes, and at the other tilts. Much slower."""
        other_sizes = [step for step in ALL_SIZES if step not in USUAL_SIZES]
        other_turns = [turn for turn in ALL_TURNS if turn not in self._usual_turns] or [0]
        resized = self._scan(pyramid, other_sizes, self._usual_turns, choose)
        return resized + self._scan(pyramid, TURNED_SIZES, other_turns, choose)

    def scan_for_all(self, pyramid: Pyramid) -> list[Detection]:
        """The local maxima at the usual and near sizes, plain and mirrored."""
        return self._scan(pyramid, USUAL_SIZES + NEAR_SIZES, self._usual_turns, local_maxima)

    def priors(self, pyramid: Pyramid, matrices: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(views, M), from 0 to 1: how much like the training objects one would lie in each view, at each place."""
        mean, sd = self._framing_prior
        size = framing(pyramid.extent, Pose(matrices[0], np.zeros(2)))[2]
        tilts = np.arctan2(matrices[:, 1, 0], matrices[:, 0, 0])
        view_distances_sq = ((size - mean[2]) / sd[2]) ** 2 + ((tilts - mean[3]) / sd[3]) ** 2
        place_distances_sq = np.square(places - mean[:2] * pyramid.extent) @ (sd[:2] * pyramid.extent) ** -2
        return np.outer(_likelihood(view_distances_sq), _likelihood(place_distances_sq))

    @cached_property
    def _framing_prior(self) -> tuple[np.ndarray, np.ndarray]:
        """A mean and a standard deviation."""
        return self.framings.mean(axis=0), PRIOR_WIDTH * np.hypot(self.framings.std(axis=0), LEAST_FRAMING_SD)

    @cached_property
    def _usual_turns(self) -> list[int]:
        most = round(USUAL_TILT_SD * self.framings[:, 3].std() / TURN)
        return [turn for turn in ALL_TURNS if abs(turn) <= most]

    def _spectra(self, shape: tuple[int, int]) -> np.ndarray:
        """The filters' spectra for maps of some shape, as (views, C, rows, columns)."""
        return fft.fft(fft.rfft(self.filters.transpose(0, 3, 1, 2), shape[1]), shape[0], axis=2)

    @cached_property
    def _small_spectra(self) -> Spectra:
        """Most images need the same few small maps. Large ones are kept for one scan only."""
        return lru_cache(maxsize=24)(self._spectra)

    def _scan(
        self, pyramid: Pyramid, size_steps: Sequence[int], turns: Sequence[int], choose: Choice = best_two
    ) -> list[Detection]:
        mean, _ = self._framing_prior
        usual = np.exp(mean[2]) * np.sqrt(pyramid.extent.prod())
        finest = max(pyramid.extent.max() / LARGEST_MAP, FINEST_SPACING)
        smallest = min(usual, finest / spacing_for(self.framings[0]))
        largest = max(usual, LARGEST_RADIUS * pyramid.extent.max())
        sizes = usual * np.exp(SIZE_STEP * np.array(size_steps))
        large_spectra = lru_cache(maxsize=3)(self._spectra)
        detections = []
        for size in sizes[(sizes >= smallest) & (sizes <= largest)]:
            for turn in turns:
                matrix = size * rotation(TURN * turn)
                detections += self._peaks(pyramid, matrix, *self._responses(pyramid, matrix, large_spectra), choose)
        return detections

    def _responses(self, pyramid: Pyramid, matrix: np.ndarray, large_spectra: Spectra) -> tuple[np.ndarray, np.ndarray]:
        """(M, 2) places in the image, and (views, rows, columns) responses to an object of this size and turn."""
        frame, side = matrix * spacing_for(self.framings[0]), self.filters.shape[1]
        spans = np.abs(np.linalg.inv(frame)) @ pyramid.extent
        # The filter's outer quarter may hang over the edge of the image.
        rows, columns = (_fft_size(int(max(span + side / 2, side + 2))) for span in spans)
        centre = (pyramid.extent - 1) / 2
        features = describe(pyramid, centre[None], frame[None], (rows, columns))
        spectra = (self._small_spectra if rows * columns <= LARGEST_CACHED_MAP else large_spectra)((rows, columns))
        product = np.zeros((len(VIEWS), *spectra.shape[2:]), np.complex64)
        _correlate_spectra(spectra, fft.rfft2(np.ascontiguousarray(features[0].transpose(2, 0, 1))), product)
        responses = fft.irfft2(product, (rows, columns))[:, : rows - side + 1, : columns - side + 1]
        occluded = pyramid.occluded_share(centre[None], frame[None], responses.shape[1:], side / SIDE_IN_SD)
        if occluded is not None:
            responses /= 1 - OCCLUSION_ALLOWANCE * occluded
        grid = np.indices(responses.shape[1:]).reshape(2, -1).T
        return centre + (grid - grid[-1] / 2) @ frame.T, responses

    def _peaks(
        self, pyramid: Pyramid, matrix: np.ndarray, places: np.ndarray, responses: np.ndarray, choose: Choice
    ) -> list[Detection]:
        matrices = matrix @ VIEWS
        priors = self.priors(pyramid, matrices, places)
        flat = responses.reshape(len(VIEWS), -1)
        return [
            Detection(Pose(matrices[view], places[place]), flat[view, place], priors[view, place], flip)
            for view, (flip, chosen) in enumerate(zip(FLIPS, choose(responses, priors), strict=True))
            for place in chosen
        ]


def framing(extent: np.ndarray, pose: Pose) -> np.ndarray:
    """The object's centre as a share of each side of the image, the log of its relative size, and its tilt."""
    return np.array([*pose.offset / extent, np.log(pose.scale / np.sqrt(extent.prod())), pose.angle])


def spacing_for(first_framing: np.ndarray) -> float:
    """Radii between samples. A tiny object is sought by its surroundings, or the maps would be huge."""
    return max(SPACING, float(np.exp(-first_framing[2])) / LARGEST_USUAL_MAP)


def accumulate_views(
    pyramid: Pyramid, pose: Pose, spacing: float, earlier: PatchStatistics | None, weight: float = 1.0
) -> PatchStatistics:
    """Add one training object, in every view, to the statistics from which the filters are solved."""
    frames = pose.matrix @ np.linalg.inv(VIEWS) * spacing
    tiles = pyramid.sample(np.tile(pose.offset, (len(VIEWS), 1)), frames, (PATCH_SIZE + 2 * MARGIN,) * 2)
    tiles[[flip is Flip.INVERTED for flip in FLIPS]] *= -1
    return accumulate(oriented_gradients(tiles), np.ones(len(VIEWS), bool), earlier, TAPER, weight)


def suppress_non_maxima(detections: list[Detection], beam: Beam) -> list[Detection]:
    """The best unflipped detections, best first, without those that repeat a better one."""
    unflipped = [each for each in detections if each.flip is Flip.NONE]
    kept: list[Detection] = []
    for detection in sorted(unflipped, key=lambda each: -each.score):
        if kept and (len(kept) == beam.width or detection.score < kept[0].score - beam.margin):
            break
        if all(_differ(detection.pose, other.pose) for other in kept):
            kept.append(detection)
    return kept


def _likelihood(distances_sq: np.ndarray) -> np.ndarray:
    """It stops short of underflow, which is slow."""
    return np.exp(np.minimum(distances_sq, 60, dtype=np.float32) / -2)


def _differ(first: Pose, second: Pose) -> bool:
    """Compares the mean squared distance between the two images of a centred shape of radius 1."""
    distance_sq = np.square(first.offset - second.offset).sum() + np.square(first.matrix - second.matrix).sum() / 2
    return distance_sq > (SAME_POSE * first.scale) ** 2


@kernel
def _correlate_spectra(filters: np.ndarray, features: np.ndarray, out: np.ndarray) -> None:
    for view in range(len(filters)):
        total = out[view].ravel()
        for channel in range(len(features)):
            weights, values = filters[view, channel].ravel(), features[channel].ravel()
            for k in range(len(total)):
                total[k] += np.conj(weights[k]) * values[k]


@cache
def _fft_size(least: int) -> int:
    """One of few sizes, so that spectra can be reused, and all quick to transform."""
    sizes = (factor * 2**power for power in range(2, 12) for factor in (4, 5, 6))
    return min(size for size in sizes if size >= least)
