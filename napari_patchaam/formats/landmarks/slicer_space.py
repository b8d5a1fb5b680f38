"""Between an image's stored pixels and the space in which 3D Slicer shows it."""

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Spacing
from napari_patchaam.formats.images.itk_geometry import Geometry, itk_geometry

from .conventions import CORNER, Unit, Unsettled
from .records import Record

MOST_DEPTH = 1.0
"""In mm. Points that lie further apart than this across the image's plane were not placed on it."""


def geometry_of(record: Record) -> Geometry:
    return itk_geometry(record.image_path, record.frame or 0) if record.image_path else Geometry()


def in_plane(record: Record, geometry: Geometry) -> np.ndarray:
    """(K, 2) mm along the image's rows and columns, from the centre of its first pixel."""
    lps = np.column_stack([record.xy, np.zeros(len(record.xy)) if record.z is None else record.z])
    local = (lps - geometry.origin) @ geometry.axes.T
    depths = local[np.isfinite(local[:, 2]), 2]
    if len(depths) and np.ptp(depths) > MOST_DEPTH:
        plane = f"the plane of {record.image_path.name}" if record.image_path else "one axial plane"
        raise InputError(f"its landmarks are three-dimensional: they do not lie in {plane}")
    return local[:, :2]


def from_slicer(record: Record, unit: Unit | None, spacing: Spacing | None) -> np.ndarray:
    """(K, 2) x, y in stored pixels. Slicer's size of a pixel is often not the true one, and users then type it in."""
    geometry = geometry_of(record)
    mm = in_plane(record, geometry)
    if unit == "px":
        return mm
    if unit == "mm" or (unit is None and record.info is None and spacing):
        if spacing is None:
            raise Unsettled("its points are in mm, but the spacing of its image is not known", "spacing")
        return mm / spacing[::-1]
    if record.info is None:
        raise Unsettled(
            "its points are in Slicer's space, so its image must be beside it", "unit", ("px", "mm"), "or else"
        )
    if unit is None:
        _check_one_meaning(mm, geometry.steps, spacing, np.array(record.info.stored_shape[::-1]))
    return mm / geometry.steps


def _check_one_meaning(mm: np.ndarray, steps: tuple[float, float], spacing: Spacing | None, sides: np.ndarray) -> None:
    mm = mm[np.isfinite(mm[:, 0])]
    if spacing is None:
        doubtful = (mm / steps < CORNER * sides).all()
    else:
        doubtful = not np.allclose(spacing[::-1], steps, rtol=1e-4, atol=0) and (mm / spacing[::-1] <= sides).all()
    if doubtful and len(mm):
        cause = (
            f"Slicer takes its image's pixels to be {steps[0]:.4g} mm wide, but another size may have been set there"
        )
        raise Unsettled(cause, "unit", ("slicer", "mm"))


def to_slicer(xy: np.ndarray, record: Record) -> tuple[np.ndarray, np.ndarray]:
    """From stored pixels: (K, 2) L and P, and (K,) S."""
    geometry = geometry_of(record)
    lps = (geometry.origin + (xy * geometry.steps) @ geometry.axes[:2]).round(8)
    return lps[:, :2], lps[:, 2]
