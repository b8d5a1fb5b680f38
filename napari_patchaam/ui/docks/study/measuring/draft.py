"""A measurement, point or line while it is being defined."""

from dataclasses import dataclass, field
from typing import Any

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.definitions import (
    CONSTRUCTIONS,
    KINDS,
    OF_VERTEBRAE,
    Construction,
    LineName,
    Measurement,
    Scope,
)
from napari_patchaam.formats.template import Template

ROLES = {"landmarks": "point", "lines": "line", "contours": "contour", "of": "earlier measurement", "positive": "line"}


@dataclass
class Draft:
    template: Template
    original: Construction | Measurement | None = None
    kind: str = "distance"
    chosen: dict[str, list[LineName]] = field(default_factory=dict)
    """For each source that its kind takes."""

    def __post_init__(self) -> None:
        self.start(self.original.kind if self.original else self.kind)
        if self.original:
            self.chosen = {source: list(self.original.given(source)) for source in self.takes}

    @property
    def takes(self) -> dict[str, range]:
        return KINDS[self.kind].takes

    def start(self, kind: str) -> None:
        self.kind = kind
        self.chosen = {source: [] for source in self.takes}
        if kind in OF_VERTEBRAE:
            self.chosen["contours"] = [each.name for each in self.template.contours if len(each.landmarks) == 4]

    def scope(self) -> Scope:
        """What it may name: the parts before it."""
        scope = self.template.scope()
        for part in *self.template.constructions, *self.template.measurements:
            if part is self.original:
                break
            scope.admit(part)
        return scope

    def applied(self, name: str = "", **more: Any) -> tuple[Template, str]:
        """The template with it, and its name, which by default is made of what it names."""
        named = [line_title(each) for source, names in self.chosen.items() if source != "positive" for each in names]
        name = name or f"{self.kind} {', '.join(named if len(named) <= 4 else [named[0], '…', named[-1]])}"
        given: dict[str, Any] = {source: tuple(self.chosen.get(source, ())) for source in ROLES}
        fields = {**dict(self.original or ()), **given, "positive": next(iter(given["positive"]), None), **more}
        new = {**fields, "name": name, "kind": self.kind}
        renamed = {self.original.role: name} if self.original else {}
        parts = {
            each: [new if part is self.original else part.following(renamed) for part in getattr(self.template, each)]
            for each in ("constructions", "measurements")
        }
        if self.original is None:
            parts["constructions" if self.kind in CONSTRUCTIONS else "measurements"].append(new)
        return self.template.changed(**parts), name


def without(template: Template, part: Construction | Measurement) -> Template:
    if users := [each.name for each in (*template.constructions, *template.measurements) if part.role in each.needs]:
        raise InputError(f"“{users[0]}” is worked out from “{part.name}”. Remove that first.")
    constructions, measurements = (
        [each for each in parts if each != part] for parts in (template.constructions, template.measurements)
    )
    return template.changed(constructions=constructions, measurements=measurements)


def line_title(name: LineName) -> str:
    return name if isinstance(name, str) else " → ".join(name)
