"""Templates: named landmarks in fixed order, the contours through them and what to measure, stored as JSON."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.limits import MAX_LANDMARKS
from napari_patchaam.core.shape.topology import Chain, Topology
from napari_patchaam.formats.files.atomic import write_whole
from napari_patchaam.formats.files.blame import blaming
from napari_patchaam.formats.files.text import json_bytes, read_json

VERSION = 3
OTHER_SIDE = "other:"
"""Before a landmark's name in a measurement: that of the object on the other side of the body."""
STARTERS = {"Chest": "chest.json", "Lateral cephalogram": "cephalogram.json"}

Kind = Literal["distance", "angle", "area", "length", "width", "height", "ratio", "difference"]
INPUTS: dict[str, tuple[str, range]] = {
    "distance": ("landmarks", range(2, 3)),
    "angle": ("landmarks", range(3, 5)),
    "area": ("contours", range(1, 2)),
    "length": ("contours", range(1, 2)),
    "width": ("contours", range(1, MAX_LANDMARKS)),
    "height": ("contours", range(1, MAX_LANDMARKS)),
    "ratio": ("of", range(2, 3)),
    "difference": ("of", range(2, 3)),
}
"""For each kind of measurement: the field that holds its inputs, and how many it takes."""
DIMENSIONS = {"distance": "length", "width": "length", "height": "length"}


class _Definition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _as_people_type_it(cls, fields: Any) -> Any:
        """Unknown keys are kept, so "Contours" would otherwise be passed over in silence. Null means absent."""
        if not isinstance(fields, dict):
            return fields
        known = {key: word for key in fields if (word := str(key).strip().lower()) in cls.model_fields}
        return {known.get(key, key): value for key, value in fields.items() if value is not None or key not in known}


class Contour(_Definition):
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


class Measurement(_Definition):
    name: str = Field(min_length=1)
    kind: Kind
    landmarks: tuple[str, ...] = ()
    contours: tuple[str, ...] = ()
    of: tuple[str, ...] = ()
    """The names of earlier measurements."""

    @property
    def inputs(self) -> tuple[str, ...]:
        return getattr(self, INPUTS[self.kind][0])


class Template(_Definition):
    landmarks: tuple[str, ...]
    contours: tuple[Contour, ...] = ()
    measurements: tuple[Measurement, ...] = ()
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
        dimensions: dict[str, str] = {}
        for measurement in self.measurements:
            dimensions[measurement.name] = self._dimension(measurement, dimensions)
        return self

    def _dimension(self, measurement: Measurement, earlier: Mapping[str, str]) -> str:
        """Whether it is a length, an area, an angle or a ratio. Raises if it cannot be measured."""
        title, kind, inputs = f"the measurement {measurement.name!r}", measurement.kind, measurement.inputs
        source, counts = INPUTS[kind]
        if len(inputs) not in counts:
            wanted = "at least 1" if len(counts) > 2 else " or ".join(map(str, counts))
            raise ValueError(f'{title} needs {wanted} in "{source}", not {len(inputs)}')
        closed = {contour.name: contour.closed for contour in self.contours}
        word = {"landmarks": "landmark", "contours": "contour", "of": "earlier measurement"}[source]
        known = self.measurable if source == "landmarks" else closed if source == "contours" else earlier
        if unknown := [name for name in inputs if name not in known]:
            raise ValueError(f"{title} names {unknown[0]!r}, which is no {word}")
        if kind == "area" and not closed[inputs[0]]:
            raise ValueError(f"{title} needs a closed contour, and {inputs[0]!r} is open")
        if source == "of" and earlier[inputs[0]] != earlier[inputs[1]]:
            raise ValueError(f"{title} mixes {earlier[inputs[0]]} with {earlier[inputs[1]]}")
        return earlier[inputs[0]] if kind == "difference" else DIMENSIONS.get(kind, kind)

    @property
    def measurable(self) -> tuple[str, ...]:
        """The landmarks that a measurement can name."""
        others = self.landmarks if self.objects_per_image == "pair" else ()
        return (*self.landmarks, *(OTHER_SIDE + name for name in others))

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
        """As `changed`, but measurements follow renamed landmarks and contours, and go with those that have gone."""
        template = self.changed(**{**fields, "measurements": ()})
        renamed = {side + old: side + new for old, new in (renamed or {}).items() for side in ("", OTHER_SIDE)}
        present = {"landmarks": set(template.measurable), "contours": {contour.name for contour in template.contours}}
        kept, dimensions = [], dict[str, str]()
        for measurement in map(Measurement.model_validate, fields.get("measurements", self.measurements)):
            follow = {
                source: tuple(
                    new if (new := renamed.get(old)) in names else old for old in getattr(measurement, source)
                )
                for source, names in present.items()
            }
            measurement = measurement.model_copy(update=follow)
            try:
                dimensions[measurement.name] = template._dimension(measurement, dimensions)
            except ValueError:
                continue
            kept.append(measurement)
        return template.changed(measurements=kept)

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
    return {title: Template.load(Path(__file__).parent / "starters" / name) for title, name in STARTERS.items()}
