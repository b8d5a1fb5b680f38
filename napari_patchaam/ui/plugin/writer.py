"""napari's writer contributions: Points and Shapes layers as landmark files, in the pixels of their image."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Points
from napari_builtins.io import napari_write_points, napari_write_shapes

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.atomic import write_whole
from napari_patchaam.formats.files.blame import blaming
from napari_patchaam.formats.images.reading import image_info
from napari_patchaam.formats.importing.folders import ImageIndex, images_near
from napari_patchaam.formats.landmarks.identity import COLUMNS as IDENTITY_COLUMNS
from napari_patchaam.formats.landmarks.identity import Identity
from napari_patchaam.formats.landmarks.provenance import COLUMNS, Declaration, Provenance
from napari_patchaam.formats.landmarks.records import DrawnShape, Record
from napari_patchaam.formats.landmarks.registry import FORMATS, format_for
from napari_patchaam.ui.layers.metadata import FITTED_KEY, RECORDS_KEY, object_names, row_identities

from .reader import scaled_pixels

CLOSED_BY_TYPE = {"polygon": True, "path": False, "line": False}
PLACEMENT = ("scale", "translate", "rotate", "shear", "affine")


def write_points(path: str, data: np.ndarray, meta: dict[str, Any]) -> list[str]:
    known, features = meta.get("metadata", {}).get(RECORDS_KEY, {}), meta.get("features", {})
    data = _into_pixels(path, meta, data.shape[1])(np.asarray(data, float))
    if _is_csv(path) and not (known and set(features) <= {"name", *COLUMNS, *IDENTITY_COLUMNS}):
        return _as_napari_would(napari_write_points(path, data, meta))
    rows_by_plane, all_names = defaultdict(list), np.array(object_names(features, len(data)), object)
    for row, identity in enumerate(row_identities(features, meta.get("metadata", {}), len(data))):
        rows_by_plane[_plane(path, data[row]), identity].append(row)
    records = []
    for (plane, identity), rows in sorted(rows_by_plane.items(), key=lambda item: item[0][0] or 0):
        names, xy = tuple(all_names[rows]), data[rows, :-3:-1]
        unique = len(set(names)) == len(names)  # napari gives a new point the name of the last one selected.
        record = Record(xy, names if unique else (), frame=plane, identity=identity, declared=_declared(features, rows))
        before = known.get((plane or 0, identity))
        records.append(record if before is None else _as_it_was_read(record, before))
    return _write(Path(path), records)


def write_shapes(path: str, data: Sequence[np.ndarray], meta: dict[str, Any]) -> list[str]:
    features, in_pixels = meta.get("features", {}), _into_pixels(path, meta, data[0].shape[1] if data else 2)
    data = [in_pixels(np.asarray(vertices)) for vertices in data]
    if _is_csv(path) and FITTED_KEY not in meta.get("metadata", {}):
        return _as_napari_would(napari_write_shapes(path, data, meta))
    planes: dict[tuple[int | None, Identity], dict[int, DrawnShape]] = defaultdict(dict)
    identities = row_identities(features, meta.get("metadata", {}), len(data))
    for row, (name, kind) in enumerate(zip(object_names(features, len(data)), meta["shape_type"], strict=True)):
        if kind not in CLOSED_BY_TYPE:
            raise InputError(f"a {kind} has no landmarks; draw polygons, paths or lines", path)
        shape = DrawnShape(name, data[row][:, :-3:-1], CLOSED_BY_TYPE[kind])
        planes[_plane(path, data[row][0]), identities[row]][row] = shape
    records = [
        Record.of_shapes(
            list(shapes.values()), frame=plane, identity=identity, declared=_declared(features, list(shapes))
        )
        for (plane, identity), shapes in planes.items()
    ]
    return _write(Path(path), records)


def _declared(features: Any, rows: list[int]) -> Declaration | None:
    return Declaration.from_columns(
        {title: np.asarray(features[title])[rows].tolist() for title in COLUMNS if title in features}
    )


def _as_it_was_read(record: Record, before: Record) -> Record:
    """With all that the layer could not hold."""
    row_of = {name: row for row, name in enumerate(record.names)}
    if not (row_of and row_of.keys() <= set(before.labels)):
        kept = ("image", "frame", "size", "scale", "remarks", "info")
        return replace(record, **{name: getattr(before, name) for name in kept})
    rows = np.array([row_of.get(name, -1) for name in before.labels])
    xy = np.where(rows[:, None] >= 0, record.xy[rows], np.nan)
    provenance: Provenance = record.provenance.picked(rows)
    return replace(before, xy=xy, provenance=provenance)


def _into_pixels(path: str, meta: dict[str, Any], axes: int) -> Callable[[np.ndarray], np.ndarray]:
    """From a layer's own coordinates to those of the image under it, which may have another scale."""
    ours = not {RECORDS_KEY, FITTED_KEY}.isdisjoint(meta.get("metadata", {}))
    images = [] if ours else _images_on_show(Path(path))
    images = [image for image in images if image.name.casefold() == Path(path).stem.casefold()] or images
    if not images:
        return lambda points: points
    layer = Points(ndim=axes, **{name: meta[name] for name in PLACEMENT if name in meta})
    probes = np.eye(axes + 1, axes, -1)
    seen = np.array([[_padded(image, layer.data_to_world(probe)) for probe in probes] for image in images])
    if not np.allclose(seen, seen[0]):
        raise InputError("the images on show differ in scale or place; hide all but the one that is marked", path)
    origin, steps = seen[0, 0], seen[0, 1:] - seen[0, 0]
    if np.allclose(seen[0], probes[:, -2:]):
        return lambda points: points
    return lambda points: np.column_stack([points[:, :-2], points @ steps + origin])


