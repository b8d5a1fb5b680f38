"""napari's reader and writer contributions: landmark files as Points layers, and DICOM as it should be shown."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari_builtins.io import napari_write_points, napari_write_shapes

from ..core.errors import InputError
from ..formats.annotations import describe_reading
from ..formats.atomic import replacing
from ..formats.folders import ImageIndex, images_near
from ..formats.images import DICOM_ENDINGS, IMAGE_ENDINGS, image_info, is_image, read_image
from ..formats.landmarks import image_of
from ..formats.reading import blaming
from ..formats.records import Conventions, NotLandmarks, Record, Shape
from ..formats.registry import FORMATS, LANDMARK_ENDINGS, format_for, read_file

LayerData = tuple[Any, dict[str, Any], str]
CLOSED_BY_TYPE = {"polygon": True, "path": False, "line": False}


def get_reader(path: str | Sequence[str]) -> Callable[[str | Sequence[str]], list[LayerData]] | None:
    """None for files that are not ours, or that napari's own readers do justice to."""
    return read_layers if all(map(_is_ours, _paths(path))) else None


def read_layers(path: str | Sequence[str]) -> list[LayerData]:
    return [_image_layer(each) if _is_dicom(each) else _points_layer(each) for each in _paths(path)]


def _paths(path: str | Sequence[str]) -> list[Path]:
    return [Path(path)] if isinstance(path, str | Path) else [Path(each) for each in path]


def _is_dicom(path: Path) -> bool:
    return path.suffix.lower() not in (IMAGE_ENDINGS - DICOM_ENDINGS) | LANDMARK_ENDINGS and is_image(path)


def _is_ours(path: Path) -> bool:
    if path.suffix.lower() not in LANDMARK_ENDINGS or not path.is_file():
        return _is_dicom(path)
    try:
        return read_file(path).format != "napari CSV"
    except InputError as error:
        # These endings belong to no other program, so the user should learn what is wrong.
        return not isinstance(error, NotLandmarks) and path.suffix.lower() in (".pts", ".tps", ".ljson", ".roi")


def _scale(image: Path | None, dimensions: int) -> dict[str, Any]:
    """An image and its points must be scaled alike, and only DICOM is opened with its spacing."""
    spacing = image_info(image).spacing if image and _is_dicom(image) else None
    return {"scale": (1,) * (dimensions - 2) + spacing} if spacing else {}


def _image_layer(path: Path) -> LayerData:
    frames = [read_image(path, frame).pixels for frame in range(image_info(path).frames)]
    data = np.stack(frames) if len(frames) > 1 else frames[0]
    return data, {"name": path.stem, "rgb": False, **_scale(path, data.ndim)}, "image"


def _points_layer(path: Path) -> LayerData:
    """Where a file holds many images or frames, they lie along a first axis."""
    file = read_file(path)
    index = ImageIndex(images_near(path, (record.image or "" for record in file.records)))
    records, image = [], None
    for record in file.records:
        with file.sparing(record.title):
            image = image_of(record, path, index)
            info = image_info(image) if image else None
            size = info.shape if info else record.size
            record = record.in_pixels(file.conventions, size[0] if size else None, info.spacing if info else None)
            records.append(replace(record, size=size))
    if not records:
        raise InputError(file.problems[0])
    assumed = [f"{path}: {describe_reading(file, Conventions(), flags=False)}"] * bool(file.open)
    if messages := assumed + file.problems[:3]:
        warnings.warn("\n".join(messages), stacklevel=2)
    one_image = len({record.image for record in records}) == 1
    framed = one_image and all(record.frame is not None for record in records)
    planes = {record.frame or 0 if framed else place: record for place, record in enumerate(records)}
    rows = [(plane, y, x) for plane, record in planes.items() for x, y in record.xy.tolist()]
    names = [name for record in planes.values() for name in record.labels]
    data = np.array(rows)[:, 0 if framed or len(planes) > 1 else 1 :]
    placed = np.isfinite(data).all(axis=1)
    options = {
        "name": path.stem,
        "features": {"name": np.array(names, object)[placed]},
        "face_color": "#f0e442",
        "size": max(float(np.ptp(data[placed, -2:], axis=0).max()) / 60, 2) if placed.any() else 10,
        # What a Points layer cannot hold, for writing it back: missing points, contours, images and their sizes.
        "metadata": {"landmark_records": planes},
        **_scale(image if one_image else None, data.shape[1]),
    }
    return data[placed], options, "points"


