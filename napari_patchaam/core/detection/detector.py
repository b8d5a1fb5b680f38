"""Finding the object: coarse filters for all of it, tried at every position and at many sizes and tilts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from napari_patchaam.core.compiled import kernel
from napari_patchaam.core.image.correlation_filters import Examples, gather
from napari_patchaam.core.image.features import MARGIN, describe, oriented_gradients
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.procrustes import MIRROR, Pose, rotation

Spectra = Callable[[tuple[int, int]], np.ndarray]

SEARCH_SPACING = 1 / 7
SEARCH_PATCH = 36
SEARCH_TAPER = 0.4
"""Slight, since a small object is told from its like by what surrounds it."""
TILT_STEP = np.radians(15)
TILTS = np.array([rotation(step * TILT_STEP) for step in (-1, 0, 1)])
VIEWS = np.concatenate([TILTS, MIRROR @ TILTS, TILTS])
LOOKS = np.repeat(["plain", "mirrored", "inverted"], len(TILTS))
"""Each view has a filter of its own, so that one feature map serves three tilts of the object and of its rivals."""
SIZE_STEP = 0.16
USUAL_SIZES, NEAR_SIZES = [-1, 0, 1], [-4, -3, -2, 2]
"""In such steps of the logarithm, from the training images' size."""
SURE = 0.85
"""A sighting at a usual size with more merit spares the look at the near sizes."""
LARGEST_USUAL_MAP = 128
LARGEST_MAP = 320
"""Samples along the image's longer side, which sets the smallest object that can be found."""
LARGEST_KEPT = 160**2
LEAST_SPREAD = np.array([0.02, 0.02, 0.08, 0.06])
"""How much framing is taken to vary, however alike the training images are."""
HABIT = 0.25
"""The response that it is worth to lie where the training objects lay. It tells repeated structures apart."""
EXCUSE = 0.7
"""How far a place is excused for what a blank hides of it. In full, a sliver beside the blank could win by chance."""
APART = 0.25
"""Radii by which two poses must differ for both to be tried."""


class Breadth(NamedTuple):
    """How many sightings get a trial fit, and by how much they may trail the best."""

    most: int
    close: float


NARROW, BROAD = Breadth(5, 0.2), Breadth(25, 0.3)


@dataclass(frozen=True, eq=False)
class Sighting:
    pose: Pose
    strength: float
    """The filter's response: about 1 for a typical training case."""
    familiarity: float
    """Near 1 where the object sits in the image as it did in training, falling to 0 elsewhere."""
    look: str = "plain"

    @property
    def merit(self) -> float:
        return self.strength + HABIT * self.familiarity


@dataclass(frozen=True, eq=False)
class Locator:
    filters: np.ndarray
    """(views, P, P, C)"""
    framings: np.ndarray
    """(cases, 4): see `framing`."""

    def nearby(self, pyramid: Pyramid) -> list[Sighting]:
        """Sightings with about the size and tilt that training saw."""
        sightings = self._scan(pyramid, USUAL_SIZES, self._usual_turns)
        if max(sighting.merit for sighting in sightings if sighting.look == "plain") > SURE:
            return sightings
        return sightings + self._scan(pyramid, NEAR_SIZES, self._usual_turns)

    def anywhere(self, pyramid: Pyramid) -> list[Sighting]:
        """The same for all sizes, and for all tilts. Much slower."""
        other_sizes = [step for step in range(-30, 30) if step not in USUAL_SIZES]
        other_turns = [turn for turn in range(-3, 5) if turn not in self._usual_turns] or [0]
        return self._scan(pyramid, other_sizes, self._usual_turns) + self._scan(pyramid, range(-3, 3), other_turns)

    @cached_property
    def _habit(self) -> tuple[np.ndarray, np.ndarray]:
        return self.framings.mean(axis=0), np.hypot(self.framings.std(axis=0), LEAST_SPREAD)

    @cached_property
    def _usual_turns(self) -> range:
        """In eighths of a circle: the reach of one set of views."""
        most = min(round(2.5 * self.framings[:, 3].std() / (3 * TILT_STEP)), 4)
        return range(-min(most, 3), most + 1)

    def _transform(self, shape: tuple[int, int]) -> np.ndarray:
        """The filters' spectra for maps of some shape, as (views, C, rows, columns)."""
        return fft.fft(fft.rfft(self.filters.transpose(0, 3, 1, 2), shape[1]), shape[0], axis=2)

    @cached_property
    def _small_spectra(self) -> Spectra:
        """Most images need the same few small maps. Large ones are kept for one scan only."""
        return lru_cache(24)(self._transform)

    def _scan(self, pyramid: Pyramid, size_steps: range | list[int], turns: range | list[int]) -> list[Sighting]:
        usual = np.exp(self._habit[0][2]) * np.sqrt(pyramid.extent.prod())
        sizes = usual * np.exp(SIZE_STEP * np.array(size_steps))
        smallest = min(usual, max(pyramid.extent.max() / LARGEST_MAP, 0.5) / spacing_for(self.framings[0]))
        large_spectra = lru_cache(3)(self._transform)
        return [
            sighting
            for size in sizes[(sizes >= smallest) & (sizes <= max(usual, 0.6 * pyramid.extent.max()))]
            for turn in turns
            for sighting in self._peaks(pyramid, size * rotation(3 * TILT_STEP * turn), large_spectra)
        ]

    def _peaks(self, pyramid: Pyramid, matrix: np.ndarray, large_spectra: Spectra) -> list[Sighting]:
        """For each view, the best place once the training images' habit is counted, and the best place without."""
        frame, size = matrix * spacing_for(self.framings[0]), self.filters.shape[1]
        span = np.abs(np.linalg.inv(frame)) @ pyramid.extent
        # The filter's outer quarter may hang over the edge of the image.
        rows, columns = (_map_side(int(max(side + size / 2, size + 2))) for side in span)
        centre = (pyramid.extent - 1) / 2
        features = describe(pyramid, centre[None], frame[None], (rows, columns))
        spectra = (self._small_spectra if rows * columns <= LARGEST_KEPT else large_spectra)((rows, columns))
        product = np.zeros((len(VIEWS), *spectra.shape[2:]), np.complex64)
        _correlate_spectra(spectra, fft.rfft2(np.ascontiguousarray(features[0].transpose(2, 0, 1))), product)
        response = fft.irfft2(product, (rows, columns))[:, : rows - size + 1, : columns - size + 1]
        if (hidden := pyramid.blank_share(centre[None], frame[None], response.shape[1:], size / 6)) is not None:
            response /= 1 - EXCUSE * hidden
        grid = np.indices(response.shape[1:]).reshape(2, -1).T
        places, response = centre + (grid - grid[-1] / 2) @ frame.T, response.reshape(len(VIEWS), -1)

        usual, spread = self._habit
        matrices, framed = matrix @ VIEWS, framing(pyramid, Pose(matrix, centre))
        tilts = np.arctan2(matrices[:, 1, 0], matrices[:, 0, 0])
        turned = ((framed[2] - usual[2]) / spread[2]) ** 2 + ((tilts - usual[3]) / spread[3]) ** 2
        moved = np.square((places / pyramid.extent - usual[:2]) / spread[:2]).sum(axis=1)
        familiarity = np.outer(np.exp(-turned / 8), np.exp(-moved / 8))
        best = zip(response.argmax(axis=1), (response + 2 * HABIT * familiarity).argmax(axis=1), strict=True)
        return [
            Sighting(Pose(matrices[view], places[place]), response[view, place], familiarity[view, place], look)
            for view, (look, pair) in enumerate(zip(LOOKS, best, strict=True))
            for place in set(pair)
        ]