def _padded(image: ImageLayer, world: Sequence[float]) -> np.ndarray:
    """The row and column of a place in the world, which may have fewer axes than the image."""
    return np.array(image.world_to_data((0,) * (image.ndim - len(world)) + tuple(world)))[-2:]


def _images_on_show(path: Path) -> list[ImageLayer]:
    if viewer := napari.current_viewer():
        images = [layer for layer in viewer.layers if isinstance(layer, ImageLayer)]
        return [image for image in images if image.visible] or images
    # With no window to ask, there is only an image beside the file that we have opened with a scale.
    beside = [scale for image, scale in list(scaled_pixels) if image.parent == path.absolute().parent]
    return [ImageLayer(np.zeros((1, 1)), scale=scale) for scale in beside]


def _is_csv(path: str) -> bool:
    return Path(path).suffix.lower() == ".csv"


def _as_napari_would(written: str | None) -> list[str]:
    """napari may pick our writer for any .csv, and other people's layers must keep their features and layout."""
    return [written] if written else []


def _plane(path: str, point: np.ndarray) -> int | None:
    if len(point) > 3:
        raise InputError(f"the layer has {len(point)} axes; landmarks have 2, or 3 in a stack", path)
    return round(point[0]) if len(point) == 3 else None


def _write(path: Path, records: list[Record]) -> list[str]:
    chosen = format_for(path)
    with blaming(path):
        if not records:
            raise InputError("the layer is empty")
        images = len({record.title for record in records})
        one_image = images == 1 and len({record.identity for record in records}) == len(records)
        if len(records) > 1 and not chosen.many:
            what = "marking" if one_image else "image"
            raise InputError(f"{chosen.title} holds one {what}, not {len(records)}; save as .csv, .tps or .json")
        if not (chosen.declares or all(record.provenance.accepted for record in records)):
            raise InputError(f"{chosen.title} cannot say that these points are predictions; save as .csv or .ljson")
        if chosen is FORMATS["csv"] and one_image and records[0].frame is None:
            chosen = FORMATS["csv-single"]
        if not all(record.image and record.info for record in records):
            image, _ = ImageIndex(images_near(path)).beside(path) or (None, None)
            name, info = (image.name, image_info(image)) if image else (path.stem, None)
            records = [replace(record, image=record.image or name, info=record.info or info) for record in records]
        if chosen.conventions.y_up and not all(record.image_shape for record in records):
            raise InputError("TPS counts y up from the bottom, so save it beside its image and under the same name")
        content = chosen.encode(
            [replace(each, xy=each.info.to_upright(each.xy)) if each.info else each for each in records]
        )
    write_whole(path, content)
    return [str(path)]
