"""What a template can say about measuring: points and lines built on its landmarks, and the values read from them.

They are plain data, of the kinds in `KINDS`. Nothing in them is ever run as code.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from napari_patchaam.core.limits import MAX_LANDMARKS

LineName = str | tuple[str, str]
"""A constructed line, or the two points that a line runs from and to."""
SOURCES = ("landmarks", "lines", "contours", "of", "positive")
ONE, TWO, OPTIONAL = range(1, 2), range(2, 3), range(2)


def _at_least(count: int) -> range:
    return range(count, MAX_LANDMARKS + 1)


class Kind(NamedTuple):
    gives: str
    """A point, a line or the dimension of a value; empty for that of its inputs."""
    takes: dict[str, range]
    """How many from each of `SOURCES`."""


CONSTRUCTIONS = {
    "centroid": Kind("point", {"landmarks": _at_least(2)}),
    "crossing": Kind("point", {"lines": TWO}),
    "foot": Kind("point", {"landmarks": ONE, "lines": ONE}),
    "circle centre": Kind("point", {"landmarks": _at_least(3)}),
    "line": Kind("line", {"landmarks": _at_least(2)}),
    "parallel": Kind("line", {"landmarks": ONE, "lines": ONE}),
    "perpendicular": Kind("line", {"landmarks": ONE, "lines": ONE, "positive": ONE}),
    "horizontal": Kind("line", {"landmarks": ONE, "positive": ONE}),
    "vertical": Kind("line", {"landmarks": ONE}),
}
VALUES = {
    "distance": Kind("length", {"landmarks": TWO, "positive": OPTIONAL}),
    "angle": Kind("angle", {"landmarks": range(3, 5)}),
    "angle between lines": Kind("angle", {"lines": TWO, "positive": OPTIONAL}),
    "distance from line": Kind("length", {"landmarks": ONE, "lines": ONE, "positive": OPTIONAL}),
    "distance along line": Kind("length", {"landmarks": TWO, "lines": ONE}),
    "radius": Kind("length", {"landmarks": _at_least(3)}),
    "area": Kind("area", {"contours": ONE}),
    "length": Kind("length", {"contours": ONE}),
    "width": Kind("length", {"contours": _at_least(1)}),
    "height": Kind("length", {"contours": _at_least(1)}),
    "least gap": Kind("length", {"contours": TWO}),
    "mean gap": Kind("length", {"contours": TWO}),
    "main curve": Kind("angle", {"contours": _at_least(2)}),
    "curve above": Kind("angle", {"contours": _at_least(2)}),
    "curve below": Kind("angle", {"contours": _at_least(2)}),
    "apex": Kind("length", {"contours": _at_least(2)}),
    "ratio": Kind("ratio", {"of": TWO}),
    "difference": Kind("", {"of": TWO}),
    "sum": Kind("", {"of": _at_least(2)}),
    "largest": Kind("", {"of": _at_least(2)}),
}
KINDS = CONSTRUCTIONS | VALUES
OF_VERTEBRAE = ("main curve", "curve above", "curve below", "apex")
"""Their contours are a row of bodies, each of four corners clockwise from the top left."""


class Definition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _as_people_type_it(cls, fields: Any) -> Any:
        """Unknown keys are kept, so "Contours" would otherwise be passed over in silence. Null means absent."""
        if not isinstance(fields, dict):
            return fields
        known = {key: word for key in fields if (word := str(key).strip().lower()) in cls.model_fields}
        return {known.get(key, key): value for key, value in fields.items() if value is not None or key not in known}


class Part(Definition):
    name: str = Field(min_length=1)
    kind: str
    landmarks: tuple[str, ...] = ()
    """Or constructed points."""
    lines: tuple[LineName, ...] = ()
    contours: tuple[str, ...] = ()
    of: tuple[str, ...] = ()
    """The names of earlier measurements."""
    positive: LineName | None = None
    """The direction that counts as positive. As it is given by landmarks, a sign holds in a mirror too."""

    @property
    def role(self) -> tuple[str, str]:
        """As it stands in the `needs` of others."""
        return KINDS[self.kind].gives if self.kind in CONSTRUCTIONS else "earlier measurement", self.name

    def given(self, source: str) -> tuple[Any, ...]:
        """Nothing from a source that its kind does not take."""
        if source not in KINDS[self.kind].takes:
            return ()
        return tuple(filter(None, [self.positive])) if source == "positive" else getattr(self, source)

    @property
    def needs(self) -> list[tuple[str, str]]:
        """What it names: each a "point", "line", "contour" or "earlier measurement", and its name."""
        lines = [*self.given("lines"), *self.given("positive")]
        ends = [end for line in lines if isinstance(line, tuple) for end in line]
        names: dict[str, Sequence[LineName]] = {
            "point": [*self.given("landmarks"), *ends],
            "line": [line for line in lines if isinstance(line, str)],
            "contour": self.given("contours"),
            "earlier measurement": self.given("of"),
        }
        return [(what, str(name)) for what, each in names.items() for name in each]

    def following(self, renamed: Mapping[tuple[str, str], str]) -> Self:
        """With the new names of its `needs`."""

        def anew(what: str, names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(renamed.get((what, name), name) for name in names)

        def line_anew(line: LineName) -> Any:
            return anew("point", line) if isinstance(line, tuple) else renamed.get(("line", line), line)

        fields = {
            "landmarks": anew("point", self.landmarks),
            "lines": tuple(map(line_anew, self.lines)),
            "contours": anew("contour", self.contours),
            "of": anew("earlier measurement", self.of),
            "positive": self.positive and line_anew(self.positive),
        }
        return self.model_copy(update=fields)


class Construction(Part):
    kind: Literal[tuple(CONSTRUCTIONS)]  # type: ignore[valid-type]


class NormalRange(Definition):
    """Lengths are in mm, areas in mm² and angles in degrees."""

    low: FiniteFloat | None = None
    high: FiniteFloat | None = None
    source: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low is None and self.high is None:
            raise ValueError('a normal range needs "low" or "high"')
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError(f"a normal range cannot run from {self.low:g} down to {self.high:g}")
        return self

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"up to {self.high:g}" if self.low is None else f"from {self.low:g}"
        return f"{self.low:g} to {self.high:g}".replace("-", "−")


class Measurement(Part):
    kind: Literal[tuple(VALUES)]  # type: ignore[valid-type]
    normal_range: NormalRange | None = None
    drawn: bool = True
    """On the image and in figures."""


class Scope:
    """What the next construction or measurement of a template may name."""

    def __init__(self, points: tuple[str, ...], contours: Mapping[str, tuple[int, bool]]) -> None:
        """`contours` gives each one's number of landmarks, and whether it is closed."""
        self._contours = contours
        self.known = dict.fromkeys([*(("point", name) for name in points), *(("contour", c) for c in contours)], "")
        """With the dimension of each value."""

    def names(self, what: str) -> list[str]:
        return [name for role, name in self.known if role == what]

    def admit(self, part: Part) -> None:
        """Raises `ValueError` if it cannot be worked out from what is known."""
        kind, title = KINDS[part.kind], f"the {type(part).__name__.lower()} {part.name!r}"
        if part.role in self.known:
            raise ValueError(f"{title} has a name that is taken")
        for source, counts in kind.takes.items():
            if (count := len(part.given(source))) not in counts:
                wanted = f"at least {counts[0]}" if len(counts) > 2 else " or ".join(map(str, counts))
                raise ValueError(f'{title} needs {wanted} in "{source}", not {count}')
        for what, name in part.needs:
            if (what, name) not in self.known:
                raise ValueError(f"{title} names {name!r}, which is no {'landmark' if what == 'point' else what}")
        if part.kind == "area" and not self._contours[part.contours[0]][1]:
            raise ValueError(f"{title} needs a closed contour, and {part.contours[0]!r} is open")
        if part.kind in OF_VERTEBRAE and (odd := [name for name in part.contours if self._contours[name][0] != 4]):
            raise ValueError(f"{title} needs contours of four corners, and {odd[0]!r} is none")
        dimensions = sorted({self.known[need] for need in part.needs if need[0] == "earlier measurement"})
        if len(dimensions) > 1:
            raise ValueError(f"{title} mixes {dimensions[0]} with {dimensions[1]}")
        self.known[part.role] = kind.gives or dimensions[0]

    def admits(self, part: Part) -> bool:
        try:
            self.admit(part)
        except ValueError:
            return False
        return True