def write_points(path: str, data: np.ndarray, meta: dict[str, Any]) -> list[str]:
    known = meta.get("metadata", {}).get("landmark_records", {})
    if _is_csv(path) and not (known and list(meta["features"]) == ["name"]):
        return _as_napari_would(napari_write_points(path, data, meta))
    groups = defaultdict(list)
    for name, point in zip(object_names(meta, len(data)), np.asarray(data, float), strict=True):
        groups[_plane(path, point)].append((name, point[:-3:-1]))
    records = []
    for plane in sorted(groups, key=lambda plane: plane or 0):
        names, xy = zip(*groups[plane], strict=True)
        unique = len(set(names)) == len(names)  # napari gives a new point the name of the last one selected.
        record = Record(np.array(xy), names if unique else (), frame=plane)
        if (before := known.get(plane or 0)) is not None:
            points = dict(zip(names, xy, strict=True))
            if unique and points.keys() <= set(before.labels):
                record = replace(before, xy=np.array([points.get(name, (np.nan, np.nan)) for name in before.labels]))
            else:
                record = replace(record, image=before.image, frame=before.frame, size=before.size, status=before.status)
        records.append(record)
    return _write(Path(path), records)


def write_shapes(path: str, data: Sequence[np.ndarray], meta: dict[str, Any]) -> list[str]:
    if _is_csv(path):
        return _as_napari_would(napari_write_shapes(path, data, meta))
    groups = defaultdict(list)
    for name, vertices, kind in zip(object_names(meta, len(data)), data, meta["shape_type"], strict=True):
        if kind not in CLOSED_BY_TYPE:
            raise InputError(f"{path}: a {kind} has no landmarks; draw polygons, paths or lines")
        groups[_plane(path, vertices[0])].append(Shape(name, np.asarray(vertices)[:, :-3:-1], CLOSED_BY_TYPE[kind]))
    return _write(Path(path), [replace(Record.of_shapes(shapes), frame=plane) for plane, shapes in groups.items()])


def _is_csv(path: str) -> bool:
    return Path(path).suffix.lower() == ".csv"


def _as_napari_would(written: str | None) -> list[str]:
    """napari may pick our writer for any .csv, and other people's layers must keep their features and layout."""
    return [written] if written else []


def object_names(meta: dict[str, Any], count: int) -> list[str | None]:
    features = meta.get("features", {})
    names = next((features[key] for key in ("name", "label") if key in features and len(features[key])), [None] * count)
    return [name if isinstance(name, str) and name else None for name in names]


def _plane(path: str, point: np.ndarray) -> int | None:
    if len(point) > 3:
        raise InputError(f"{path}: the layer has {len(point)} axes; landmarks have 2, or 3 in a stack")
    return round(point[0]) if len(point) == 3 else None


def _write(path: Path, records: list[Record]) -> list[str]:
    chosen = format_for(path)
    with blaming(path):
        if not records:
            raise InputError("the layer is empty")
        if len(records) > 1 and not chosen.many:
            raise InputError(f"{chosen.title} holds one image, not {len(records)}; save as .csv, .tps or .json")
        if chosen is FORMATS["csv"] and len(records) == 1 and records[0].frame is None and not records[0].predicted:
            chosen = FORMATS["csv-single"]
        if not all(record.image and record.size for record in records):
            image, _ = ImageIndex(images_near(path)).beside(path) or (None, None)
            name, size = (image.name, image_info(image).shape) if image else (path.stem, None)
            records = [replace(record, image=record.image or name, size=record.size or size) for record in records]
        if chosen.conventions.y_up and not all(record.size for record in records):
            raise InputError("TPS counts y up from the bottom, so save it beside its image and under the same name")
        content = chosen.encode(records)
    with replacing(path) as file:
        file.write(content)
    return [str(path)]
