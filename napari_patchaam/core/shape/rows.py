"""Rows of like parts, such as vertebrae, teeth or ribs, and the other ways in which a fit's parts could be numbered."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, product

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .prior import SIMILARITY_MODES, Pins, ShapePrior
from .procrustes import align, as_complex
from .topology import Topology

FEWEST_PARTS = 3
FEWEST_LONE_PARTS = 5  # a few scattered points line up by chance
MOST_LONE_PERIOD = 8  # landmarks in a part that has no contour
MOST_PART_CHANGE = 0.6  # between neighbouring parts, as a share of their size
MOST_STEP_CHANGE = 0.6  # between successive steps along a row, as a share of their length
LEAST_BREADTH = 0.15  # steps: the RMS distance of a part's landmarks from the line of the row
PARTS_PER_MISCOUNT = 6  # a shorter row cannot hide a part that is skipped, or counted twice
TRACK_SD = 1.0  # parts over which the row's course is smoothed
FAR_DRAG = 0.3  # steps along the row
BEND_WIDTH = 0.12  # of the row's length: the standard deviation of a Gaussian bump in its course
BEND_SD = 1.0  # the height of such bumps, over their width
STEP_CHANGE_SD = 0.1  # how much a step differs from the one before, beyond what is usual there


@dataclass(frozen=True, eq=False)
class Row:
    parts: np.ndarray
    """(K, P) the landmarks of each part, in the order of the row."""
    mean: np.ndarray
    """(N, 2) the whole mean shape."""

    @property
    def ends(self) -> np.ndarray:
        """(2, P) the first part and the last."""
        return self.parts[[0, -1]]

    def centres(self, points: np.ndarray) -> np.ndarray:
        """(K,) as complex numbers."""
        return as_complex(points)[self.parts].mean(axis=1)

    def step(self, points: np.ndarray) -> float:
        """The mean distance from one part to the next."""
        return float(np.abs(np.diff(self.centres(points))).mean())

    def renumberings(self, points: np.ndarray, pins: Pins) -> Iterator[np.ndarray]:
        """`points` with the row laid out anew along its own course: each end where it is, or a part further in or out.

        A pin takes its part along the row, and the ends with it. Between these the parts are spaced as usual.
        """
        track = _Track(self.centres(points))
        usual, last = self._track.stations, len(self.parts) - 1
        steps = np.diff(usual) * track.stations[-1] / usual[-1]
        anchors = self._pinned_stations(points, track, pins)
        carried = [0, 0]
        for end, part in enumerate([min(anchors), max(anchors)] if anchors else []):
            carried[end] = round((anchors[part] - track.stations[part]) / steps[min(part, last - 1)])
        tried = []
        for first_move, last_move in product((0, -1, 1), repeat=2):
            if abs(first_move - last_move) > len(self.parts) // PARTS_PER_MISCOUNT:
                continue
            ends = {
                0: (carried[0] + first_move) * steps[0],
                last: track.stations[-1] + (carried[1] + last_move) * steps[-1],
            }
            parts, stations = zip(*sorted((ends | anchors).items()), strict=True)
            if stations not in tried and np.all(np.diff(stations) > 0):
                tried.append(stations)
                yield self._laid_out(points, track, np.interp(usual, usual[list(parts)], stations))

    def straightened(self, points: np.ndarray) -> np.ndarray:
        """With the row on a straight line through its middle."""
        centres, stations = self.centres(points), self._track.stations
        line = centres.mean() + (centres[-1] - centres[0]) * (stations - stations.mean()) / stations[-1]
        track = _Track(line)
        return self._laid_out(points, track, track.stations)

    def unevenness(self, points: np.ndarray) -> float:
        """The root of the summed squared changes from each step to the next, in units of their usual lengths."""
        steps = np.abs(np.diff(self.centres(points))) / np.abs(np.diff(self.centres(self.mean)))
        return float(np.linalg.norm(np.diff(steps / max(steps.mean(), 1e-9))))

    def is_dragged(self, points: np.ndarray, pins: Pins) -> bool:
        """Whether a pin takes one of its landmarks so far from `points` that it may be on another part."""
        step = self.step(points)
        return any(
            np.linalg.norm(pins[index] - points[index]) > FAR_DRAG * step for index in pins if index in self.parts
        )

    def bends(self) -> np.ndarray:
        """(N, 2, K) modes by which the row curves sideways, while each part turns with it."""
        track, centres = self._track, self.centres(self.mean)
        width = BEND_WIDTH * track.stations[-1]
        gaps = (track.stations[:, None] - track.stations) / width
        bumps = np.exp(-0.5 * gaps**2)
        sideways = bumps * BEND_SD * width / np.linalg.norm(bumps, axis=1).max()
        turns = -gaps / width * sideways
        outlines = as_complex(self.mean)[self.parts] - centres[:, None]
        moves = 1j * (
            (track.heading(track.stations)[:, None] * sideways)[:, None] + outlines[..., None] * turns[:, None]
        )
        modes = np.zeros((len(self.mean), 2, len(centres)))
        modes[self.parts] = np.stack([moves.real, moves.imag], axis=2)
        return modes

    def step_changes(self, modes: np.ndarray) -> np.ndarray:
        """(K - 2, M) what each of (N, 2, M) modes does to the terms of `unevenness`, to first order."""
        moves = (modes[:, 0] + 1j * modes[:, 1])[self.parts].mean(axis=1)
        stretches = np.diff(moves, axis=0) / np.diff(self.centres(self.mean))[:, None]
        return np.diff(stretches.real, axis=0)

    @cached_property
    def _track(self) -> _Track:
        return _Track(self.centres(self.mean))

    def _pinned_stations(self, points: np.ndarray, track: _Track, pins: Pins) -> dict[int, float]:
        """How far along the track each part with a pin must lie."""
        stations, centres = {}, self.centres(points)
        for part, landmarks in enumerate(self.parts):
            if moves := [pins[index] - points[index] for index in landmarks if index in pins]:
                stations[part] = track.station_of(centres[part] + complex(*np.mean(moves, axis=0)))
        return stations

    def _laid_out(self, points: np.ndarray, track: _Track, stations: np.ndarray) -> np.ndarray:
        turns = track.heading(stations) / self._track.heading(self._track.stations)
        outlines = as_complex(self.mean)[self.parts] - self.centres(self.mean)[:, None]
        places = track.place(stations)[:, None] + outlines * turns[:, None] * align(self.mean, points).scale
        moved = points.copy()
        moved[self.parts] = np.stack([places.real, places.imag], axis=-1)
        return moved


class _Track:
    """The line through a row's centres, which goes straight on beyond both ends. A station is a distance along it."""

    def __init__(self, centres: np.ndarray) -> None:
        steps = np.diff(centres)
        self._headings = np.sign(gaussian_filter1d(np.gradient(centres), TRACK_SD, mode="nearest") + 1e-12)
        # Only the way along the row counts, so that parts side by side make no step.
        lengths = (steps * self._headings[1:].conj()).real
        self._centres, self.stations = centres, np.concatenate([[0], np.cumsum(np.maximum(lengths, 1e-6))])

    def heading(self, stations: np.ndarray) -> np.ndarray:
        return np.sign(np.interp(stations, self.stations, self._headings))

    def place(self, stations: np.ndarray) -> np.ndarray:
        beyond = stations - stations.clip(0, self.stations[-1])
        return np.interp(stations, self.stations, self._centres) + beyond * self.heading(stations)

    def station_of(self, place: complex) -> float:
        nearest = np.abs(self._centres - place).argmin()
        return float(self.stations[nearest] + ((place - self._centres[nearest]) / self._headings[nearest]).real)


