"""The user's own napari layers as cases. Layers are looked at on the UI thread; the rest may run in a worker."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import napari
import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer, Points, Shapes

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.image.image import Calibration, Image
from napari_patchaam.core.limits import MAX_PIXELS
from napari_patchaam.core.shape.correspondence import mask_outlines
from napari_patchaam.formats.images.pixels import grey
from napari_patchaam.formats.importing.annotations import template_of
from napari_patchaam.formats.landmarks.identity import Identity
from napari_patchaam.formats.landmarks.label_masks import MAX_LABELS
from napari_patchaam.formats.template import Template
from napari_patchaam.project.drawings import Drawing, Stroke

from .metadata import FITTED_KEY, RECORDS_KEY, TEMPLATE_KEY, object_names, row_identities

Frame = tuple[int, ...]
"""The indices along a stack's leading axes; empty for a single image."""

DRAWN = (Points, Shapes, Labels)
_ELLIPSE = np.exp(2j * np.pi * np.arange(64) / 64)


def _full_size(layer: Layer) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


@dataclass(frozen=True, eq=False)
class ImageStack:
    """An Image layer. Its last two axes are the image, and any others are frames."""

    name: str
    data: Any
    shape: tuple[int, ...]
    aspect: float
    """A pixel's height over its width."""

    @classmethod
    def of(cls, layer: ImageLayer) -> ImageStack:
        data = _full_size(layer)
        shape = tuple(data.shape[: layer.ndim])
        if shape[-2] * shape[-1] > MAX_PIXELS:
            raise InputError(f"over the limit of {MAX_PIXELS // 10**6} megapixels", layer.name)
        origin, *steps = (np.array(layer.data_to_world(at)) for at in np.eye(layer.ndim + 1, layer.ndim, -1))
        down, across = (float(np.linalg.norm(step - origin)) for step in steps[-2:])
        return cls(layer.name, data, shape, round(down / across, 9))

    @property
    def frames(self) -> list[Frame]:
        return list(np.ndindex(self.shape[:-2]))

    def title(self, frame: Frame) -> str:
        return self.name + "".join(f"#{index}" for index in frame)

    def image(self, frame: Frame) -> Image:
        return Image(grey(np.asarray(self.data[frame])), Calibration((self.aspect, 1.0)))


