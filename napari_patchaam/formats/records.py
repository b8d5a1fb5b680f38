"""What every landmark format is read into and written from."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np

from ..core.errors import InputError
from ..core.limits import MAX_LANDMARKS
from .template import Template

EVERY_CONVENTION = frozenset({"origin", "unit", "y_up"})


class NotLandmarks(InputError):
    """The file is of another kind altogether, rather than a faulty landmark file."""


@dataclass(frozen=True)
class Conventions:
    """How to read a file's numbers. None leaves the choice to the format."""

    origin: float | None = None
    """The coordinate of the first pixel's centre: 0, 1, or 0.5 for tools that count from its corner."""
    unit: Literal["px", "mm"] | None = None
    y_up: bool | None = None
    match: Literal["names", "order", "outlines"] = "names"
    """"order" ignores names; "outlines" spaces the template's landmarks evenly along free-hand outlines."""

    def over(self, defaults: "Conventions") -> Self:
        unset = [name for name in EVERY_CONVENTION if getattr(self, name) is None]
        return replace(self, **{name: getattr(defaults, name) for name in unset})

    def describe(self) -> str:
        unit = "mm" if self.unit == "mm" else "pixels"
        return f"{unit}, counted from {self.origin or 0:g}, y {'up' if self.y_up else 'down'}"


PLAIN = Conventions(origin=0, unit="px", y_up=False)
AS_THE_FORMAT_HAS_IT = Conventions()


class Part(NamedTuple):
    """A line or outline through some of a record's points."""

    name: str | None
    indices: tuple[int, ...]
    closed: bool = False
    label: int | None = None
    """Its value in a label mask; 0 for a hole."""

    @property
    def edges(self) -> Iterator[tuple[int, int]]:
        return pairwise(self.indices + self.indices[: self.closed])


