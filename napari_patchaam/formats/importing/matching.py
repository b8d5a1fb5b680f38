"""Putting a record's points in a template's order, and checking that they make sense."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.shape.plausibility import check_shape
from napari_patchaam.core.shape.topology import Chain
from napari_patchaam.formats.files.text import folded, listed
from napari_patchaam.formats.landmarks.conventions import Match, Unsettled
from napari_patchaam.formats.landmarks.coordinates import MARGIN
from napari_patchaam.formats.landmarks.records import Polyline, Record
from napari_patchaam.formats.template import Template

NUMBERED = re.compile(r"(?:l|lm|p|pt|point|landmark|kp|keypoint)?[ .-]?(\d+)(?:\.0+)?")
FREE_HAND = ("match", ("outlines",), "if it was drawn free-hand")


@dataclass
class Placed:
    points: np.ndarray
    """(N, 2) row, column."""
    rows: np.ndarray
    """(N,) each landmark's place in the record, or -1. On a free-hand outline, that of its first vertex."""
    outlines: dict[int, np.ndarray] = field(default_factory=dict)
    """Free-hand outlines by contour, which `space_outlines` turns into points."""
    notes: list[str] = field(default_factory=list)


def place(record: Record, template: Template, match: Match | None = None, ends_abruptly: bool = False) -> Placed:
    """From a record in pixels."""
    placed = Placed(np.full((len(template.landmarks), 2), np.nan), np.full(len(template.landmarks), -1))
    points = record.xy[:, ::-1]
    if match == "outlines" and [len(contour.landmarks) for contour in template.contours] == [len(template.landmarks)]:
        record = record.as_outline()

    def take_outline(contour: int, part: Polyline) -> None:
        placed.outlines[contour] = points[list(part.indices)]
        placed.rows[list(template.topology.chains[contour].indices)] = part.indices[0]

    if record.traced:
        for k, part in _mask_parts(record, template, match).items():
            take_outline(k, part)
        absent = [contour.name for k, contour in enumerate(template.contours) if k not in placed.outlines]
        placed.notes += [f"it has no outline for {listed(absent)}"] * bool(absent)
        return placed
    if match == "order":
        return _in_order(record, template, range(len(points)))

    labels: list[str | None] = [*record.labels]
    for k, part in _named_parts(record, template, match):
        contour = template.contours[k]
        if match == "outlines":
            take_outline(k, part)
        elif len(part.indices) != len(contour.landmarks):
            counts = f"{len(part.indices)} points, but the template's contour has {len(contour.landmarks)}"
            raise Unsettled(f"{part.name!r} has {counts}", *FREE_HAND)
        for position, index in enumerate(part.indices):
            labels[index] = None if match == "outlines" else contour.landmarks[position]
    lookup = _lookup(template.landmarks)
    targets = [lookup.get(label if label in lookup else folded(label)) if label else None for label in labels]
    if not placed.outlines and (order := _unnamed_order(record, labels, targets, template)) is not None:
        return _in_order(record, template, order)

    rows: dict[int, int] = {}
    for row, target in enumerate(targets):
        if target is None or rows.setdefault(target, row) == row:
            continue
        if not np.array_equal(points[rows[target]], points[row], equal_nan=True):
            raise InputError(f"the landmark {template.landmarks[target]!r} is given twice, at different places")
    placed.points[list(rows)] = points[list(rows.values())]
    placed.rows[list(rows)] = list(rows.values())
    given = set(rows).union(lookup[name] for k in placed.outlines for name in template.contours[k].landmarks)
    absent = [name for index, name in enumerate(template.landmarks) if index not in given]
    extra = [
        label for row, label in enumerate(labels) if label and targets[row] is None and not np.isnan(points[row, 0])
    ]
    if not given or (absent and extra):
        cause = f"it names {listed(extra)}, where the template has {listed(absent)}"
        raise InputError(cause) if given else Unsettled(cause, "match", ("order",), "to take them in order")
    if absent and ends_abruptly and max(given) == len(given) - 1:
        raise InputError(f"the file is truncated: it stops after {len(given)} of {len(template.landmarks)} landmarks")
    if absent:
        placed.notes.append(f"it has {len(given)} of {len(template.landmarks)} landmarks; missing: {listed(absent)}")
    if extra:
        placed.notes.append(f"left out, as the template does not have them: {listed(extra)}")
    return placed


@lru_cache(maxsize=8)
def _lookup(names: tuple[str, ...]) -> dict[str, int]:
    """Loose spellings count only where they leave no doubt: "N" and "n" may both be landmarks."""
    counts = Counter(map(folded, names))
    loose = {folded(name): index for index, name in enumerate(names) if counts[folded(name)] == 1}
    exact = {name: index for index, name in enumerate(names)}
    return loose | {name.strip(): index for name, index in exact.items()} | exact


def _unnamed_order(
    record: Record, labels: list[str | None], targets: list[int | None], template: Template
) -> Sequence[int] | None:
    """The order in which to take points that have no names worth the name, or None if they have."""
    known = set(targets) - {None}
    if not any(record.names):
        by_contour = labels != record.labels or (known and any(part.name for part in record.parts))
        return range(len(labels)) if record.ordered and not by_contour else None
    if len(known) == len(template.landmarks):
        return None
    matches = [NUMBERED.fullmatch(folded(label or "")) for label in labels]
    numbers = [int(match[1]) for match in matches if match]
    # A template with words for names may have a "7" among them by chance.
    by_chance = len(labels) == len(template.landmarks) and not all(map(str.isdecimal, template.landmarks))
    if (not known or (by_chance and all(str(label).isdecimal() for label in labels))) and any(
        sorted(numbers) == [*range(start, start + len(labels))] for start in (0, 1)
    ):
        return np.argsort(numbers).tolist()
    # LJSON names whole groups, and only by chance a single point.
    grouped = record.ordered and not known and not all(record.names)
    return range(len(labels)) if grouped and record.subsets else None


