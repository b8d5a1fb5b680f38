"""What every landmark format is read into and written from."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Calibration
from napari_patchaam.core.limits import MAX_LANDMARKS
from napari_patchaam.formats.files.text import number
from napari_patchaam.formats.images.pixels import ImageInfo
from napari_patchaam.formats.template import Template

from .conventions import PLAIN, Conventions, Unsettled
from .identity import Identity
from .provenance import KEY, Declaration, Provenance, Status

PLACEHOLDERS = (0, 9999, 99999)
"""Written for both coordinates of a point that is missing, as is any whole number below 0."""
PADDING = 1e30
"""Beyond this lie the extremes of single precision, with which arrays are padded."""
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
"""What Label Studio puts before the name of a file that it is given."""


class NotLandmarks(InputError):
    """The file is of another kind altogether, rather than a faulty landmark file."""


class UnknownColumns(NotLandmarks, Unsettled):
    """A table that may hold landmarks, if the user says where."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "columns", ("image=1,name=2,x=3,y=4", "the like"), "to say which column is which")


class Polyline(NamedTuple):
    """A line or outline through some of a record's points."""

    name: str | None
    indices: tuple[int, ...]
    closed: bool = False
    label: int | None = None
    """Its value in a label mask; 0 for a hole."""
    corners: tuple[int, ...] | None = None
    """Where among `indices` a smooth one may have a kink. None for a polygon."""

    @property
    def edges(self) -> Iterator[tuple[int, int]]:
        return pairwise(self.indices + self.indices[: self.closed])


