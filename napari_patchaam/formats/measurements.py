"""The values of a template's measurements."""

import math
from dataclasses import dataclass

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Calibration, Plane, Spacing
from napari_patchaam.core.statistics.uncertainty import margin, plausible_shapes

from .definitions import KINDS, NormalRange
from .scene import Scene
from .template import Template

DECIMALS = {"": 3, "mm²": 0, "px²": 0, "units": 3, "units²": 3}
_WITH_RANGES = ("", "°", "mm", "mm²")


@dataclass(frozen=True, eq=False)
class Value:
    name: str
    value: float
    """NaN if one of its landmarks is missing."""
    unit: str
    """The calibration's, or its square; °; or empty for a ratio."""
    plane: Plane = Plane.UNSTATED
    """Where a length or an area holds."""
    members: tuple[str, ...] = ()
    """What gave it: the largest of a set, a curve's end vertebrae, or its apex."""
    uncertainty: float = math.nan
    """Half the width of a 95% interval. NaN unless it rests on predicted landmarks."""
    normal_range: NormalRange | None = None
    """None also where the unit is not the range's."""

    @property
    def outside(self) -> int:
        """-1 below its normal range, 1 above it, and otherwise 0."""
        low, high = (self.normal_range.low, self.normal_range.high) if self.normal_range else (None, None)
        return int(high is not None and self.value > high) - int(low is not None and self.value < low)

    @property
    def text(self) -> str:
        if math.isnan(self.value):
            return "–"
        doubt = "" if math.isnan(self.uncertainty) else f" ± {number_text(self.uncertainty, self.unit)}"
        gap = "" if self.unit in ("", "°") else " "
        members = f" ({'–'.join(self.members)})" if self.members else ""
        return f"{number_text(self.value, self.unit)}{doubt}{gap}{self.unit}{members}"

    @property
    def label(self) -> str:
        """What stands beside it on the image."""
        return f"{self.name} {self.text}" + f" {self.plane}" * (self.plane is Plane.DETECTOR)


def number_text(number: float, unit: str) -> str:
    return "–" if math.isnan(number) else f"{number:z.{DECIMALS.get(unit, 1)}f}".replace("-", "−")


def measure(
    template: Template,
    points: np.ndarray,
    spacing: Spacing | Calibration | None = None,
    other: np.ndarray | None = None,
    *,
    covariances: np.ndarray | None = None,
) -> list[Value]:
    """`spacing` is (row, column) in mm, or an image's `calibration`. Without it, values are in pixels.

    `other` is the points of the other side of the body, for measurements that use both. With a fit's `covariances`,
    values have an uncertainty; those of the other side may follow its own.
    """
    if not template.measurements:
        return []
    calibration = Calibration.of(spacing)
    return values_of(scene_of(template, points, calibration, other), calibration, covariances)


def scene_of(template: Template, points: np.ndarray, calibration: Calibration, other: np.ndarray | None) -> Scene:
    points = np.asarray(points, float)
    if points.shape != (len(template.landmarks), 2):
        raise InputError(f"the template has {len(template.landmarks)} landmarks, but the points are {points.shape}")
    if template.objects_per_image == "pair":
        points = np.vstack([points, np.full_like(points, np.nan) if other is None else other])
    return Scene(template, (points * calibration.pixel)[None])


def values_of(scene: Scene, calibration: Calibration, covariances: np.ndarray | None = None) -> list[Value]:
    units = {"length": calibration.unit, "area": f"{calibration.unit}²", "angle": "°", "ratio": ""}
    spread = None if covariances is None else _spread(scene, calibration, np.asarray(covariances))
    values: dict[str, Value] = {}
    for each in scene.template.measurements:
        readings, members = scene.readings[each.name]
        unit = units[dimension] if (dimension := KINDS[each.kind].gives) else values[each.of[0]].unit
        value = float(readings[0])
        uncertainty = margin(value, spread.readings[each.name].values) if spread else math.nan
        values[each.name] = Value(
            each.name,
            value,
            unit,
            Plane.UNSTATED if unit in ("", "°") else calibration.plane,
            () if math.isnan(value) else members,
            uncertainty or math.nan,
            each.normal_range if unit in _WITH_RANGES else None,
        )
    return list(values.values())


def _spread(scene: Scene, calibration: Calibration, covariances: np.ndarray) -> Scene | None:
    if not (scene.template.measurements and np.nan_to_num(covariances).any()):
        return None
    shape, count = scene.shapes[0], len(scene.template.landmarks)
    scaled = np.zeros((len(shape), 2, 2))
    scaled[: len(covariances)] = covariances[: len(shape)] * np.outer(calibration.pixel, calibration.pixel)
    sides = [slice(start, start + count) for start in range(0, len(shape), count)]
    lone = scene.topology.lone
    return Scene(scene.template, np.hstack([plausible_shapes(shape[side], scaled[side], lone) for side in sides]))
