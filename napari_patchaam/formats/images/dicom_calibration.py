"""The size of a DICOM image's pixels, and whether it holds at the detector or in the patient (PS3.3 section 10.7)."""

import numpy as np
from pydicom import Dataset

from napari_patchaam.core.image.image import Calibration, Plane, Spacing

AT_THE_DETECTOR = ("ImagerPixelSpacing", "NominalScannedPixelSpacing", "ImagePlanePixelSpacing")
FRAME_GROUPS = ("PixelMeasuresSequence", "FramePixelDataPropertiesSequence", "ProjectionPixelCalibrationSequence")
SECTIONAL = frozenset({"CT", "MR", "PT", "NM", "US", "OPT"})
"""Modalities whose images are cuts through the patient, and so have no magnification."""
TWO_DIMENSIONAL, CENTIMETRES = 1, 3
"""The codes of an ultrasound region's format and unit (PS3.3 C.8.5.5.1)."""


def frame_group(tags: Dataset, name: str, frame: int) -> Dataset:
    """Where a frame's attributes are: enhanced multi-frame files keep them in functional groups."""
    per_frame = tags.get("PerFrameFunctionalGroupsSequence") or []
    own = [per_frame[frame]] if 0 <= frame < len(per_frame) else []
    for groups in (*own, *(tags.get("SharedFunctionalGroupsSequence") or [])):
        if groups.get(name):
            return groups[name][0]
    return tags


def calibration(tags: Dataset, frame: int) -> Calibration:
    groups = [*(frame_group(tags, name, frame) for name in FRAME_GROUPS), tags]

    def pair(name: str) -> Spacing | None:
        return next(filter(None, (_pair(group.get(name)) for group in groups)), None)

    def in_mm(name: str, spacing: Spacing, plane: Plane) -> Calibration:
        factor = _pair([tags.get("EstimatedRadiographicMagnificationFactor")] * 2)
        return Calibration(spacing, "mm", name, plane, factor[0] if factor and plane is not Plane.PATIENT else None)

    uncorrected = {name: spacing for name in AT_THE_DETECTOR if (spacing := pair(name))}
    if spacing := pair("PixelSpacing"):
        return in_mm("PixelSpacing", spacing, _plane(tags, spacing, list(uncorrected.values())))
    if spacing := pair(name := "ObjectPixelSpacingInCenterOfBeam"):
        return in_mm(name, spacing, Plane.PATIENT)
    for name, spacing in uncorrected.items():
        return in_mm(name, spacing, Plane.DETECTOR)
    regions = _ultrasound_spacings(tags)
    if len(regions) == 1:
        return in_mm("SequenceOfUltrasoundRegions", regions.pop(), Plane.PATIENT)
    if (ratio := pair("PixelAspectRatio")) and ratio[0] != ratio[1]:
        return Calibration((ratio[0] / ratio[1], 1.0), "px", "PixelAspectRatio")
    return Calibration()


def _plane(tags: Dataset, spacing: Spacing, uncorrected: list[Spacing]) -> Plane:
    """Where PixelSpacing holds, by the rules of 10.7.1.1."""
    if any(np.allclose(spacing, other, rtol=1e-4, atol=0) for other in uncorrected):
        return Plane.DETECTOR
    corrected = uncorrected or tags.get("PixelSpacingCalibrationType")
    return Plane.PATIENT if corrected or tags.get("Modality") in SECTIONAL else Plane.UNSTATED


def _ultrasound_spacings(tags: Dataset) -> set[Spacing]:
    """Of the regions that show anatomy. If there are several, no one size serves the whole image."""
    spacings = set()
    for region in tags.get("SequenceOfUltrasoundRegions") or []:
        units = {region.get("PhysicalUnitsXDirection"), region.get("PhysicalUnitsYDirection")}
        deltas = _pair([abs(region.get(f"PhysicalDelta{axis}") or 0) for axis in "YX"])
        if deltas and region.get("RegionSpatialFormat", TWO_DIMENSIONAL) == TWO_DIMENSIONAL and units == {CENTIMETRES}:
            spacings.add((10 * deltas[0], 10 * deltas[1]))
    return spacings


def _pair(value: object) -> Spacing | None:
    """None where it is absent, empty, zero or not a pair of numbers: the image is of use all the same."""
    try:
        row, column = map(float, value)  # type: ignore[call-overload]
    except TypeError, ValueError:
        return None
    return (row, column) if 0 < row < np.inf and 0 < column < np.inf else None