@dataclass(frozen=True, eq=False)
class Record:
    """The landmarks of one object in one image, as a file has them."""

    xy: np.ndarray
    """(K, 2) x, y; NaN for a missing point."""
    names: tuple[str | None, ...] = ()
    """One for each point, or empty."""
    parts: tuple[Polyline, ...] = ()
    subsets: tuple[Sequence[int], ...] = ()
    """Sets of points that also make sense alone, such as a TPS specimen without its curves."""
    ordered: bool = True
    """False if the points are merely in the order in which someone drew them."""
    traced: bool = False
    """Its outlines come from a mask or a segmentation, so their vertices are not landmarks."""
    image: str | None = None
    frame: int | None = None
    position: tuple[int, int, int] | None = None
    """ImageJ's time point, slice and channel, from 0. Only the image can tell which frame that is."""
    z: np.ndarray | None = None
    """(K,) for points in 3D Slicer's space. Only the image can tell where in it they lie."""
    size: tuple[int, int] | None = None
    """(rows, columns) of the image, as the file states it."""
    scale: float | None = None
    """TPS's length of a pixel, in a unit that the file does not name."""
    remarks: Mapping[str, str] = field(default_factory=dict)
    """TPS's other lines, such as ID and VARIABLES."""
    identity: Identity = field(default_factory=Identity)
    declared: Declaration | None = None
    provenance: Provenance = None  # type: ignore[assignment]
    """If it is not given, it is worked out at once: converting the points would hide it."""
    image_path: Path | None = None
    info: ImageInfo | None = None
    """With `image_path`, the image itself, once it is found."""
    calibration: Calibration | None = None
    """A pixel size that the file or the user gives in place of the image's."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "xy", np.asarray(self.xy, float).reshape(-1, 2))
        if len(self.xy) > MAX_LANDMARKS:  # A free-hand outline may have any number of vertices.
            check_count(len(self.xy) - sum(len(part.indices) for part in self.parts))
        if np.isinf(self.xy).any():
            raise InputError("a coordinate is infinite")
        blank = np.isnan(self.xy)
        if (halves := np.flatnonzero(blank[:, 0] != blank[:, 1])).size:
            raise InputError(f"the landmark {self.labels[halves[0]]!r} has only one of x and y")
        if self.provenance is None:
            # Of an outline's thousands of vertices, some bear the signature of predictions by chance.
            declared = self.declared or (Declaration(Status.ACCEPTED) if self.traced else None)
            object.__setattr__(self, "provenance", Provenance.of(self.xy, declared))

    @classmethod
    def of(cls, points: np.ndarray, template: Template, **fields: Any) -> Self:
        if np.shape(points) != (len(template.landmarks), 2):
            raise InputError(f"points of shape {np.shape(points)} for a template of {len(template.landmarks)}")
        chains = zip(template.contours, template.topology.chains, strict=True)
        parts = tuple(Polyline(c.name, chain.indices, c.closed, c.label, chain.corners) for c, chain in chains)
        return cls(np.asarray(points)[:, ::-1], template.landmarks, parts, **fields)

    @classmethod
    def of_shapes(cls, shapes: Sequence[DrawnShape], **fields: Any) -> Self:
        names: list[str | None] = []
        parts = []
        for name, xy, closed in shapes:
            if len(xy) > 1 and (name or closed is not None):
                parts.append(Polyline(name, tuple(range(len(names), len(names) + len(xy))), bool(closed)))
            names += [name if len(xy) == 1 else None] * len(xy)
        ordered = len(shapes) == 1 or not any(shape.name for shape in shapes)
        return cls(
            np.concatenate([shape.xy for shape in shapes]), tuple(names), tuple(parts), ordered=ordered, **fields
        )

    def as_outline(self) -> Record:
        """Bare points, taken for the vertices of one free-hand outline."""
        vertices = tuple(np.flatnonzero(np.isfinite(self.xy[:, 0])).tolist())
        if self.parts or not self.is_bare or not vertices:
            return self
        return replace(self, names=(), parts=(Polyline("outline", vertices, True),), traced=True)

    @property
    def is_bare(self) -> bool:
        """Its points have no names, or only numbers."""
        return all(name is None or name.isdecimal() for name in self.names)

    def shapes(self) -> Iterator[DrawnShape]:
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
                yield DrawnShape(part.name, self.xy[list(part.indices)], part.closed)
            elif not drawn[index]:
                yield DrawnShape(labels[index], self.xy[[index]], None)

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

    def declaration(self) -> dict[str, Any]:
        """For a JSON format; empty if the points are accepted."""
        return {} if self.provenance.accepted else {KEY: self.provenance.fields(self.xy)}

    @property
    def pixel_size(self) -> Calibration:
        return self.calibration or (self.info.calibration if self.info else Calibration())

    @property
    def image_shape(self) -> tuple[int, int] | None:
        return self.info.shape if self.info else self.size


class DrawnShape(NamedTuple):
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
    states_unit: bool = False
    """Its unit is beyond doubt: a header names it, or its program knows no other."""
    may_be_mm: bool = False
    """Its program writes mm, without saying so, for an image that has a pixel size."""
    named_after_image: bool = False
    """The file's own name comes before the name in it, which does not follow when both files are renamed."""
    problems: list[InputError] = field(default_factory=list)
    """One for each record that was left out."""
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
        try:
            yield
        except InputError as error:
            self.problems.append(error.within(self.path, where).with_traceback(None))
        except KeyError as error:
            self.problems.append(InputError(f"{error} is absent").within(self.path, where))
        except (ValueError, TypeError, IndexError, AttributeError) as error:
            self.problems.append(InputError(f"malformed ({error})").within(self.path, where))

    def where(self, record: Record) -> str:
        """What tells a record from the file's others, in a message."""
        return record.title if len(self.records) > 1 else ""


def is_placeholder(xy: np.ndarray) -> np.ndarray:
    """(K,) which points stand for "missing", in formats that must have two numbers for each."""
    x, y = xy.T
    return ((x == y) & (np.isin(x, PLACEHOLDERS) | ((x < 0) & (x == x.round())))) | (np.abs(xy) > PADDING).any(axis=1)


def without_placeholders(xy: ArrayLike) -> np.ndarray:
    points = np.array(xy, float).reshape(-1, 2)
    points[is_placeholder(points)] = np.nan
    return points


def stated_size(height: Any, width: Any) -> tuple[int, int] | None:
    return (int(number(height)), int(number(width))) if height and width else None


def check_count(count: int) -> None:
    if count > MAX_LANDMARKS:
        raise InputError(f"{count} landmarks is over the limit of {MAX_LANDMARKS}")
