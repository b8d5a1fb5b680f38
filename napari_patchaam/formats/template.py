"""Templates: named landmarks in fixed order, the contours through them and what to measure, stored as JSON."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, FiniteFloat, ValidationError, model_validator

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.limits import MAX_LANDMARKS
from napari_patchaam.core.shape.topology import Chain, Topology
from napari_patchaam.formats.definitions import Construction, Definition, Measurement, Scope
from napari_patchaam.formats.files.atomic import write_whole
from napari_patchaam.formats.files.blame import blaming
from napari_patchaam.formats.files.text import json_bytes, read_json

VERSION = 3
OTHER_SIDE = "other:"
"""Before a landmark's name in a measurement: that of the object on the other side of the body."""
STARTERS = {
    "Chest": "chest.json",
    "Spine": "spine.json",
    "Lateral cephalogram": "cephalogram.json",
    "Full cephalogram": "full_cephalogram.json",
    "Pelvis": "pelvis.json",
    "Long leg": "long_leg.json",
}

XY = tuple[FiniteFloat, FiniteFloat]


class Contour(Definition):
    name: str
    landmarks: tuple[str, ...] = Field(min_length=2)
    closed: bool = False
    keys: tuple[str, ...] = ()
    """Its anatomical key points; the other landmarks are spaced evenly between them."""
    smooth: bool = False
    """A curve through its landmarks, with corners only at its key points; otherwise a polygon."""
    label: int | None = Field(None, ge=0)
    """Its value in label masks; 0 for a hole."""

    @property
    def corners(self) -> tuple[int, ...] | None:
        return tuple(i for i, name in enumerate(self.landmarks) if name in self.keys) if self.smooth else None


class LandmarkNote(Definition):
    """What tells the user where a landmark goes."""

    landmark: str
    also: tuple[str, ...] = ()
    """Its usual names. The first is its label in figures."""
    definition: str = ""
    at: XY | None = None
    """Its place on the schematic."""


class Template(Definition):
    landmarks: tuple[str, ...]
    contours: tuple[Contour, ...] = ()
    constructions: tuple[Construction, ...] = ()
    measurements: tuple[Measurement, ...] = ()
    landmark_notes: tuple[LandmarkNote, ...] = ()
    schematic_strokes: tuple[tuple[XY, ...], ...] = ()
    """Curves that sketch the anatomy around the notes' places."""
    objects_per_image: Literal["one", "pair", "many"] = "one"
    """A pair is a right one and a left one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.landmarks) > MAX_LANDMARKS:
            raise ValueError(f"{len(self.landmarks)} landmarks is over the limit of {MAX_LANDMARKS}")
        if not all(name.strip() for name in self.landmarks):
            raise ValueError("a landmark has no name")
        _check_unique("landmark", self.landmarks)
        _check_unique("contour", (contour.name for contour in self.contours))
        _check_unique("measurement", (measurement.name for measurement in self.measurements))
        known = set(self.landmarks)
        for contour in self.contours:
            if unknown := set(contour.landmarks) - known:
                raise ValueError(f"the contour {contour.name!r} names the unknown landmark {min(unknown)!r}")
        scope = self.scope()
        for part in *self.constructions, *self.measurements:
            scope.admit(part)
        return self

    def scope(self) -> Scope:
        """Before any construction."""
        return Scope(self.measurable, {each.name: (len(each.landmarks), each.closed) for each in self.contours})

    def note_on(self, landmark: str) -> LandmarkNote | None:
        return next((note for note in self.landmark_notes if note.landmark == landmark), None)

    @property
    def measurable(self) -> tuple[str, ...]:
        """The landmarks that a measurement can name."""
        others = self.landmarks if self.objects_per_image == "pair" else ()
        return (*self.landmarks, *(OTHER_SIDE + name for name in others))

    @property
    def key_points(self) -> list[int]:
        """The indices of those that stand out from other landmarks of their contour."""
        keys = {key for c in self.contours if len(c.keys) < len(c.landmarks) for key in c.keys}
        return [index for index, name in enumerate(self.landmarks) if name in keys]

    @property
    def topology(self) -> Topology:
        index = {name: i for i, name in enumerate(self.landmarks)}
        chains = (Chain(tuple(index[name] for name in c.landmarks), c.closed, c.corners) for c in self.contours)
        return Topology(len(self.landmarks), tuple(chains))

    @classmethod
    def checked(cls, /, **fields: Any) -> Self:
        """As the constructor, but a fault is an `InputError` of one line."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            where = " ".join(str(step + 1 if isinstance(step, int) else step) for step in first["loc"])
            cause = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{where}: {cause}" if where else cause) from error

    def changed(self, **fields: Any) -> Self:
        return self.checked(**{**dict(self), **fields})

    def keeping_valid_measurements(self, renamed: Mapping[str, str] | None = None, **fields: Any) -> Self:
        """As `changed`, but what names a landmark or contour follows its new name, and goes if it has gone."""
        bare = self.changed(**{**fields, "constructions": (), "measurements": ()})
        scope, renamed = bare.scope(), renamed or {}
        new_names = {
            (what, side + old): side + new
            for old, new in renamed.items()
            for what, side in (("point", ""), ("point", OTHER_SIDE), ("contour", ""))
            if (what, side + new) in scope.known
        }
        kept: dict[str, Any] = {}
        for field, kind in ("constructions", Construction), ("measurements", Measurement):
            parts = (kind.model_validate(each).following(new_names) for each in fields.get(field, getattr(self, field)))
            kept[field] = [part for part in parts if scope.admits(part)]
        names = (new_names.get(("point", note.landmark), note.landmark) for note in bare.landmark_notes)
        notes = (
            note.model_copy(update={"landmark": name}) for note, name in zip(bare.landmark_notes, names, strict=True)
        )
        return bare.changed(**kept, landmark_notes=[note for note in notes if ("point", note.landmark) in scope.known])

    def measuring_as(self, other: Template) -> Self:
        """With those of the other's measurements that it has the landmarks for, in place of its own."""
        return self.keeping_valid_measurements(constructions=other.constructions, measurements=other.measurements)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        fields = read_json(path)
        with blaming(path):
            if not isinstance(fields, dict):
                raise InputError('not a template: it should be an object with "landmarks"')
            if str(version := fields.pop("template_version", VERSION)) not in map(str, range(1, VERSION + 1)):
                raise InputError(f"template version {version} is newer than this program reads; update napari-patchaam")
            try:
                return cls.checked(**fields)
            except InputError as error:
                raise InputError(f"not a usable template: {error}") from error

    def save(self, path: str | Path) -> None:
        write_whole(
            path, json_bytes({"template_version": VERSION, **self.model_dump(mode="json", exclude_defaults=True)})
        )


def _check_unique(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"the {what} {name!r} is listed {count} times")


def starter_templates() -> dict[str, Template]:
    return {title: _starter(name) for title, name in STARTERS.items()}


def described(template: Template) -> Template:
    """The one whose notes and schematic apply: itself, or else a starter with the same landmarks."""
    starters = () if template.landmark_notes else starter_templates().values()
    return next((each for each in starters if each.landmarks == template.landmarks), template)


@cache
def _starter(name: str) -> Template:
    return Template.load(Path(__file__).parent / "starters" / name)
