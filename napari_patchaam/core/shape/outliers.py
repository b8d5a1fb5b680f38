"""Training cases that look wrongly marked, judged from their shapes alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from .procrustes import MIRROR, Pose, align, masked_like, placed, radius
from .topology import Chain, Topology

FEWEST_CASES = 3  # of two that differ, either may be the wrong one

# Lengths are in radii of the shape.
_FEWEST_LANDMARKS = 4  # fewer can be aligned to almost anything
_MEDOID_CANDIDATES = 15  # all pairs of them are compared
_MEDIAN_ROUNDS, _POSE_ROUNDS = 2, 3  # of aligning to the median shape, and of choosing the inliers of one pose
_INLIER_DISTANCE = 0.25  # how near a landmark must lie to its usual place to count towards the pose
_FEWEST_INLIERS, _LEAST_INLIER_RADIUS = 3, 0.3  # fewer, or closer together, would not fix a pose
_LEAST_SCALE = 0.4  # both shapes have radius 1, so a pose that shrinks one more agrees with nothing but its middle
_REPAIRED = 0.4  # a repair must leave no more than this share of the mismatch
_LEAST_MIRROR_GAIN = 0.01  # landmarks on one line match their mirror image too
_DISPLACED_FACTOR, _LEAST_DISPLACEMENT = 4, 0.05  # a swapped part lies so many times its usual distance, and so far off
_LEAST_REVERSAL, _LEAST_SHIFT = 0.15, 0.5  # in radii of the contour: a smaller mismatch is only loose marking
_MOST_STARTS = 64  # that are tried on a closed contour
# How many times its usual distance a stray landmark lies. Landmarks on a contour also slide along it, harmlessly.
_STRAY_ALONE, _STRAY_ON_CONTOUR = 4.0, 7.0
_STRAY_AT_LEAST = 0.08  # where all cases agree closely, a small slip is no fault
_NEIGHBOURS = 4  # against whose median move a landmark's is measured
_FEW_CASES_ALLOWANCE = 2  # over the number of cases: a median of few may be small by chance


@dataclass(frozen=True)
class Suspect:
    case: int
    fault: Literal["mirrored", "swapped", "reversed", "shifted", "stray"]
    landmarks: tuple[int, ...] = ()
    contours: tuple[int, ...] = ()


def find_suspects(
    shapes: np.ndarray, topology: Topology, progress: Callable[[int, int], None] | None = None
) -> list[Suspect]:
    """From (cases, N, 2) shapes, most of which are marked rightly. A case has only its gravest kind of fault."""
    cases = [
        index for index, shape in enumerate(shapes) if placed(shape).sum() >= _FEWEST_LANDMARKS and radius(shape) > 0
    ]
    if len(cases) < FEWEST_CASES:
        return []
    upright = np.array([(shapes[i] - np.nanmean(shapes[i], axis=0)) / radius(shapes[i]) for i in cases])
    usual = _medoid(upright)
    aligned, steps = np.empty_like(upright), count()

    def advance() -> None:
        if progress:
            progress(next(steps), (_MEDIAN_ROUNDS + 1) * len(cases))

    for _ in range(_MEDIAN_ROUNDS):
        for row, shape in enumerate(upright):
            advance()
            aligned[row] = _align_robustly(shape, usual)
        usual = _median(aligned, axis=0)
    groups = [list(chain.indices) for chain in topology.chains] + [[int(index)] for index in topology.lone]
    offsets = np.array([_layout(shape, groups) - _layout(masked_like(usual, shape), groups) for shape in aligned])
    usual_offsets = _median(np.linalg.norm(offsets, axis=-1), axis=0)
    outlier_scores = _outlier_scores(aligned, usual, topology)

    suspects = []
    for case, shape, scores in zip(cases, aligned, outlier_scores, strict=True):
        advance()
        expected = masked_like(usual, shape)
        if not radius(expected) > 0:
            continue
        plain, mirrored = (_mismatch(align(way, expected)(way), expected) for way in (shape, shape @ MIRROR))
        if mirrored < _REPAIRED * plain - _LEAST_MIRROR_GAIN:
            suspects.append(Suspect(case, "mirrored"))
            continue
        suspects += (
            list(_swaps(case, shape, expected, groups, usual_offsets, len(topology.chains)))
            or list(_misnumberings(case, shape, expected, topology.chains))
            or [Suspect(case, "stray", (int(index),)) for index in np.flatnonzero(scores > 1)]
        )
    return suspects


def _median(values: np.ndarray, axis: int) -> np.ndarray:
    return np.ma.median(np.ma.masked_invalid(values), axis=axis).filled(np.nan)


def _mismatch(shape: np.ndarray, other: np.ndarray) -> float:
    both = placed(shape + other)
    return float(np.linalg.norm(shape - other, axis=1)[both].mean()) if both.any() else np.inf


def _medoid(shapes: np.ndarray) -> np.ndarray:
    """The shape most like the others, among a few of the fullest."""
    few = shapes[np.argsort(-placed(shapes).sum(axis=1), kind="stable")[:_MEDOID_CANDIDATES]]
    return min(few, key=lambda shape: np.median([_mismatch(other, shape) for other in few]))


def _align_robustly(shape: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Aligned by the inliers. Where most are misnumbered, lying upright is the better first guess."""
    if not radius(masked_like(shape, usual)) > 0:
        return shape
    results = []
    for pose in (align(shape, usual), Pose(np.eye(2), np.zeros(2))):
        for _ in range(_POSE_ROUNDS):
            distances = np.linalg.norm(pose(shape) - usual, axis=1)
            inliers = np.where((distances <= _INLIER_DISTANCE)[:, None], shape, np.nan)
            if placed(inliers).sum() < _FEWEST_INLIERS or radius(inliers) < _LEAST_INLIER_RADIUS:
                break
            pose = align(inliers, usual)
        support = np.nansum(np.exp(-((distances / _INLIER_DISTANCE) ** 2)))
        results.append((pose.scale > _LEAST_SCALE, support, pose(shape)))
    return max(results, key=lambda result: result[:2])[2]


