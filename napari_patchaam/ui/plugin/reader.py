"""napari's reader contribution: landmark files as Points layers, and DICOM as it should be shown."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Calibration, Spacing
from napari_patchaam.formats.images.reading import DICOM_ENDINGS, IMAGE_ENDINGS, image_info, is_image, read_image
from napari_patchaam.formats.importing.folders import ImageIndex, images_near
from napari_patchaam.formats.importing.interpreting import Interpreted, Interpreter
from napari_patchaam.formats.landmarks.conventions import Conventions
from napari_patchaam.formats.landmarks.csv.reader import NAPARI_CSV
from napari_patchaam.formats.landmarks.identity import Identity
from napari_patchaam.formats.landmarks.records import NotLandmarks, Record
from napari_patchaam.formats.landmarks.registry import LANDMARK_ENDINGS, read_file
from napari_patchaam.ui.layers.metadata import FITTED_KEY, RECORDS_KEY, identity_features, provenance_features

LayerData = tuple[Any, dict[str, Any], str]
scaled_pixels: WeakValueDictionary[tuple[Path, Spacing], np.ndarray] = WeakValueDictionary()
"""By file and scale, the data of the layers that were opened with a scale and still exist."""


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
        return read_file(path).format != NAPARI_CSV
    except InputError as error:
        # These endings belong to no other program, so the user should learn what is wrong.
        return not isinstance(error, NotLandmarks) and path.suffix.lower() in (".pts", ".tps", ".ljson", ".roi")


def _scale(image: Path | None, dimensions: int) -> dict[str, Any]:
    """An image and its points must be scaled alike, and only DICOM is opened with the size of its pixels."""
    calibration = image_info(image).calibration if image and _is_dicom(image) else Calibration()
    frames = dimensions - 2
    units = ("pixel",) * frames + ("mm" if calibration.spacing else "pixel",) * 2
    return {"scale": (1,) * frames + calibration.pixel, "units": units}


def _image_layer(path: Path) -> LayerData:
    images = [read_image(path, frame) for frame in range(image_info(path).frames)]
    data = np.stack([image.pixels for image in images]) if len(images) > 1 else images[0].pixels
    if len({image.calibration.pixel for image in images}) > 1:
        warnings.warn(f"{path}: its frames differ in pixel size, and the layer has the first one's", stacklevel=2)
    scale = _scale(path, data.ndim)
    if (pixel := scale["scale"][-2:]) != (1, 1):
        scaled_pixels[path.absolute(), pixel] = data
    return data, {"name": path.stem, "rgb": False, **scale}, "image"


def _points_layer(path: Path) -> LayerData:
    """Where a file holds many images or frames, they lie along a first axis."""
    records = _as_napari_shows_them(path)
    one_image = len({record.image for record in records}) == 1
    framed = one_image and all(record.frame is not None for record in records)
    planes = _by_plane(records, framed)
    rows = [(plane, y, x) for (plane, _), record in planes.items() for x, y in record.xy.tolist()]
    data = np.array(rows)[:, 0 if framed or any(plane for plane, _ in planes) else 1 :]
    placed = np.isfinite(data).all(axis=1)
    features = {"name": np.array([name for record in planes.values() for name in record.labels], object)}
    features |= identity_features([record.identity for record in planes.values() for _ in record.xy])
    metadata: dict[str, Any] = {RECORDS_KEY: planes}
    if not all(record.provenance.accepted for record in records):
        features |= provenance_features([(record.provenance, record.xy) for record in planes.values()])
        metadata[FITTED_KEY] = None
    options = {
        "name": path.stem,
        "features": {title: cells[placed] for title, cells in features.items()},
        "face_color": "#f0e442",
        "size": max(float(np.ptp(data[placed, -2:], axis=0).max()) / 60, 2) if placed.any() else 10,
        "metadata": metadata,
        **_scale(records[0].image_path if one_image else None, data.shape[1]),
    }
    return data[placed], options, "points"


def _by_plane(records: list[Record], framed: bool) -> dict[tuple[int, Identity], Record]:
    """The markings of one image share a plane, if their identities tell them apart."""
    planes: dict[tuple[int, Identity], Record] = {}
    latest: dict[str, int] = {}
    unused = count()
    for record in records:
        plane = record.frame or 0 if framed else latest.get(record.title)
        if plane is None or (not framed and (plane, record.identity) in planes):
            plane = latest[record.title] = next(unused)
        planes[plane, record.identity] = record
    return planes


def _as_napari_shows_them(path: Path) -> list[Record]:
    """In the image's stored pixels, as napari ignores its orientation. What is in doubt is left to the eye."""
    file = read_file(path)
    index = ImageIndex(images_near(path, (record.image or "" for record in file.records)))
    read = Interpreted(file, Conventions(orientation=file.conventions.orientation or "stored"))
    Interpreter(index).interpret_all([read], if_in_doubt=Conventions(unit="px"))
    if not read.records:
        raise file.problems[0]
    assumed = [f"{path}: {read.describe('check them on the image')}"] * bool(file.open)
    if messages := [*assumed, *map(str, file.problems[:3])]:
        warnings.warn("\n".join(messages), stacklevel=2)
    return [replace(each, xy=each.info.to_stored(each.xy)) if each.info else each for each in read.records]
