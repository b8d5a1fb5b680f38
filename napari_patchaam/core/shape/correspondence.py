"""Masks and free-hand outlines become landmarks that correspond from case to case. An outline is (M, 2) row, column."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy  # loads `optimize` only when it is used
from scipy import ndimage
from skimage import measure

from napari_patchaam.core.errors import InputError

from .masks import signed_area
from .procrustes import radius

Outlines = Sequence[np.ndarray | None]
"""One case's outlines, in the same order as every other case's; None where one is absent."""

_SPECK = 0.1  # a piece or a hole is ignored below this share of its label's largest piece
_STAIR_SD = 1.0  # vertices: enough blur to smooth away the pixels' stairs
_LANDMARKS_PER_RADIUS, _FEWEST_LANDMARKS = 8, 16  # enough to follow a smooth outline, even a small one
_SAMPLES = 256  # along an outline while it is matched; any of them may become its start
_MATCHING_ROUNDS = 3  # the later ones match to the mean, not to one case
_ANGLES = np.radians(np.arange(0, 360, 2))
# A round or symmetric shape matches at many angles. This slight preference then keeps it as it lies in the image.
_UPRIGHT_BONUS = 0.02
_TURNS = np.exp(1j * _ANGLES) * (1 + _UPRIGHT_BONUS * np.cos(_ANGLES))


class Part(NamedTuple):
    label: int
    piece: int = 0
    """One label may cover several pieces, such as both lungs. They count from the left, or from the top."""
    hole: bool = False
    """Whether this is the inner border of a ring."""

    @property
    def name(self) -> str:
        return f"label {self.label}" + f" piece {self.piece + 1}" * bool(self.piece) + " hole" * self.hole


def mask_outlines(labels: np.ndarray) -> dict[Part, np.ndarray]:
    """The closed outlines of a label image. A hole that other labels fill is left to their outlines."""
    outlines = {}
    # Numbered afresh, so that a label such as 2**31 costs no more than 1.
    values = np.unique(labels[labels != 0])
    numbered = np.where(labels != 0, np.searchsorted(values, labels) + 1, 0)
    for number, box in enumerate(ndimage.find_objects(numbered), 1):
        label, corner = int(values[number - 1]), np.array([axis.start for axis in box])
        for index, piece in enumerate(_pieces(numbered[box] == number)):
            filled = ndimage.binary_fill_holes(piece)
            outlines[Part(label, index)] = _border(filled) + corner
            inside = filled & ~piece
            if (inside & (numbered[box] == 0)).sum() > max(_SPECK * piece.sum(), inside.sum() / 2):
                outlines[Part(label, index, True)] = _border(max(_pieces(inside), key=np.sum)) + corner
    return outlines


def _pieces(mask: np.ndarray) -> list[np.ndarray]:
    numbered = measure.label(mask)
    areas = np.bincount(numbered.ravel())[1:]
    kept = np.flatnonzero(areas >= _SPECK * areas.max()) + 1
    centres = np.array(ndimage.center_of_mass(mask, numbered, kept))
    longer_axis = np.ptp(centres, axis=0).argmax()
    return [numbered == number for number in kept[centres[:, longer_axis].argsort()]]


def _border(mask: np.ndarray) -> np.ndarray:
    stairs = max(measure.find_contours(np.pad(mask, 1), 0.5, fully_connected="high"), key=len)[:-1] - 1
    return ndimage.gaussian_filter1d(stairs, _STAIR_SD, axis=0, mode="wrap")


def shared_parts(cases: Sequence[Mapping[Part, np.ndarray]]) -> tuple[list[Part], list[Outlines]]:
    """The parts that each label usually has, and each case's outlines of them.

    Where a label is in more or fewer pieces than usual, nothing says which is which, so it counts as absent.
    """
    piece_counts = [Counter(part.label for part in case if not part.hole) for case in cases]
    seen = Counter(part for case in cases for part in case)
    usual = {
        label: Counter(counts[label] for counts in piece_counts if counts[label]).most_common(1)[0][0]
        for label in {part.label for part in seen}
    }
    parts = [
        part
        for part in sorted(seen)
        if part.piece < usual[part.label] and 2 * seen[part] >= seen[part._replace(hole=False)]
    ]
    return parts, [
        [case.get(part) if counts[part.label] == usual[part.label] else None for part in parts]
        for case, counts in zip(cases, piece_counts, strict=True)
    ]


def match_order(cases: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """For cases with equally many unnamed outlines: the indices that sort each like the first, by place and size."""

    def layout(outlines: Sequence[np.ndarray]) -> np.ndarray:
        dense = np.array([resample(outline, _SAMPLES, closed=True) for outline in outlines])
        dense = (dense - dense.mean(axis=(0, 1))) / radius(dense.reshape(-1, 2))
        return np.hstack([dense.mean(axis=1), dense.std(axis=1)])

    first = layout(cases[0])
    return [scipy.optimize.linear_sum_assignment(((first[:, None] - layout(case)) ** 2).sum(-1))[1] for case in cases]


def resample(outline: np.ndarray, count: int, closed: bool) -> np.ndarray:
    """`count` points evenly spaced along an outline, from its first vertex and, if it is open, to its last."""
    return _points_at(outline, np.linspace(0, 1, count, endpoint=not closed), closed)


def arc_lengths(outline: np.ndarray, closed: bool = False) -> np.ndarray:
    steps = np.diff(np.vstack([outline, outline[:1]]) if closed else outline, axis=0)
    return np.r_[0, np.linalg.norm(steps, axis=1).cumsum()]


def _points_at(outline: np.ndarray, shares: np.ndarray, closed: bool) -> np.ndarray:
    lengths = arc_lengths(outline, closed)
    along = (shares % 1 if closed else shares) * lengths[-1]
    return np.column_stack([np.interp(along, lengths, np.resize(axis, len(lengths))) for axis in outline.T])


def _closedness(cases: Sequence[Outlines], closed: Sequence[bool] | None) -> Sequence[bool]:
    """`closed` or its default, once the cases are known to be usable."""
    closed = [True] * len(cases[0]) if closed is None and cases else closed or []
    if not closed:
        raise InputError("there are no outlines")
    for number, case in enumerate(cases, 1):
        if len(case) != len(closed):
            raise InputError(f"case {number} has {len(case)} outlines, not {len(closed)}")
        if any(outline is not None and not 0 < arc_lengths(outline)[-1] < np.inf for outline in case):
            raise InputError(f"case {number} has an outline of no length")
    return closed


def landmark_counts(cases: Sequence[Outlines], closed: Sequence[bool] | None = None) -> list[int]:
    """How many landmarks each outline needs for about the same spacing on all, in proportion to the whole shape."""
    closed = _closedness(cases, closed)
    lengths: list[list[float]] = [[] for _ in closed]
    for case in cases:
        present = {k: outline for k, outline in enumerate(case) if outline is not None}
        dense = [resample(outline, _SAMPLES, closed[k]) for k, outline in present.items()]
        for k, outline in present.items():
            lengths[k].append(arc_lengths(outline, closed[k])[-1] / radius(np.vstack(dense)))
    return [max(_FEWEST_LANDMARKS, round(_LANDMARKS_PER_RADIUS * np.median(each or [0]))) for each in lengths]


def correspond(
    cases: Sequence[Outlines],
    counts: Sequence[int] | None = None,
    closed: Sequence[bool] | None = None,
    reference: np.ndarray | None = None,
) -> list[np.ndarray]:
    """Each case's (N, 2) landmarks, outline after outline; NaN on an absent outline.

    Landmarks are evenly spaced and run clockwise from about the top, each outline starting where it best matches
    the mean shape. Given the (N, 2) landmarks of a `reference`, they take its start, direction and spacing instead.
    """
    closed = _closedness(cases, closed)
    counts = counts or landmark_counts(cases, closed)
    shares = [np.linspace(0, 1, count, endpoint=not loop) for count, loop in zip(counts, closed, strict=True)]
    guides: list[np.ndarray | None] = [None] * len(closed)
    if reference is not None:
        for k, guide in enumerate(np.split(reference, np.cumsum(counts)[:-1])):
            if np.isfinite(guide).all():
                lengths = arc_lengths(guide, closed[k])
                guides[k], shares[k] = guide, lengths[: counts[k]] / lengths[-1]
    directed = [[_directed(*each) for each in zip(case, closed, guides, strict=True)] for case in cases]
    dense = [_dense(case, closed) for case in directed]

    # The cases are matched to a target, which then becomes their mean; it starts as the reference or the fullest case.
    fixed = _dense(guides, closed)
    target = fixed if np.isfinite(fixed).any() else max(dense, key=lambda case: np.isfinite(case).sum())
    weights = np.array(counts, float)
    for _ in range(_MATCHING_ROUNDS):
        matches = [_match(case, target, closed, weights) for case in dense]
        aligned = np.ma.masked_invalid([moved for _, moved in matches])
        target = np.where(np.isfinite(fixed), fixed, aligned.mean(axis=0).filled(np.nan))

    def landmarks(outline: np.ndarray | None, k: int, start: int) -> np.ndarray:
        if outline is None:
            return np.full((counts[k], 2), np.nan)
        if closed[k]:
            return _points_at(outline, shares[k] + start / _SAMPLES, True)
        return _points_at(outline[::-1] if start else outline, shares[k], False)

    return [
        np.vstack([landmarks(outline, k, starts[k]) for k, outline in enumerate(case)])
        for case, (starts, _) in zip(directed, matches, strict=True)
    ]


def _directed(outline: np.ndarray | None, closed: bool, guide: np.ndarray | None) -> np.ndarray | None:
    """A closed outline from its top, and turning as the guide does or else clockwise."""
    if outline is None or not closed:
        return outline
    if (signed_area(outline) > 0) != (guide is None or signed_area(guide) > 0):
        outline = outline[::-1]
    return np.roll(outline, -outline[:, 0].argmin(), axis=0)


def _dense(case: Outlines, closed: Sequence[bool]) -> np.ndarray:
    """(outlines, samples) points as complex numbers, so that a product turns and scales them."""
    dense = np.full((len(case), _SAMPLES), np.nan, complex)
    for k, outline in enumerate(case):
        if outline is not None:
            dense[k] = resample(outline, _SAMPLES, closed[k]) @ [1, 1j]
    return dense


def _match(
    case: np.ndarray, target: np.ndarray, closed: Sequence[bool], weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sample at which each outline should start, and the case so numbered and laid over the target.

    All outlines turn by one angle, so a round one takes its start from its neighbours.
    """
    starts = np.zeros(len(case), int)
    both = np.flatnonzero(np.isfinite(case[:, 0] + target[:, 0]))
    if not len(both):
        return starts, case
    case_centre, target_centre = (np.average(z[both].mean(axis=1), weights=weights[both]) for z in (case, target))
    case, target = case - case_centre, target - target_centre

    # The inner product with the target for every start at once. An open outline starts at either end.
    products = np.fft.ifft(np.fft.fft(case[both]) * np.fft.fft(target[both]).conj())
    for row, k in enumerate(both.tolist()):
        if not closed[k]:
            products[row, 1:] = np.vdot(target[k], case[k, ::-1])
    agreement = (_TURNS[:, None, None] * products).real
    best_turn = (agreement.max(axis=2) @ weights[both]).argmax()
    starts[both] = agreement[best_turn].argmax(axis=1)

    for k in np.flatnonzero(starts).tolist():
        case[k] = np.roll(case[k], -starts[k]) if closed[k] else case[k, ::-1]
    weighted = case[both] * weights[both, None]
    return starts, case * np.vdot(weighted, target[both]) / np.vdot(weighted, case[both]) + target_centre