def with_rows(prior: ShapePrior, topology: Topology) -> ShapePrior:
    """The prior, with each row free to curve, and held to even steps so that no part folds over the next."""
    rows = find_rows(prior.mean, topology)
    if not rows:
        return prior
    modes = np.concatenate([prior.modes[..., SIMILARITY_MODES:], *(row.bends() for row in rows)], axis=-1)
    changes = np.concatenate([row.step_changes(modes) for row in rows]) / STEP_CHANGE_SD
    root = np.linalg.cholesky(np.eye(modes.shape[-1]) + changes.T @ changes)
    return prior.with_deformations(modes @ np.linalg.inv(root).T)


def find_rows(mean: np.ndarray, topology: Topology) -> tuple[Row, ...]:
    """Runs of like parts at like steps, in the template's order. A part is a contour, or a few lone points."""
    rows: list[Row] = []
    taken = np.zeros(len(mean), bool)
    for parts in sorted(_runs_in_template(mean, topology), key=lambda run: (-run.size, -len(run))):
        if not taken[parts].any():
            taken[parts] = True
            rows.append(Row(parts, mean))
    return tuple(rows)


def _runs_in_template(mean: np.ndarray, topology: Topology) -> Iterator[np.ndarray]:
    contours = [chain.indices for chain in topology.chains]
    # Left and right may take turns.
    for sequence in contours, contours[::2], contours[1::2]:
        for _, alike in groupby(sequence, len):
            yield from _regular_runs(mean, np.array(list(alike)), FEWEST_PARTS)
    lone = topology.lone
    for period in range(2, MOST_LONE_PERIOD + 1):
        for first in range(period):
            whole = max(len(lone) - first, 0) // period * period
            yield from _regular_runs(mean, lone[first : first + whole].reshape(-1, period), FEWEST_LONE_PARTS)


def _regular_runs(mean: np.ndarray, parts: np.ndarray, fewest: int) -> Iterator[np.ndarray]:
    if len(parts) < fewest:
        return
    places = as_complex(mean)[parts]
    centres = places.mean(axis=1)
    outlines, steps = places - centres[:, None], np.diff(centres)
    sizes, lengths = np.linalg.norm(outlines, axis=1), np.abs(steps)
    alike = np.linalg.norm(np.diff(outlines, axis=0), axis=1) <= MOST_PART_CHANGE * np.maximum(sizes[1:], sizes[:-1])
    steady = np.abs(np.diff(steps)) < MOST_STEP_CHANGE * np.maximum(lengths[1:], lengths[:-1])
    # Points strung along one curve are like parts at like steps too, but have no breadth.
    across = (outlines / np.sign(np.gradient(centres) + 1e-12)[:, None]).imag
    alike &= across.std(axis=1)[1:] > LEAST_BREADTH * lengths
    # Each entry is about three successive parts.
    regular = np.concatenate([[False], steady & alike[1:] & alike[:-1], [False]])
    for start, stop in np.flatnonzero(np.diff(regular)).reshape(-1, 2):
        if stop + 2 - start >= fewest:
            yield parts[start : stop + 2]
