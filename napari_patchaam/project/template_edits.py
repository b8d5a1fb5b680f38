"""Changes to a template, as the Landmarks dock makes them. Each gives a new template for `Project.set_template`."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import Any

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.template import Contour, Template
from napari_patchaam.project.store.naming import restricted

_OTHER_SIDE = {"right": "left", "left": "right", "r": "l", "l": "r"}
_SIDE_WORD = re.compile(r"(?<![^\W_])(right|left|[rl])(?![^\W_])", re.IGNORECASE)


def unused_name(stem: str, taken: Collection[str]) -> str:
    return next(name for number in count(1) if (name := f"{stem}_{number:02}") not in taken)


def add_point(template: Template, name: str) -> Template:
    return template.changed(landmarks=(*template.landmarks, _new_name(name, template.landmarks, "landmark")))


def add_contour(
    template: Template,
    name: str,
    size: int,
    closed: bool,
    keys: Sequence[int],
    shared: Mapping[int, str],
    smooth: bool = True,
) -> Template:
    """A contour of `size` landmarks. `keys` are positions along it, and `shared` gives those that exist already."""
    name = _new_name(name, [contour.name for contour in template.contours], "contour")
    taken = set(template.landmarks)
    fresh = (landmark for number in count(1) if (landmark := f"{name}_{number:02}") not in taken)
    names = tuple(shared.get(position) or next(fresh) for position in range(size))
    contour = Contour(
        name=name, landmarks=names, closed=closed, keys=tuple(names[key] for key in keys), smooth=smooth, label=None
    )
    return template.changed(
        landmarks=(*template.landmarks, *(landmark for landmark in names if landmark not in taken)),
        contours=(*template.contours, contour),
    )


def add_mirror_of(template: Template, contour: Contour) -> Template:
    """With a contour like it, named for the other side."""

    def other_side(found: re.Match[str]) -> str:
        word = _OTHER_SIDE[found[0].lower()]
        return word.upper() if found[0].isupper() else word.title() if found[0].istitle() else word

    taken = [each.name for each in template.contours]
    name = _SIDE_WORD.sub(other_side, contour.name)
    if name in taken:
        name = unused_name(f"{contour.name}_mirrored", taken)
    keys = [position for position, landmark in enumerate(contour.landmarks) if landmark in contour.keys]
    return add_contour(template, name, len(contour.landmarks), contour.closed, keys, {}, contour.smooth)


def insert_after(template: Template, contour: Contour, landmark: str) -> tuple[Template, str]:
    """The template with one more landmark on `contour`, and that landmark's name."""
    name = unused_name(contour.name, set(template.landmarks))

    def with_it(names: tuple[str, ...]) -> tuple[str, ...]:
        position = names.index(landmark) + 1
        return (*names[:position], name, *names[position:])

    contours = _replacing(template, contour, landmarks=with_it(contour.landmarks))
    return template.changed(landmarks=with_it(template.landmarks), contours=contours), name


def change_contour(template: Template, contour: Contour, **fields: Any) -> Template:
    return template.keeping_valid_measurements(contours=_replacing(template, contour, **fields))


def rename_landmark(template: Template, old: str, new: str) -> tuple[Template, dict[str, str]]:
    """The template, and the renames that keep the cases' points."""
    return _renaming(template, {old: _new_name(new, template.landmarks, "landmark")})


def rename_contour(template: Template, contour: Contour, new: str) -> tuple[Template, dict[str, str]]:
    """Landmarks that were named after the contour follow it."""
    new = _new_name(new, [each.name for each in template.contours], "contour")
    endings = {name: name.removeprefix(f"{contour.name}_") for name in contour.landmarks}
    renames = {
        name: f"{new}_{ending}"
        for name, ending in endings.items()
        if ending != name and f"{new}_{ending}" not in template.landmarks
    }
    contours = _replacing(template, contour, name=new)
    return _renaming(template.keeping_valid_measurements(contours=contours, renamed={contour.name: new}), renames)


def remove_landmark(template: Template, name: str) -> Template:
    return restricted(template, set(template.landmarks) - {name})


def remove_contour(template: Template, contour: Contour) -> Template:
    """Its landmarks go with it, except those that another contour shares."""
    others = tuple(each for each in template.contours if each.name != contour.name)
    gone = set(contour.landmarks).difference(*(each.landmarks for each in others))
    return restricted(template.keeping_valid_measurements(contours=others), set(template.landmarks) - gone)


def renames_in_order(template: Template, other: Template) -> dict[str, str]:
    """From its names to the other's, if that has the same contours but none of its names. Otherwise empty."""
    alike = template.topology == other.topology and set(template.landmarks).isdisjoint(other.landmarks)
    return dict(zip(template.landmarks, other.landmarks, strict=True)) if alike else {}


def with_measurements_of(template: Template, other: Template) -> Template:
    """With the other's measurements after its own, as far as it has their landmarks and their names are free."""
    added = template.keeping_valid_measurements(
        constructions=[*template.constructions, *other.constructions],
        measurements=[*template.measurements, *other.measurements],
    )
    return added if len(added.measurements) > len(template.measurements) else template


def _renaming(template: Template, renames: dict[str, str]) -> tuple[Template, dict[str, str]]:
    def anew(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(renames.get(name, name) for name in names)

    contours = tuple(
        contour.model_copy(update={"landmarks": anew(contour.landmarks), "keys": anew(contour.keys)})
        for contour in template.contours
    )
    landmarks = anew(template.landmarks)
    return template.keeping_valid_measurements(landmarks=landmarks, contours=contours, renamed=renames), renames


def _replacing(template: Template, contour: Contour, **fields: Any) -> tuple[Contour, ...]:
    return tuple(each.model_copy(update=fields) if each.name == contour.name else each for each in template.contours)


def _new_name(name: str, taken: Collection[str], kind: str) -> str:
    name = name.strip()
    if not name:
        raise InputError(f"A {kind} needs a name.")
    if name in taken:
        raise InputError(f"There is already a {kind} named {name!r}.")
    return name