def _in_order(record: Record, template: Template, order: Sequence[int]) -> Placed:
    count = len(template.landmarks)
    if len(order) == count:
        return Placed(record.xy[list(order), ::-1], np.array(order))
    subsets = [subset for subset in record.subsets if len(subset) == count]
    if len(subsets) > 1:
        raise InputError(f"it has {len(subsets)} groups of {count} landmarks; keep only one")
    if not subsets:
        cause = f"it has {len(order)} landmarks, but the template has {count}"
        may_be_outline = record.parts or (record.is_bare and len(template.contours) <= 1)
        raise Unsettled(cause, *FREE_HAND) if may_be_outline else InputError(cause)
    note = f"its other {len(order) - count} points are left out, as the template has {count}"
    return Placed(record.xy[list(subsets[0]), ::-1], np.array(subsets[0]), notes=[note])


def _named_parts(record: Record, template: Template, match: Match | None) -> list[tuple[int, Polyline]]:
    """The record's lines that are the template's contours, unless their points have names of their own."""
    parts = [part for part in record.parts if not (record.names and all(record.names[i] for i in part.indices))]
    lookup = _lookup(tuple(contour.name for contour in template.contours))
    pairs = [(k, part) for part in parts if part.name and (k := lookup.get(folded(part.name))) is not None]
    if match != "outlines":
        return pairs
    if len(dict(pairs)) < len(pairs):
        raise InputError("it has two outlines of the same name")
    if not pairs and len(parts) == len(template.contours) and record.ordered:
        return list(enumerate(parts))
    return pairs


def _mask_parts(record: Record, template: Template, match: Match | None) -> dict[int, Polyline]:
    closed = [k for k, contour in enumerate(template.contours) if contour.closed]
    labels = {template.contours[k].label for k in closed} - {None}
    if not labels:
        lookup = _lookup(tuple(contour.name for contour in template.contours))
        named = {lookup[key]: part for part in record.parts if (key := folded(part.name or "")) in lookup}
        if named and len(named) == min(len(record.parts), len(closed)):
            return named
        if match == "outlines" and len(template.contours) == len(record.parts) == 1:
            return {0: record.parts[0]}
        if len(closed) == len(record.parts) and (len(closed) == 1 or match == "order"):
            return dict(zip(closed, record.parts, strict=True))
        names = listed(part.name for part in record.parts)
        cause = f'its outlines are {names}: give each contour of the template a "label"'
        raise Unsettled(cause, "match", ("order",), "or if they are in the same order")
    found: dict[int, Polyline] = {}
    for label in labels:
        contours = [k for k in closed if template.contours[k].label == label]
        parts = [part for part in record.parts if part.label == label]
        if len(parts) == len(contours):  # Otherwise nothing says which piece is which.
            found |= dict(zip(contours, parts, strict=True))
    if not found:
        raise InputError(
            f"its outlines ({listed(part.name for part in record.parts)}) match none of the template's labels"
        )
    return found


def space_outlines(cases: Sequence[Placed], template: Template, reference: np.ndarray | None = None) -> None:
    """Spaces landmarks along the cases' outlines so that they correspond with each other, and with `reference`."""
    traced = [case for case in cases if case.outlines]
    if not traced:
        return
    from napari_patchaam.core.shape.correspondence import correspond

    used = sorted({k for case in traced for k in case.outlines})
    chains = [template.topology.chains[k] for k in used]
    indices = [index for chain in chains for index in chain.indices]
    if reference is None:
        reference = next((c.points for c in cases if not c.outlines and np.isfinite(c.points[indices]).all()), None)
    spaced = correspond(
        [[case.outlines.get(k) for k in used] for case in traced],
        [len(chain.indices) for chain in chains],
        [chain.closed for chain in chains],
        None if reference is None else reference[indices],
    )
    for case, points in zip(traced, spaced, strict=True):
        known = np.isfinite(points[:, 0])
        case.points[np.array(indices)[known]] = points[known]


def check_points(
    points: np.ndarray, names: Sequence[str], shape: tuple[int, int] | None, lines: Sequence[Chain | Polyline] = ()
) -> list[str]:
    """Refuses points that cannot be meant, and returns remarks on those that merely look odd."""
    placed = np.flatnonzero(np.isfinite(points[:, 0]))
    if not len(placed):
        raise InputError("all its landmarks are missing")
    notes = []
    if shape is not None:
        beyond = np.maximum(-1 - points[placed], points[placed] - shape) / shape
        outside = placed[(beyond > 0).any(axis=1)]
        if len(outside):
            worst = placed[beyond.max(axis=1).argmax()]
            text = (
                f"{len(outside)} of its landmarks lie outside the {shape[1]} × {shape[0]} image, "
                f"such as {names[worst]!r} at x = {points[worst, 1]:g}, y = {points[worst, 0]:g}"
            )
            if beyond.max() > MARGIN:
                raise InputError(text)
            notes.append(text)
    places = points[placed] @ [1, 1j]
    distinct, counts = np.unique(places, return_counts=True)
    for spot in distinct[counts > 1]:
        together = {int(i) for i in placed[places == spot]}
        text = f"coincident landmarks: {listed(names[i] for i in sorted(together))}"
        if len(together) > 3 or len(distinct) == 1:
            raise InputError(f"{text} are all at one place")
        # Contours may touch, as heart and lung do.
        shared = [together.intersection(line.indices) for line in lines]
        if set().union(*shared) != together or any(len(own) > 1 for own in shared):
            notes.append(text)
    if shape is not None and len(placed) > 1:
        check_shape(points, shape)
    return notes