class LayerPair:
    """An Image layer and the layer that annotates it."""

    def __init__(self, image: ImageLayer, drawn: Layer) -> None:
        self.stack, self._name = ImageStack.of(image), drawn.name
        if drawn.ndim < image.ndim and len(self.stack.frames) > 1:
            raise InputError(f"{drawn.name} is flat, so it cannot say which frame of {image.name} it marks")
        # Through the world, so that the scale, translation and rotation of both layers count.
        probes = np.eye(drawn.ndim + 1, drawn.ndim, -1)
        origin, *steps = (np.array(image.world_to_data(drawn.data_to_world(at)), float) for at in probes)
        self._offset, self._matrix = origin, np.array(steps) - origin
        self._labels = _full_size(drawn) if isinstance(drawn, Labels) else None
        self._objects = [] if isinstance(drawn, Labels) else deepcopy(drawn.data)
        self._kinds = list(drawn.shape_type) if isinstance(drawn, Shapes) else ["point"] * len(self._objects)
        self._names = object_names(drawn.features, len(self._objects)) if len(self._objects) else []
        self._identities = row_identities(drawn.features, drawn.metadata, len(self._objects))
        self.template = _template(drawn)

    def drawings(self, progress: Progress) -> Iterator[Drawing]:
        """One for each frame that has something drawn on it."""
        drawn: dict[Frame, dict[str, Any]] = defaultdict(lambda: {"points": [], "strokes": [], "parts": {}})
        planes: dict[Frame, Frame] = {}

        def locate(vertices: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
            moved = vertices @ self._matrix + self._offset
            frame = tuple(int(index) for index in np.round(moved[0, :-2]))
            if (np.round(moved[:, :-2]) != frame).any():
                raise InputError("a shape runs across frames; images must lie along the last two axes", self._name)
            if not all(0 <= index < size for index, size in zip(frame, self.stack.shape, strict=False)):
                raise InputError(f"{self._name} marks {self.stack.title(frame)}, which does not exist")
            plane = tuple(int(index) for index in np.round(vertices[0, :-2]))
            if len(plane) > len(frame) and planes.setdefault(frame, plane) != plane:
                raise InputError(f"{self._name} marks several frames, but {self.stack.title(frame)} is one image")
            return drawn[frame], moved[:, -2:]

        whose: dict[int, Identity] = {}
        for name, vertices, kind, identity in zip(
            self._names, self._objects, self._kinds, self._identities, strict=True
        ):
            drawing, moved = locate(np.atleast_2d(vertices))
            if whose.setdefault(id(drawing), identity) != identity:
                raise InputError(
                    "it has several markings of one image; save it, and import that in a project", self._name
                )
            if kind == "point":
                drawing["points"].append((name, moved[0]))
            else:
                outline = _ellipse(moved) if kind == "ellipse" else moved
                drawing["strokes"].append(Stroke(name, outline, kind not in ("line", "path")))
        masks = [] if self._labels is None else list(np.ndindex(self._labels.shape[:-2]))
        for done, plane in enumerate(masks):
            progress(done, len(masks))
            labels = np.asarray(self._labels[plane])  # type: ignore[index]
            if len(np.unique(labels)) > MAX_LABELS:
                raise InputError(f"{self._name} has over {MAX_LABELS} labels; each must be one anatomical structure")
            for part, outline in mask_outlines(labels).items():
                drawing, moved = locate(np.hstack([np.broadcast_to(plane, (len(outline), len(plane))), outline]))
                drawing["parts"][part] = moved
        stack = self.stack
        size = stack.shape[-2], stack.shape[-1]
        for frame in sorted(drawn):
            yield Drawing(stack.title(frame), partial(stack.image, frame), size, stack.aspect, **drawn[frame])


def _template(layer: Layer) -> Template | None:
    """The contours that a layer remembers, if it is one of our fits or was read from a landmark file."""
    with suppress(InputError):
        if fields := layer.metadata.get(TEMPLATE_KEY):
            return Template.checked(**fields)
        if records := layer.metadata.get(RECORDS_KEY):
            return template_of(list(records.values()))
    return None


def _ellipse(corners: np.ndarray) -> np.ndarray:
    """napari keeps an ellipse as the corners of the box around it."""
    first, second = (corners[1] - corners[0]) / 2, (corners[3] - corners[0]) / 2
    return corners.mean(axis=0) + np.outer(_ELLIPSE.real, first) + np.outer(_ELLIPSE.imag, second)


def _is_named_after(name: str, image_name: str) -> bool:
    if re.fullmatch(r"(Points|Shapes|Labels)( \[\d+\])?", name):  # napari's own, whose number is no image's
        return False
    return bool(re.search(rf"(?<![^\W_]){re.escape(image_name)}(?![^\W_])", name, re.IGNORECASE))


def guess_pairs(layers: Sequence[Layer]) -> dict[ImageLayer, Layer]:
    """By name where possible, else in order or with the image below. Our own fits are never taken for annotations."""
    images = [layer for layer in layers if isinstance(layer, ImageLayer)]
    pairs, unnamed = dict[ImageLayer, Layer](), []
    for drawn in (layer for layer in layers if isinstance(layer, DRAWN) and FITTED_KEY not in layer.metadata):
        if named := [image for image in images if _is_named_after(drawn.name, image.name)]:
            pairs.setdefault(max(named, key=lambda image: len(image.name)), drawn)
        else:
            unnamed.append(drawn)
    free = [image for image in images if image not in pairs]
    if len(free) == len(unnamed):
        return pairs | dict(zip(free, unnamed, strict=True))
    for drawn in unnamed:
        below = [layer for layer in layers[: layers.index(drawn)] if isinstance(layer, ImageLayer)]
        if below:
            pairs.setdefault(below[-1], drawn)
    return pairs


def show_frame(viewer: napari.Viewer, title: str) -> None:
    """Select the layer, and go to the frame, that `ImageStack.title` names."""
    for layer in viewer.layers:
        if isinstance(layer, ImageLayer) and title.startswith(layer.name):
            stack = ImageStack.of(layer)
            for frame in (frame for frame in stack.frames if stack.title(frame) == title):
                viewer.layers.selection.active = layer
                if frame:
                    viewer.dims.set_point(range(-layer.ndim, -2), layer.data_to_world((*frame, 0, 0))[:-2])
