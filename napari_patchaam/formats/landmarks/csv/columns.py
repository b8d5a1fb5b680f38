"""Finding the header of a landmark table, and what its columns mean."""

import re
import unicodedata
from dataclasses import dataclass, field
from itertools import takewhile

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.tables import TableRow
from napari_patchaam.formats.files.text import folded, is_number, number
from napari_patchaam.formats.images.reading import IMAGE_ENDINGS
from napari_patchaam.formats.landmarks import provenance
from napari_patchaam.formats.landmarks.conventions import UNIT_NAMES
from napari_patchaam.formats.landmarks.records import NotLandmarks

ROLES = {
    "x": ("x", "col", "column", "x coordinate", "x coord", "x position", "pos x", "position x", "coord x"),
    "y": ("y", "row", "y coordinate", "y coord", "y position", "pos y", "position y", "coord y"),
    "z": ("z",),
    "name": ("name", "landmark", "landmark name", "point name", "keypoint", "bodypart", "point", "lm", "landmark id"),
    "image": (
        *("image", "image name", "image file", "image path", "image id", "img", "file", "filename", "file name"),
        *("path", "case", "case id", "specimen", "specimen id", "subject", "patient", "patient id", "sample"),
    ),
    "label": ("label", "id"),
    "frame": ("frame",),
    "slice": ("slice",),
    "contour": ("contour", "curve", "structure"),
    **{title: (folded(title),) for title in (*provenance.COLUMNS, provenance.KEY)},
    "channel": ("ch",),
    "object": ("object", "object id", "instance", "instance id", "individual"),
    "side": ("side", "laterality"),
    "observer": ("observer", "rater", "annotator", "reader", "examiner", "operator"),
    "round": ("round", "repeat", "repetition", "replicate", "trial", "reading"),
    "visible": ("visible", "visibility", "is visible", "vis", "v", "present"),
    "missing": ("missing", "is missing", "absent"),
    "width": ("image width", "img width", "imagewidth", "original width", "orig width", "img w", "image w", "width"),
    "height": (
        *("image height", "img height", "imageheight", "original height", "orig height", "img h", "image h"),
        "height",
    ),
    "shape": ("shape type",),
    "index": ("index",),
}
UNITS = {
    "px": "px|pixels?",
    "mm": "mm",
    "percent": "%|percent|pct",
    "fraction": "fraction|frac|norm|normali[sz]ed|rel|relative",
    "cm": "cm",
    "µm": "[µμu]m",
    "inches": "inch|inches",
}
"""By their spellings. The first four can be read."""
UNIT = re.compile(rf"[ _]*[(\[]?(?<![^\W_])({'|'.join(UNITS.values())})[)\]]?$", re.IGNORECASE)
IMAGE_SIZE = re.compile(r"(image |img )(size|shape|dims?|dimensions?)")
NO_LANDMARK = re.compile(
    r"(image|img|pixel|px|voxel|imager pixel)? ?(spacing|resolution|res|scale|size|dims?|dpi|pitch|zoom|magnification)"
    r"( \w*m)?|(mm|um|px|pixels?) per \w+"
)
"""Pairs of columns, such as spacing_x and spacing_y, that describe the image."""
WIDE = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<name>.+?)[ _.:-](?P<axis>[xyz])",
        r"(?P<axis>[xyz])[ _.:-](?P<name>.+)",
        r"(?P<axis>[xyz])(?P<name>\d+)",
        r"(?P<name>.*[^\W_])(?P<axis>[xyz])",
    )
]


@dataclass
class Columns:
    roles: dict[str, int] = field(default_factory=dict)
    pairs: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For one row per image: each landmark's x and y columns."""
    visibility: dict[str, int] = field(default_factory=dict)
    """And the column that says whether it can be seen, where there is one."""
    axes: list[int] = field(default_factory=list)
    """napari's axis-0, axis-1 and so on."""
    header: list[str] = field(default_factory=list)
    width: int = 0
    unit: str | None = None
    imagej: bool = False


def with_header(rows: list[TableRow]) -> tuple[Columns, list[TableRow]] | None:
    """The columns and the rows of data, if a header names x and y. A title may stand above it."""
    for place, row in enumerate(rows[:50]):
        if columns := _from_header(_under_names(row.cells, rows[place - 1].cells if place else [])):
            header, data = [*map(folded, row.cells)], rows[place + 1 :]
            data = [r for r in data if r.cells[0] != row.cells[0] or [*map(folded, r.cells)] != header]
            if data and all(cell in ("", "-") or UNIT.fullmatch(cell.lower()) for cell in data[0].cells):
                units = data.pop(0).cells + [""] * len(header)
                titles = [f"{title} {unit.strip('-')}".strip() for title, unit in zip(row.cells, units, strict=False)]
                columns.unit = (_from_header(titles) or columns).unit
            return columns, data
    return None


def is_count(cells: list[str]) -> bool:
    """From 0 or 1, as pandas and R number rows and columns."""
    numbers = [number(cell) for cell in takewhile(is_number, cells)]
    return any(numbers == [*range(start, start + len(cells))] for start in (0, 1))


def is_file_name(text: str) -> bool:
    return text.lower().endswith(tuple(IMAGE_ENDINGS))


