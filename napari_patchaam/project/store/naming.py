"""Changing the template without touching a case file: cases hold landmarks by key, and a key outlives its name."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import chain, count

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.storage.project_file import Naming
from napari_patchaam.formats.template import Template

from .case import digest_of


def renamed(naming: Naming, template: Template, renames: Mapping[str, str] | None = None) -> Naming:
    """`naming` for a new template. `renames` maps old names to new; any other new name is a new landmark."""
    renames = renames or {}
    old = dict(zip(naming.template.landmarks, naming.keys, strict=True))
    for before, after in renames.items():
        if before not in old or after not in template.landmarks:
            raise InputError(f"cannot rename {before!r} to {after!r}: the templates lack one of these landmarks")
    keys = {name: key for name, key in old.items() if name not in renames}
    keys |= {after: old[before] for before, after in renames.items()}

    # A removed landmark gets its points back only in the same role: the third point of a contour that was
    # drawn again with more points lies somewhere else.
    returning = {role: key for key, role in naming.retired.items()}
    taken = {*naming.keys, *naming.retired}
    for name, role in _roles(template).items():
        if name not in keys:
            fresh = (key for key in chain([name], (f"{name}~{n}" for n in count(2))) if key not in taken)
            keys[name] = returning.get(role) or next(fresh)
            taken.add(keys[name])

    live = tuple(keys[name] for name in template.landmarks)
    retired = naming.retired | {old[name]: role for name, role in _roles(naming.template).items()}
    for key in live:
        retired.pop(key, None)
    return Naming(template=template, keys=live, retired=retired)


def restricted(template: Template, names: Collection[str]) -> Template:
    """The template with only the given landmarks."""
    if len(names) == len(template.landmarks):
        return template
    contours = []
    for contour in template.contours:
        kept = {part: tuple(n for n in getattr(contour, part) if n in names) for part in ("landmarks", "keys")}
        if len(kept["landmarks"]) >= 2:
            closed = contour.closed and len(kept["landmarks"]) > 2
            contours.append(contour.model_copy(update={**kept, "closed": closed}))
    landmarks = tuple(name for name in template.landmarks if name in names)
    return template.keeping_valid_measurements(landmarks=landmarks, contours=tuple(contours))


def _roles(template: Template) -> dict[str, str]:
    contours = defaultdict(list)
    for contour in template.contours:
        digest = digest_of(contour.landmarks)
        for name in contour.landmarks:
            contours[name].append(digest)
    return {name: digest_of(name, sorted(contours[name])) for name in template.landmarks}