def _layout(shape: np.ndarray, groups: list[list[int]]) -> np.ndarray:
    """(groups, 3) the centre and radius of each contour or lone landmark."""
    layout, known = np.full((len(groups), 3), np.nan), placed(shape)
    for row, group in zip(layout, groups, strict=True):
        if len(points := shape[group][known[group]]):
            row[:] = *points.mean(axis=0), radius(points)
    return layout


def _swaps(
    case: int, shape: np.ndarray, usual: np.ndarray, groups: list[list[int]], usual_offsets: np.ndarray, contours: int
) -> Iterator[Suspect]:
    """Pairs of contours, or of lone landmarks, each of which lies in the other's place."""
    here, expected = _layout(shape, groups), _layout(usual, groups)
    offsets = np.linalg.norm(here - expected, axis=1)
    displaced = np.flatnonzero(offsets > np.maximum(_DISPLACED_FACTOR * usual_offsets, _LEAST_DISPLACEMENT))
    across = np.linalg.norm(here[displaced, None] - expected[displaced], axis=-1)
    remaining = (across + across.T) / (offsets[displaced, None] + offsets[displaced])
    for row, first in enumerate(displaced):
        column = remaining[row].argmin()
        second = displaced[column]
        if row < column and remaining[row, column] < _REPAIRED and remaining[column].argmin() == row:
            if second < contours:
                yield Suspect(case, "swapped", contours=(int(first), int(second)))
            elif first >= contours:
                yield Suspect(case, "swapped", landmarks=(groups[first][0], groups[second][0]))


def _misnumberings(case: int, shape: np.ndarray, usual: np.ndarray, chains: tuple[Chain, ...]) -> Iterator[Suspect]:
    """Contours that lie in the right place, but run the wrong way or start elsewhere."""
    for number, chain in enumerate(chains):
        ours, theirs = shape[list(chain.indices)], usual[list(chain.indices)]
        if not (size := radius(theirs)) > 0:
            continue
        ours, theirs = ours - np.nanmean(masked_like(ours, theirs), axis=0), theirs - np.nanmean(theirs, axis=0)
        if (mismatch := _mismatch(ours, theirs)) < _LEAST_REVERSAL * size:
            continue
        starts = range(0, len(ours), 1 + len(ours) // _MOST_STARTS) if chain.closed else [0]
        forwards, backwards = (
            min(_mismatch(np.roll(points, start, axis=0), theirs) for start in starts) for points in (ours, ours[::-1])
        )
        if backwards < min(forwards, _REPAIRED * mismatch):
            yield Suspect(case, "reversed", contours=(number,))
        elif forwards < _REPAIRED * mismatch and mismatch > _LEAST_SHIFT * size:
            yield Suspect(case, "shifted", contours=(number,))


def _outlier_scores(aligned: np.ndarray, usual: np.ndarray, topology: Topology) -> np.ndarray:
    """(cases, N), above 1 for a landmark that has left its neighbours much further behind than it usually does."""
    known = np.flatnonzero(placed(usual))
    # Contours slide past one another, so a third coordinate keeps each landmark's neighbours on its own.
    contour = np.column_stack([np.zeros(topology.count), topology.membership]).argmax(axis=1)
    places = np.column_stack([usual, contour])[known]
    ranks = range(2, min(_NEIGHBOURS + 2, len(known) + 1))  # the nearest is the landmark itself
    neighbours = known[KDTree(places).query(places, ranks)[1]]
    residuals = aligned - usual
    distances = np.full(aligned.shape[:2], np.nan)
    distances[:, known] = np.linalg.norm(residuals[:, known] - _median(residuals[:, neighbours], axis=2), axis=-1)
    typical = np.fmax(_median(distances, axis=0), np.nanmedian(distances)) * (1 + _FEW_CASES_ALLOWANCE / len(aligned))
    return distances / np.maximum(np.where(contour, _STRAY_ON_CONTOUR, _STRAY_ALONE) * typical, _STRAY_AT_LEAST)