def _under_names(cells: list[str], above: list[str]) -> list[str]:
    """A header of x, y, x, y and so on takes the landmarks' names from the row above, or else numbers them."""
    axes = [cell.lower() for cell in cells]
    xs, ys = ([column for column, cell in enumerate(axes) if cell == axis] for axis in "xy")
    if len(xs) < 2 or len(xs) != len(ys) or "z" in axes:
        return cells
    above = above + [""] * (len(cells) - len(above))
    names = [above[min(pair)] for pair in zip(xs, ys, strict=True)]
    if not all(names) or len(set(names)) < len(names):
        names, above = [str(place) for place in range(1, len(xs) + 1)], [""] * len(cells)
    titles = [cell or over for cell, over in zip(cells, above, strict=False)]
    for x, y, name in zip(xs, ys, names, strict=True):
        titles[x], titles[y] = f"{name}_x", f"{name}_y"
    return titles


def _plain_titles(cells: list[str]) -> list[str]:
    titles = [folded(cell.lstrip("#").replace("-", " ")) for cell in cells]
    plain = [UNIT.sub("", title) for title in titles]
    for column, title in enumerate(titles):  # Where a table has both pixels and mm, the pixels count.
        if _unit(title) not in (None, "px") and plain.count(plain[column]) > 1:
            plain[column] = title
    return plain


def roles_by_title(cells: list[str]) -> dict[str, int]:
    plain = _plain_titles(cells)
    found = {role: next((word for word in words if word in plain), None) for role, words in ROLES.items()}
    return {role: plain.index(word) for role, word in found.items() if word}


def _from_header(cells: list[str]) -> Columns | None:
    plain = _plain_titles(cells)
    if "centroid size" in plain and "mirrored" in plain:
        raise NotLandmarks("this is a table of aligned shapes, not of landmarks on images")
    columns = Columns(roles_by_title(cells), header=cells, width=len(cells))
    for role, column in columns.roles.items():
        if role in ("x", "y", "name", "image") and (count := plain.count(plain[column])) > 1:
            raise InputError(f"there are {count} columns named {plain[column]!r}")
    while (axis := f"axis {len(columns.axes)}") in plain:
        columns.axes.append(plain.index(axis))
    if len(columns.axes) >= 2:
        columns.roles["y"], columns.roles["x"] = columns.axes[-2:]
    if {"x", "y"} <= columns.roles.keys():
        coordinates = [columns.roles["x"], columns.roles["y"]]
        numbered = {"X", "Y"} <= {*cells} and not cells[0]
        measured = not {"area", "mean", "xm", "stddev"}.isdisjoint(plain)
        columns.imagej = (numbered or measured) and "name" not in columns.roles
    elif pairs := named_pairs(cells):
        _take_pairs(columns, pairs, plain)
        coordinates = [column for pair in columns.pairs.values() for column in pair]
    else:
        return None
    columns.unit = unit_of([cells[column] for column in coordinates])
    return columns


def unit_of(titles: list[str]) -> str | None:
    """That of the coordinates, if their titles name one."""
    units = set(filter(None, (_unit(folded(title.replace("-", " "))) for title in titles)))
    if len(units) > 1 or units - set(UNIT_NAMES):
        raise InputError(f"its coordinates are in {' and '.join(sorted(units))}; they must all be pixels or all mm")
    return next(iter(units), None)


def _unit(title: str) -> str | None:
    match = UNIT.search(title)
    return match and next(unit for unit, spellings in UNITS.items() if re.fullmatch(spellings, match[1], re.I))


def _take_pairs(columns: Columns, pairs: dict[str, tuple[int, int]], titles: list[str]) -> None:
    column_of = {title: column for column, title in enumerate(titles)}
    for name, pair in pairs.items():
        word = folded(name.replace("-", " "))
        if IMAGE_SIZE.fullmatch(word):
            columns.roles["width"], columns.roles["height"] = pair
        elif not NO_LANDMARK.fullmatch(word):
            columns.pairs[name] = pair
            forms = ("{0} {1}", "{1} {0}", "{0}.{1}", "{1}{0}")
            spellings = (form.format(word, flag) for flag in ROLES["visible"] for form in forms)
            if title := next((title for title in spellings if title in column_of), None):
                columns.visibility[name] = column_of[title]
    if not columns.pairs:
        raise NotLandmarks("no landmarks found: its x and y columns describe the images")


def named_pairs(cells: list[str]) -> dict[str, tuple[int, int]]:
    """By the spelling that explains the most columns."""
    plain = [UNIT.sub("", cell) for cell in cells]
    spellings = [
        [
            (match["axis"].lower(), match["name"], column)
            for column, cell in enumerate(plain)
            if (match := pattern.fullmatch(cell))
        ]
        for pattern in WIDE
    ]
    matches = max(spellings, key=len)
    axes: dict[str, dict[str, int]] = {"x": {}, "y": {}, "z": {}}
    for axis, name, column in matches:
        axes[axis][unicodedata.normalize("NFC", name)] = column
    pairs = {name: (column, axes["y"][name]) for name, column in axes["x"].items() if name in axes["y"]}
    if len(pairs) < 2:
        return {}
    if axes["z"].keys() & pairs.keys():
        raise InputError("its landmarks are three-dimensional")
    if sum(map(len, axes.values())) < len(matches):
        raise InputError("two columns have the same name")
    if (lone := axes["x"].keys() ^ axes["y"].keys()) and matches is not spellings[-1]:
        raise InputError(f"the landmark {min(lone)!r} has a column for only one of x and y")
    return pairs
