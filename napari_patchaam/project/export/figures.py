"""A figure of one object, with its names and measurements."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Image
from napari_patchaam.formats.files.atomic import write_whole
from napari_patchaam.formats.images.drawing import FORMATS, INCHES, SIDE, Drawing, compose
from napari_patchaam.formats.measurements import Value, scene_of, values_of
from napari_patchaam.formats.template import Template, described
from napari_patchaam.formats.tracings import trace

DPI, DPI_RANGE = 300, range(50, 1201)
MOST_NAMES = 60


def save_figure(
    path: str | Path,
    image: Image | np.ndarray,
    template: Template,
    points: np.ndarray,
    *,
    other: np.ndarray | None = None,
    covariances: np.ndarray | None = None,
    dpi: int = DPI,
    whole_image: bool = False,
) -> None:
    """As PNG, SVG or PDF, by the path's ending. `other` and `covariances` are as in `measure`."""
    format = Path(path).suffix.lower().removeprefix(".")
    check_figure(format, dpi)
    image = image if isinstance(image, Image) else Image(image)
    drawing, _ = drawing_of(image, template, np.asarray(points, float), other, covariances, dpi, whole_image)
    write_whole(path, figure_bytes(drawing, format, dpi))


def check_figure(format: str, dpi: int) -> None:
    if format not in FORMATS:
        raise InputError(f"a figure cannot be {format!r}; choose from: {', '.join(FORMATS)}")
    if not DPI_RANGE[0] <= dpi <= DPI_RANGE[-1]:
        raise InputError(f"a figure has {DPI_RANGE[0]} to {DPI_RANGE[-1]} dots to the inch, not {dpi}")


def drawing_of(
    image: Image,
    template: Template,
    points: np.ndarray,
    other: np.ndarray | None = None,
    covariances: np.ndarray | None = None,
    dpi: int | None = None,
    whole_image: bool = False,
) -> tuple[Drawing, list[Value]]:
    """Without `dpi`, for the screen."""
    scene = scene_of(template, points, image.calibration, other)
    values = values_of(scene, image.calibration, covariances)
    drawn = ((each, value) for each, value in zip(template.measurements, values, strict=True) if each.drawn)
    traced = [
        (value.label, tracing) for each, value in drawn if (tracing := trace(scene, each, image.calibration.pixel))
    ]
    names, pixels = _names(template, points), round(dpi * INCHES) if dpi else SIDE
    drawing = compose(
        image, template.topology, points, names=names, measured=traced, pixels=pixels, whole_image=whole_image
    )
    return drawing, values


def figure_bytes(drawing: Drawing, format: str, dpi: int) -> bytes:
    from napari_patchaam.formats.images.printing import figure_of, printed  # matplotlib is slow to import

    return printed(figure_of(drawing), format, dpi)


def _names(template: Template, points: np.ndarray) -> Sequence[tuple[str, np.ndarray]]:
    """Of contours and lone landmarks. None if there are so many that they would hide the picture."""
    topology, source, names = template.topology, described(template), []
    if len(topology.lone) + len(topology.chains) > MOST_NAMES:
        return []
    for contour, chain in zip(template.contours, topology.chains, strict=True):
        own = points[list(chain.indices)]
        names.append((contour.name, own.mean(axis=0) if chain.closed else own[len(own) // 2]))
    for index in topology.lone:
        note = source.note_on(name := template.landmarks[index])
        names.append((note.also[0] if note and note.also else name, points[index]))
    return [(name, at) for name, at in names if np.isfinite(at).all()]
