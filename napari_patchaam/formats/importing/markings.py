"""Telling apart the markings of one image: its objects, their observers and their rounds."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from napari_patchaam.formats.images.reading import IMAGE_ENDINGS
from napari_patchaam.formats.landmarks.identity import Side
from napari_patchaam.formats.landmarks.records import Record

Place = tuple[float, float, float]
"""The two coordinates of a marking's centre, and its RMS radius."""
NO_OBSERVER = re.compile(
    r"landmarks?|labels?|annotations?|points|keypoints|results?|fits?|predictions?|output|old|new|backup|copy", re.I
)
"""Names of folders that say what they hold, not whose it is."""
CLEARLY = 0.5
"""A shape is of the other hand if its mirror image leaves at most this share of the misfit."""


@dataclass
class _Object:
    first: Record
    rounds: dict[int, Record] = field(default_factory=dict)

    def is_shown_by(self, record: Record) -> bool:
        mine, its = self.first.identity, record.identity
        if its.object or its.side or mine.object or mine.side:
            return (its.object, its.side) == (mine.object, mine.side)
        return its.round not in self.rounds and overlap(place_of(self.first.xy), place_of(record.xy))


def numbered(records: Sequence[Record]) -> list[Record]:
    """The records of one file, with numbers for objects and rounds wherever an image has more than one.

    Where the file does not say, records at one place are rounds of one object, and the others are further objects.
    """
    images: dict[tuple, list[_Object]] = defaultdict(list)
    for record in records:
        objects = images[record.image_path or record.image or record, record.frame, record.identity.observer]
        found = next((each for each in objects if each.is_shown_by(record)), None)
        if found is None:
            objects.append(found := _Object(record))
        if record.identity.round is None and any(_same(record, other) for other in found.rounds.values()):
            continue
        # A stated round that is taken is a contradiction, which is kept so that it gets reported.
        free = len(found.rounds) + 1 if record.identity.round is None else record.identity.round
        found.rounds[-len(found.rounds) if free in found.rounds else free] = record
    changed = {}
    for objects in images.values():
        for number, each in zip(_numbers(objects), objects, strict=True):
            for round, record in each.rounds.items():
                stated_round = record.identity.round or (round if len(each.rounds) > 1 else None)
                changed[record] = replace(record.identity, object=number, round=stated_round)
    return [replace(r, identity=changed[r]) if changed[r] != r.identity else r for r in records if r in changed]


def _numbers(objects: list[_Object]) -> list[str | None]:
    """A side is name enough, as is being the only one."""
    stated, sides = zip(*((each.first.identity.object, each.first.identity.side) for each in objects), strict=True)
    if all(name and name.isdecimal() and int(name) > 0 for name in stated) and len(set(stated)) == len(stated):
        return list(stated)
    if len(objects) == 1 or (all(sides) and len(set(sides)) == len(sides)):
        return [None] * len(objects)
    return [str(number) for number in range(1, len(objects) + 1)]


def _same(first: Record, second: Record) -> bool:
    return first.xy.shape == second.xy.shape and np.allclose(first.xy, second.xy, 0, 0.01, equal_nan=True)


def place_of(points: np.ndarray) -> Place | None:
    points = points[np.isfinite(points[:, 0])]
    if not len(points):
        return None
    first, second = points.mean(axis=0).tolist()
    return first, second, float(np.sqrt(points.var(axis=0).sum()))


def overlap(first: Place | None, second: Place | None) -> bool:
    """Whether two markings are of the same object: each one's centre lies well inside the other."""
    if first is None or second is None:
        return False
    return bool(np.hypot(first[0] - second[0], first[1] - second[1]) <= min(first[2], second[2]) / 2)


def is_other_hand(points: np.ndarray, reference: np.ndarray) -> bool | None:
    """Whether (N, 2) points are more like the mirror image of the reference; None if the shapes cannot tell."""
    both = np.isfinite(points[:, 0] + reference[:, 0])
    if both.sum() < 3:
        return None
    shape, model = ((each[both] - each[both].mean(axis=0)) @ [1, 1j] for each in (points, reference))
    scale = np.linalg.norm(shape) * np.linalg.norm(model)
    plain, mirrored = (1 - (abs(np.vdot(each, shape)) / (scale or 1)) ** 2 for each in (model, model.conj()))
    return True if mirrored < CLEARLY * plain else False if plain < CLEARLY * mirrored else None


def side_at(column: float, width: int) -> Side:
    return Side.RIGHT if column < (width - 1) / 2 else Side.LEFT


def observers_by_folder(files: Iterable[Path], images: Collection[Path]) -> dict[Path, str]:
    """For landmark files in sibling folders that hold files of the same names: their folder's name."""
    namesakes = defaultdict(list)
    image_folders = {name for image in images for name in image.parent.parts[-2:]}
    for file in files:
        folder = file.parent.name
        if (
            folder not in image_folders
            and not NO_OBSERVER.fullmatch(folder)
            and file.suffix.lower() not in IMAGE_ENDINGS
        ):
            namesakes[file.parent.parent, file.name.casefold()].append(file)
    folders = {file.parent for twins in namesakes.values() if len(twins) > 1 for file in twins}
    return {file: file.parent.name for twins in namesakes.values() for file in twins if file.parent in folders}
