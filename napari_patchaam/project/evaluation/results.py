"""What a cross-validation found."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from napari_patchaam.core.fit import Fit
from napari_patchaam.core.image.image import Calibration, Image
from napari_patchaam.core.shape import metrics
from napari_patchaam.core.shape.topology import Topology
from napari_patchaam.formats.landmarks.identity import Side
from napari_patchaam.formats.measurements import Value, measure
from napari_patchaam.formats.template import Template
from napari_patchaam.project.store.mirroring import Mirror

DETECTION_RADII = (2, 2.5, 3, 4)
MEASURES = ("error", "point_error", "hausdorff", "dice", *(f"within_{radius}" for radius in DETECTION_RADII))


@dataclass(frozen=True, eq=False)
class Example:
    """An annotated case. Its image is loaded when it is needed, so that a result holds on to none."""

    name: str
    group: str
    shape: np.ndarray
    load: Callable[[], Image]
    marking: str = ""
    """Its id, if it is a project's."""
    case: str = ""
    side: Side | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """One held-out case, fitted by one model."""

    example: Example
    preset: str
    size: int
    """The number of training cases; for "all the other folds", their rounded mean."""
    fold: int
    calibration: Calibration
    width: int
    """Of the image."""
    points: np.ndarray
    doubt: float
    found: bool
    error: float
    point_errors: np.ndarray
    """(N,)."""
    contours: np.ndarray
    """(contours, 3) mean symmetric distance, Hausdorff distance and Dice."""

    @classmethod
    def of(cls, example: Example, model: tuple[str, int, int], fit: Fit, image: Image, topology: Topology) -> Outcome:
        """Score a fit. `model` is its preset, size and fold."""
        found, true = np.stack([fit.points, example.shape]) * image.calibration.pixel
        measures = metrics.contour_distance, metrics.hausdorff, metrics.dice
        contours = [[measure(found, true, chain) for measure in measures] for chain in topology.chains]
        return cls(
            example,
            *model,
            calibration=image.calibration,
            width=image.pixels.shape[1],
            points=fit.points,
            doubt=fit.doubt,
            found=fit.found,
            error=metrics.shape_error(found, true, topology),
            point_errors=metrics.point_errors(found, true),
            contours=np.reshape(contours, (-1, 3)),
        )

    @property
    def unit(self) -> str:
        return self.calibration.unit

    def measures(self) -> dict[str, float]:
        """The case's MEASURES; Hausdorff distance and Dice are means over its contours."""
        means = [metrics.known_mean(values) for values in (self.point_errors, *self.contours.T[1:])]
        return dict(zip(MEASURES, [self.error, *means, *_rates(self.point_errors, self.unit).values()], strict=True))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Its tables are lists of rows. Cases in mm and cases in pixels are never averaged together."""

    template: Template
    outcomes: tuple[Outcome, ...]
    problems: tuple[str, ...] = ()
    """Cases that were left out, and why."""

    @property
    def presets(self) -> list[str]:
        return list(dict.fromkeys(outcome.preset for outcome in self.outcomes))

    @property
    def unit(self) -> str:
        """The unit of most cases, and so of `curve`."""
        return Counter(outcome.unit for outcome in self.outcomes).most_common(1)[0][0]

    @property
    def largest_size(self) -> int:
        return max(outcome.size for outcome in self.outcomes)

    def cases(self) -> list[dict]:
        sided = any(outcome.example.side for outcome in self.outcomes)
        return [
            {"preset": o.preset, "training_cases": o.size, "unit": o.unit, "case": o.example.name, "fold": o.fold + 1}
            | o.measures()
            | {"doubt": o.doubt, "found": o.found}
            | ({"side": o.example.side} if sided else {})
            for o in self.outcomes
        ]

    def summary(self) -> list[dict]:
        """A row for each preset and number of training cases."""
        rows = []
        for heading, outcomes in self._runs():
            measures = [outcome.measures() for outcome in outcomes]
            means = {name: metrics.known_mean([case[name] for case in measures]) for name in MEASURES}
            errors = [outcome.error for outcome in outcomes]
            rows.append(heading | {"cases": len(outcomes)} | _spread("error", errors) | means)
        return rows

    def contours(self) -> list[dict]:
        rows = []
        for heading, outcomes in self._runs():
            by_contour = np.stack([outcome.contours for outcome in outcomes], axis=-1)
            for contour, (distance, hausdorff, dice) in zip(self.template.contours, by_contour, strict=True):
                others = {"hausdorff": metrics.known_mean(hausdorff), "dice": metrics.known_mean(dice)}
                rows.append(heading | {"contour": contour.name} | _spread("error", distance) | others)
        return rows

    def landmarks(self) -> list[dict]:
        rows = []
        for heading, outcomes in self._runs():
            by_landmark = np.stack([outcome.point_errors for outcome in outcomes], axis=-1)
            for name, errors in zip(self.template.landmarks, by_landmark, strict=True):
                rates = _rates(errors, heading["unit"])
                rows.append(heading | {"landmark": name} | _spread("point_error", errors) | rates)
        return rows

    def measurements(self) -> list[dict]:
        """The error of each of the template's measurements. `bias` is the fit's value less the true one."""
        rows = []
        for heading, outcomes in self._runs() if self.template.measurements else ():
            fitted, true = (
                self._measured(outcomes, points) for points in (attrgetter("points"), attrgetter("example.shape"))
            )
            for index, value in enumerate(fitted[0]):
                errors = np.array(
                    [fit[index].value - truth[index].value for fit, truth in zip(fitted, true, strict=True)]
                )
                about = {"measurement": value.name, "unit": value.unit, "cases": int(np.isfinite(errors).sum())}
                rows.append(heading | about | _spread("error", np.abs(errors)) | {"bias": metrics.known_mean(errors)})
        return rows

    def _measured(self, outcomes: list[Outcome], points_of: Callable[[Outcome], np.ndarray]) -> list[list[Value]]:
        """The other side's points are flipped into this one's picture, as left sides were for the model."""
        sides = {(each.example.case, each.example.side): each for each in outcomes if each.example.side}
        values = []
        for outcome in outcomes:
            other = sides.get((outcome.example.case, outcome.example.side.opposite)) if outcome.example.side else None
            flipped = Mirror(True, outcome.width).points(points_of(other)) if other else None
            values.append(measure(self.template, points_of(outcome), outcome.calibration, flipped))
        return values

    def curve(self, preset: str | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Numbers of training cases, the mean error at each, and its standard error; by default of the first preset."""
        wanted = preset or self.presets[0], self.unit
        if wanted[0] not in self.presets:
            raise KeyError(f"{preset!r} was not evaluated; choose from {', '.join(self.presets)}")
        rows = [row for row in self.summary() if (row["preset"], row["unit"]) == wanted]
        sizes, means, spreads, counts = (
            np.array([row[key] for row in rows]) for key in ("training_cases", "error", "error_sd", "cases")
        )
        return sizes, means, spreads / np.sqrt(counts)

    def __str__(self) -> str:
        return as_text(self.summary())

    def _runs(self) -> list[tuple[dict, list[Outcome]]]:
        runs, presets = defaultdict(list), self.presets
        for outcome in self.outcomes:
            runs[presets.index(outcome.preset), outcome.size, outcome.unit].append(outcome)
        return [
            ({"preset": presets[preset], "training_cases": size, "unit": unit}, runs[preset, size, unit])
            for preset, size, unit in sorted(runs)
        ]


def as_text(rows: list[dict]) -> str:
    """A table with aligned columns, without those that are empty."""
    columns = [[key, *(_cell(row[key]) for row in rows)] for key in rows[0]]
    filled = [column for column in columns if any(column[1:])]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in filled]
    return "\n".join("  ".join(line) for line in zip(*padded, strict=True))


def _rates(errors: np.ndarray, unit: str) -> dict[str, float]:
    """Detection rates. Their radii are in mm, so they are unknown without a spacing."""
    return {f"within_{r}": metrics.detection_rate(errors, r) if unit == "mm" else np.nan for r in DETECTION_RADII}


def _spread(name: str, values: Sequence[float] | np.ndarray) -> dict[str, float]:
    known = np.asarray(values)[~np.isnan(values)]
    return {
        name: metrics.known_mean(known),
        f"{name}_sd": float(known.std(ddof=1)) if len(known) > 1 else np.nan,
        f"{name}_median": float(np.median(known)) if len(known) else np.nan,
        f"{name}_worst": float(known.max()) if len(known) else np.nan,
    }


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.3f}"
    return str(value)
