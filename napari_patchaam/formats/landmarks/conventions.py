"""How a landmark file's numbers are meant, and asking the user where the file does not say."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal, Self

from napari_patchaam.core.errors import InputError

Unit = Literal["px", "mm", "percent", "fraction", "slicer"]
Match = Literal["names", "order", "outlines"]
AXIS_CONVENTIONS = frozenset({"origin", "unit", "y_up"})
CORNER = 0.4
"""Per cent or mm, taken for pixels, leave the whole shape this near to the origin, as a share of the image's sides."""
UNIT_NAMES = {
    "px": "pixels",
    "mm": "mm",
    "percent": "per cent of the image",
    "fraction": "fractions of the image",
    "slicer": "3D Slicer's mm",
}


@dataclass(frozen=True)
class Conventions:
    """None leaves the choice to the file."""

    origin: float | None = None
    """The coordinate of the first pixel's centre: 0, 1, or 0.5 for tools that count from its corner."""
    unit: Unit | None = None
    y_up: bool | None = None
    match: Match | None = None
    """By names, as usual; "order" ignores them; "outlines" spaces the landmarks evenly along free-hand outlines."""
    orientation: Literal["upright", "stored"] | None = None
    """Whether the tool that placed the points heeded the image's EXIF or TIFF orientation."""
    stated_size: Literal["scale", "ignore"] | None = None
    """What to do if the file states another size for the image than it has."""
    pair: Literal["name", "order"] | None = None
    """Records find their images by file name alone, or in the folder's order."""
    scale_unit: Literal["mm", "cm"] | None = None
    """Of TPS's SCALE."""
    columns: str | None = None
    """Which column of a table is which, as in "image=1,name=2,x=3,y=4"."""

    def over(self, defaults: Conventions) -> Self:
        unset = [field.name for field in fields(self) if getattr(self, field.name) is None]
        return replace(self, **{name: getattr(defaults, name) for name in unset})

    def without(self, names: frozenset[str]) -> Self:
        return replace(self, **dict.fromkeys(names))

    def describe(self) -> str:
        return f"{UNIT_NAMES[self.unit or 'px']}, counted from {self.origin or 0:g}, y {'up' if self.y_up else 'down'}"


PLAIN = Conventions(origin=0, unit="px", y_up=False)
UPRIGHT, STORED = replace(PLAIN, orientation="upright"), replace(PLAIN, orientation="stored")
AS_THE_FORMAT_HAS_IT = Conventions()


class Unsettled(InputError):
    """The file can be read once the user has made a setting: one of `Conventions`, "spacing" or "image_height"."""

    def __init__(self, cause: str, setting: str = "", choices: tuple[str, ...] = (), condition: str = "") -> None:
        super().__init__(cause)
        self.setting, self.choices, self.condition = setting, choices, condition

    def __str__(self) -> str:
        return self.advising(f"use {flag_of(self.setting)} {either(self.choices)}".strip())

    def advising(self, action: str) -> str:
        """The message, with each interface's own way to make the setting."""
        return f"{super().__str__()}; {', '.join(filter(None, [self.condition, action]))}"


def either(choices: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(choices[:-1]), *choices[-1:]]))


def flag_of(setting: str) -> str:
    return "--" + setting.removesuffix("_up").replace("_", "-")
