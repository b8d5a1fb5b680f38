"""Label masks: each label's outline becomes a closed contour."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.shape.masks import filled
from napari_patchaam.formats.images.colour_labels import channels
from napari_patchaam.formats.images.reading import image_info, read_labels

from .records import LandmarkFile, NotLandmarks, Polyline, Record

MASK_ENDINGS = frozenset({".png", ".tif", ".tiff", ".bmp"})
MAX_LABELS = 100


def read(path: Path) -> LandmarkFile:
    from napari_patchaam.core.shape.correspondence import (
        mask_outlines,
    )  # Only masks need SciPy and scikit-image, which are slow to import.

    if path.suffix.lower() not in MASK_ENDINGS:
        raise NotLandmarks("an image, not a landmark file; label masks are PNG, TIFF or BMP")
    file = LandmarkFile(path, "Label mask", states_unit=True)
    info = image_info(path)
    for frame in range(info.frames):
        labels = read_labels(path, frame)
        if (count := len(np.unique(labels))) > MAX_LABELS:
            raise NotLandmarks(f"an image, not a label mask: it has {count} different values")
        outlines = sorted(mask_outlines(labels).items())
        parts, start = [], 0
        for part, outline in outlines:
            indices = tuple(range(start, start := start + len(outline)))
            parts.append(Polyline(part.name, indices, True, 0 if part.hole else part.label))
        if outlines:
            xy = np.concatenate([outline for _, outline in outlines])[:, ::-1]
            record = Record(xy, parts=tuple(parts), traced=True, size=info.shape)
            file.add(replace(record, frame=frame) if info.frames > 1 else record)
    if not file.records:
        raise InputError("the mask is blank")
    return file


def write(record: Record) -> bytes:
    labels = label_image(record)
    return mask_bytes(channels(labels).astype(np.uint8) if labels.dtype == np.uint32 else labels)


def mask_bytes(labels: np.ndarray) -> bytes:
    """As a PNG. Pillow would try every filter on every row, which flat areas do not repay."""
    import imagecodecs

    return bytes(imagecodecs.png_encode(labels, level=2, filter=imagecodecs.PNG.FILTER.NONE))


def label_image(record: Record) -> np.ndarray:
    """A smaller contour covers a larger."""
    if record.size is None:
        raise InputError("a mask needs the size of its image: give --image")
    parts = [part for part in record.parts if part.closed]
    if not parts:
        raise InputError("a mask needs closed contours: give a --template that has them")
    values = [place if part.label is None else part.label for place, part in enumerate(parts, 1)]
    masks = [filled(record.xy[list(part.indices), ::-1], record.size) for part in parts]
    labels = np.zeros(record.size, np.min_scalar_type(max(values)))
    for place in np.argsort([mask.sum() for mask in masks])[::-1]:
        labels[masks[place]] = values[place]
    return labels