@dataclass(frozen=True, eq=False)
class Record:
    """The landmarks of one image, as a file has them."""

    xy: np.ndarray
    """(K, 2) x, y; NaN for a missing point."""
    names: tuple[str | None, ...] = ()
    """One for each point, or empty."""
    parts: tuple[Part, ...] = ()
    subsets: tuple[Sequence[int], ...] = ()
    """Sets of points that also make sense alone, such as a TPS specimen without its curves."""
    ordered: bool = True
    """False if the points are merely in the order in which someone drew them."""
    traced: bool = False
    """Its outlines come from a mask, so their vertices are not landmarks."""
    image: str | None = None
    frame: int | None = None
    size: tuple[int, int] | None = None
    """(rows, columns) of the image."""
    scale: float | None = None
    """TPS's length of a pixel, in a unit that the file does not name."""
    status: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "xy", np.asarray(self.xy, float).reshape(-1, 2))
        if len(self.xy) > MAX_LANDMARKS:  # A free-hand outline may have any number of vertices.
            check_count(len(self.xy) - sum(len(part.indices) for part in self.parts))
        if np.isinf(self.xy).any():
            raise InputError("a coordinate is infinite")
        blank = np.isnan(self.xy)
        if (halves := np.flatnonzero(blank[:, 0] != blank[:, 1])).size:
            raise InputError(f"the landmark {self.labels[halves[0]]!r} has only one of x and y")

    @classmethod
    def of(cls, points: np.ndarray, template: Template) -> Self:
        if np.shape(points) != (len(template.landmarks), 2):
            raise InputError(f"points of shape {np.shape(points)} for a template of {len(template.landmarks)}")
        chains = zip(template.contours, template.topology.chains, strict=True)
        parts = tuple(Part(contour.name, chain.indices, chain.closed, contour.label) for contour, chain in chains)
        return cls(np.asarray(points)[:, ::-1], template.landmarks, parts)

    @classmethod
    def of_shapes(cls, shapes: Sequence["Shape"]) -> Self:
        names: list[str | None] = []
        parts = []
        for name, xy, closed in shapes:
            if len(xy) > 1 and (name or closed is not None):
                parts.append(Part(name, tuple(range(len(names), len(names) + len(xy))), bool(closed)))
            names += [name if len(xy) == 1 else None] * len(xy)
        ordered = len(shapes) == 1 or not any(shape.name for shape in shapes)
        return cls(np.concatenate([shape.xy for shape in shapes]), tuple(names), tuple(parts), ordered=ordered)

    def shapes(self) -> Iterator["Shape"]:
        """Lines whose vertices have no names of their own, and every other point that is not missing."""
        labels, drawn = self.labels, np.isnan(self.xy[:, 0])
        lines = {
            part.indices[0]: part
            for part in self.parts
            if not any(drawn[i] or (self.names and self.names[i]) for i in part.indices)
        }
        for index in range(len(self.xy)):
            if part := lines.get(index):
                drawn[list(part.indices)] = True
                yield Shape(part.name, self.xy[list(part.indices)], part.closed)
            elif not drawn[index]:
                yield Shape(labels[index], self.xy[[index]], None)

    def in_pixels(self, conventions: Conventions, height: int | None, spacing: tuple[float, float] | None) -> Self:
        """Counted from 0, with y down."""
        xy, image = self.xy, f"its image {self.image}" if self.image else "its image"
        if conventions.unit == "mm":
            if spacing is None:
                raise InputError(f"its points are in mm, but the spacing of {image} is not known; give --spacing")
            xy = xy / spacing[::-1]
        xy = xy - (conventions.origin or 0)
        if conventions.y_up:
            if height is None:
                raise InputError(f"y counts up from the bottom, so {image} must be beside it, or give --image-height")
            xy = xy * (1, -1) + (0, height - 1)
        return replace(self, xy=np.round(xy, 8)) if conventions.describe() != PLAIN.describe() else self

    @property
    def labels(self) -> list[str]:
        """A name for every point: its own, or its line's with a number, or its place counted from 1."""
        labels = list(self.names or [None] * len(self.xy))
        taken = set(labels)
        for part in () if all(labels) else self.parts:
            for place, index in enumerate(part.indices if part.name else (), 1):
                label = f"{str(part.name).replace(' ', '_')}_{place:02}"
                if not labels[index] and label not in taken:
                    labels[index] = label
                    taken.add(label)
        return [label or str(place) for place, label in enumerate(labels, 1)]

    @property
    def title(self) -> str:
        """The image's name, with "#3" for a frame."""
        return (self.image or "") + ("" if self.frame is None else f"#{self.frame}")

    @property
    def predicted(self) -> bool:
        return (self.status or "").lower() in ("new", "predicted", "edited")


class Shape(NamedTuple):
    """One object of a drawing program."""

    name: str | None
    xy: np.ndarray
    closed: bool | None
    """None for points that no line joins."""


@dataclass
class LandmarkFile:
    path: Path
    format: str
    conventions: Conventions = PLAIN
    open: frozenset[str] = frozenset()
    """The conventions that the file cannot state."""
    records: list[Record] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One message for each record that was left out."""
    notes: list[str] = field(default_factory=list)
    ends_abruptly: bool = False
    """Its last line has no line end, as when a copy was cut short."""

    def add(self, record: Record) -> None:
        if record.frame is None and (match := re.fullmatch(r"(.*)#(\d+)", record.image or "")):
            record = replace(record, image=match[1] or None, frame=int(match[2]))
        self.records.append(record)

    @contextmanager
    def sparing(self, where: str) -> Iterator[None]:
        """A fault in the block costs one record, not the file."""
        prefix = f"{self.path}: {where}: " if where else f"{self.path}: "
        try:
            yield
        except KeyError as error:
            self.problems.append(f"{prefix}{error} is absent")
        except (ValueError, TypeError, IndexError, AttributeError) as error:
            cause = error if isinstance(error, InputError) else f"malformed ({error})"
            self.problems.append(prefix + str(cause).removeprefix(f"{self.path}: "))


def check_count(count: int) -> None:
    if count > MAX_LANDMARKS:
        raise InputError(f"{count} landmarks is over the limit of {MAX_LANDMARKS}")
