"""A training set from points, outlines or masks that were drawn with other tools, with no project folder."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Image
from napari_patchaam.core.shape.correspondence import (
    Outlines,
    Part,
    correspond,
    landmark_counts,
    match_order,
    shared_parts,
)
from napari_patchaam.formats.files.blame import blaming
from napari_patchaam.formats.files.text import listed
from napari_patchaam.formats.importing.matching import check_points
from napari_patchaam.formats.landmarks.records import check_count
from napari_patchaam.formats.template import Contour, Template


class Stroke(NamedTuple):
    name: str | None
    vertices: np.ndarray
    closed: bool


@dataclass(frozen=True, eq=False)
class Drawing:
    """What was drawn on one image, in its pixels: points, strokes, or the outlines of a mask."""

    name: str
    load: Callable[[], Image]
    size: tuple[int, int]
    aspect: float = 1.0
    """A pixel's height over its width."""
    points: list[tuple[str | None, np.ndarray]] = field(default_factory=list)
    strokes: list[Stroke] = field(default_factory=list)
    parts: dict[Part, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    drawings: Sequence[Drawing]
    shapes: list[np.ndarray]
    template: Template
    notes: list[str]

    def images(self) -> Iterator[Image]:
        for drawing in self.drawings:
            yield drawing.load()


def training_set(drawings: Sequence[Drawing], templates: Sequence[Template] = ()) -> TrainingSet:
    """Named points take their order and contours from the first of `templates` that has all their names."""
    if not drawings:
        raise InputError("Nothing is drawn on these images.")
    if all(drawing.points for drawing in drawings):
        template, shapes = _from_points(drawings, templates)
    elif all(drawing.strokes for drawing in drawings):
        template, shapes = _from_strokes(drawings)
    elif all(drawing.parts for drawing in drawings):
        template, shapes = _from_masks(drawings)
    else:
        raise InputError("Use one kind of layer for all images: Points, Shapes or Labels.")
    notes = []
    for drawing, shape in zip(drawings, shapes, strict=True):
        if missing := np.isnan(shape[:, 0]).sum():
            notes.append(f"{drawing.name}: {missing} of {len(shape)} landmarks are missing")
        if missing < len(shape):
            with blaming(drawing.name):
                check_points(shape, template.landmarks, drawing.size)
    return TrainingSet(drawings, shapes, template, notes)


def _are_names(names: Sequence[Sequence[str | None]], drawings: Sequence[Drawing]) -> bool:
    """Whether the objects can be told apart by name. napari gives a new object the name of the one before."""
    if not any(len(set(each) - {None}) > 1 for each in names):
        return False
    for each, drawing in zip(names, drawings, strict=True):
        name, count = Counter(each).most_common(1)[0]
        if None in each or count > 1:
            fault = "one has no name" if None in each else f"{count} are named {name!r}"
            raise InputError(f"points and shapes are matched by name, but {fault}", drawing.name)
    return True


def _check_counts(counts: Sequence[int], drawings: Sequence[Drawing], what: str) -> None:
    usual = Counter(counts).most_common(1)[0][0]
    for count, drawing in zip(counts, drawings, strict=True):
        if count != usual:
            other = drawings[counts.index(usual)].name
            raise InputError(f"{drawing.name} has {count} {what}, but {other} has {usual}")


def _all_names(names: Sequence[Sequence[str | None]]) -> list[str]:
    return list(dict.fromkeys(str(name) for each in sorted(names, key=len, reverse=True) for name in each))


def _from_points(drawings: Sequence[Drawing], templates: Sequence[Template]) -> tuple[Template, list[np.ndarray]]:
    names = [[name for name, _ in drawing.points] for drawing in drawings]
    if not _are_names(names, drawings):
        _check_counts([len(each) for each in names], drawings, "points")
        shapes = [np.array([point for _, point in drawing.points]) for drawing in drawings]
        return Template.checked(landmarks=[str(number + 1) for number in range(len(names[0]))]), shapes
    used = _all_names(names)
    template = next((each for each in templates if set(used) <= set(each.landmarks)), None)
    template = template or Template.checked(landmarks=used)
    by_name = [dict(drawing.points) for drawing in drawings]
    return template, [np.array([case.get(name, (np.nan,) * 2) for name in template.landmarks]) for case in by_name]


def _from_strokes(drawings: Sequence[Drawing]) -> tuple[Template, list[np.ndarray]]:
    for drawing in drawings:
        if any(not np.ptp(stroke.vertices, axis=0).any() for stroke in drawing.strokes):
            raise InputError("one of its shapes is a single point", drawing.name)
    names = [[stroke.name for stroke in drawing.strokes] for drawing in drawings]
    cases: list[list[np.ndarray | None]]
    if _are_names(names, drawings):
        titles = _all_names(names)
        closed = {stroke.name: stroke.closed for drawing in drawings for stroke in drawing.strokes}
        if mixed := {s.name for drawing in drawings for s in drawing.strokes if s.closed != closed[s.name]}:
            raise InputError("open on one image, but closed on another", listed(map(str, mixed)))
        by_name = [{stroke.name: stroke.vertices for stroke in drawing.strokes} for drawing in drawings]
        cases = [[case.get(title) for title in titles] for case in by_name]
        return _spaced(drawings, cases, [(title, closed[title], None) for title in titles])
    cases, contours = [[] for _ in drawings], list[tuple[str, bool, int | None]]()
    for loop, word in ((True, "outline"), (False, "line")):
        alike = [[stroke.vertices for stroke in drawing.strokes if stroke.closed == loop] for drawing in drawings]
        _check_counts([len(each) for each in alike], drawings, f"{word}s")
        if alike[0]:
            contours += [(f"{word} {number + 1}", loop, None) for number in range(len(alike[0]))]
            for case, outlines, order in zip(cases, alike, match_order(alike), strict=True):
                case += [outlines[index] for index in order]
    return _spaced(drawings, cases, contours)


def _from_masks(drawings: Sequence[Drawing]) -> tuple[Template, list[np.ndarray]]:
    parts, cases = shared_parts([drawing.parts for drawing in drawings])
    return _spaced(drawings, cases, [(part.name, True, 0 if part.hole else part.label) for part in parts])


def _spaced(
    drawings: Sequence[Drawing], cases: Sequence[Outlines], contours: Sequence[tuple[str, bool, int | None]]
) -> tuple[Template, list[np.ndarray]]:
    """`contours` are the name, closedness and label of each outline. Spacing is even in the body, not in pixels."""
    stretches = [np.array([drawing.aspect, 1]) for drawing in drawings]
    square = [[o if o is None else o * stretch for o in case] for case, stretch in zip(cases, stretches, strict=True)]
    closed = [loop for _, loop, _ in contours]
    counts = landmark_counts(square, closed)
    check_count(sum(counts))
    named = [
        Contour(name=name, closed=loop, label=label, landmarks=tuple(f"{name}_{i + 1:02}" for i in range(count)))
        for (name, loop, label), count in zip(contours, counts, strict=True)
    ]
    template = Template.checked(landmarks=[name for contour in named for name in contour.landmarks], contours=named)
    shapes = correspond(square, counts, closed)
    return template, [shape / stretch for shape, stretch in zip(shapes, stretches, strict=True)]