def framing(pyramid: Pyramid, pose: Pose) -> np.ndarray:
    """The object's centre as a share of each side of the image, the log of its relative size, and its tilt."""
    return np.array([*pose.offset / pyramid.extent, np.log(pose.scale / np.sqrt(pyramid.extent.prod())), pose.angle])


def spacing_for(first_framing: np.ndarray) -> float:
    """Radii between samples. A tiny object is sought by its surroundings, or the maps would be huge."""
    return max(SEARCH_SPACING, float(np.exp(-first_framing[2])) / LARGEST_USUAL_MAP)


def whole_object(pyramid: Pyramid, pose: Pose, spacing: float, earlier: Examples | None) -> Examples:
    frames = pose.matrix @ np.linalg.inv(VIEWS) * spacing
    tiles = pyramid.sample(np.tile(pose.offset, (len(VIEWS), 1)), frames, (SEARCH_PATCH + 2 * MARGIN,) * 2)
    tiles[LOOKS == "inverted"] *= -1
    return gather(oriented_gradients(tiles), np.ones(len(VIEWS), bool), earlier, SEARCH_TAPER)


def lead_of(look: str, sightings: list[Sighting]) -> float:
    """By how much a rival's best sighting beats the plain object's."""
    rival, plain = (max(s.strength for s in sightings if s.look == name) for name in (look, "plain"))
    return rival - plain


def seen_in_mirror(pyramid: Pyramid, sightings: list[Sighting]) -> list[Sighting]:
    """The mirrored sightings, as plain ones of `pyramid.mirrored()`."""
    return [
        Sighting(Pose(MIRROR @ s.pose.matrix, pyramid.reflection(s.pose.offset)), s.strength, s.familiarity)
        for s in sightings
        if s.look == "mirrored"
    ]


def shortlist(sightings: list[Sighting], breadth: Breadth) -> list[Sighting]:
    """The few that are worth a trial fit: near the best, no rivals, and not leading to the same place."""
    chosen: list[Sighting] = []
    for sighting in sorted((s for s in sightings if s.look == "plain"), key=lambda s: -s.merit):
        if chosen and (len(chosen) == breadth.most or sighting.merit < chosen[0].merit - breadth.close):
            break
        if all(_differ(sighting.pose, other.pose) for other in chosen):
            chosen.append(sighting)
    return chosen


@kernel
def _correlate_spectra(filters: np.ndarray, features: np.ndarray, out: np.ndarray) -> None:
    for view in range(len(filters)):
        total = out[view].ravel()
        for channel in range(len(features)):
            weights, values = filters[view, channel].ravel(), features[channel].ravel()
            for k in range(len(total)):
                total[k] += np.conj(weights[k]) * values[k]


@cache
def _map_side(least: int) -> int:
    """One of few sides, all quick to transform."""
    return min(side for power in range(2, 12) for factor in (4, 5, 6) if (side := factor * 2**power) >= least)


def _differ(first: Pose, second: Pose) -> bool:
    apart = np.square(first.offset - second.offset).sum() + np.square(first.matrix - second.matrix).sum() / 2
    return apart > (APART * first.scale) ** 2
