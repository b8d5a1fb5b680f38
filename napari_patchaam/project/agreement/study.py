"""The tables of a reliability study: a row for each pair of raters and each measurement or landmark."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.image.image import Spacing
from napari_patchaam.core.statistics.agreement import agreement as agreement_of
from napari_patchaam.formats.landmarks.conventions import AS_THE_FORMAT_HAS_IT, Conventions
from napari_patchaam.formats.landmarks.identity import Side
from napari_patchaam.formats.measurements import Value, measure
from napari_patchaam.formats.template import OTHER_SIDE, Template, starter_templates
from napari_patchaam.project.evaluation.results import as_text
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.mirroring import Mirror
from napari_patchaam.project.store.snapshot import Snapshot

from .ratings import Rating, Ratings, ratings_of_files, ratings_of_project

Pair = tuple[str, str]


def agreement(
    source: Project | Snapshot | Sequence[str | Path],
    template: Template | None = None,
    *,
    spacing: Spacing | None = None,
    conventions: Conventions = AS_THE_FORMAT_HAS_IT,
    image_height: int | None = None,
    model: bool = True,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> AgreementStudy:
    """Compare a project's observers, rounds and `model`, or else the raters in some landmark files."""
    if isinstance(source, Project | Snapshot):
        ratings = ratings_of_project(
            source.snapshot() if isinstance(source, Project) else source, model, jobs, progress
        )
    else:
        ratings = ratings_of_files(source, template, spacing, conventions, image_height)
    study = AgreementStudy(ratings)
    if not study.pairs:
        cause = f"; {ratings.problems[0]}" if ratings.problems else ""
        raise InputError(f"no object is marked by two observers, or in two rounds{cause}")
    return study


@dataclass(frozen=True, eq=False)
class AgreementStudy:
    """Its tables are lists of rows. Values in different units are never pooled."""

    ratings: Ratings

    @property
    def problems(self) -> list[str]:
        return self.ratings.problems

    @cached_property
    def template(self) -> Template:
        """One without measurements gets those of the starter whose landmarks it has."""
        template = self.ratings.template
        offers = map(template.measuring_as, starter_templates().values())
        return template if template.measurements else max(offers, key=lambda offer: len(offer.measurements))

    @cached_property
    def pairs(self) -> dict[Pair, list[Hashable]]:
        """The objects that both raters of a pair have marked."""
        by_rater = self.ratings.by_rater
        shared = {(a, b): [key for key in by_rater[a] if key in by_rater[b]] for a, b in combinations(by_rater, 2)}
        return {pair: objects for pair, objects in shared.items() if objects}

    @cached_property
    def values(self) -> dict[tuple[str, str, Pair], np.ndarray]:
        """(objects, 2) for each measurement, unit and pair."""
        measured = {rater: self._measured(ratings) for rater, ratings in self.ratings.by_rater.items()}
        values, two_sided = defaultdict(list), _two_sided(self.template)
        for index, measurement in enumerate(self.template.measurements):
            for (first, second), objects in self.pairs.items():
                ratings, seen = self.ratings.by_rater[first], set()
                for key in sorted(objects, key=lambda key: ratings[key].side is Side.LEFT):
                    one, other = measured[first][key][index], measured[second][key][index]
                    # From either side, the gap between the two is the same reading, and must not count twice.
                    reading = ratings[key].case, f"{abs(one.value):.8g}", f"{abs(other.value):.8g}"
                    if one.unit == other.unit and not (measurement.name in two_sided and reading in seen):
                        values[measurement.name, one.unit, (first, second)].append((one.value, other.value))
                    seen.add(reading)
        return {key: np.array(rows) for key, rows in values.items()}

    @cached_property
    def offsets(self) -> dict[tuple[str, Pair], np.ndarray]:
        """(objects, N, 2) first less second, for each unit and pair. Mirrored objects are flipped."""
        offsets = defaultdict(list)
        for (first, second), objects in self.pairs.items():
            for key in objects:
                one, other = self.ratings.by_rater[first][key], self.ratings.by_rater[second][key]
                offset = Mirror(one.mirrored).points(one.points - other.points) * one.calibration.pixel
                offsets[one.calibration.unit, (first, second)].append(offset)
        return {key: np.array(rows) for key, rows in offsets.items()}

    def measurements(self) -> list[dict[str, Any]]:
        return [
            {"measurement": name, "unit": unit, "first": pair[0], "second": pair[1]} | asdict(agreement_of(*values.T))
            for (name, unit, pair), values in self.values.items()
        ]

    def landmarks(self) -> list[dict[str, Any]]:
        return [
            {"landmark": name, "unit": unit, "first": pair[0], "second": pair[1]} | _scatter(offsets[:, index])
            for (unit, pair), offsets in self.offsets.items()
            for index, name in enumerate(self.template.landmarks)
        ]

    def summary(self) -> list[dict[str, Any]]:
        """A row for each pair, over all landmarks."""
        return [
            {"first": pair[0], "second": pair[1], "unit": unit, "objects": len(offsets)}
            | {"mean_distance": _scatter(offsets.reshape(-1, 2))["mean_distance"]}
            for (unit, pair), offsets in self.offsets.items()
        ]

    def shapes(self, unit: str) -> np.ndarray:
        """(objects, N, 2) in this unit, of the rater who has the most."""
        counts = Counter({rater: len(ratings) for rater, ratings in self.ratings.by_rater.items()})
        for rater, _ in counts.most_common():
            ratings = [each for each in self.ratings.by_rater[rater].values() if each.calibration.unit == unit]
            if ratings:
                break
        return np.array([Mirror(each.mirrored).points(each.points) * each.calibration.pixel for each in ratings])

    def __str__(self) -> str:
        return "\n\n".join(as_text(rows) for rows in (self.summary(), self.measurements()) if rows)

    def _measured(self, ratings: dict[Hashable, Rating]) -> dict[Hashable, list[Value]]:
        sides = {(each.case, each.side): each.points for each in ratings.values() if each.side}
        return {
            key: measure(
                self.template,
                each.points,
                each.calibration,
                sides.get((each.case, each.side.opposite)) if each.side else None,
            )
            for key, each in ratings.items()
        }


def _two_sided(template: Template) -> set[str]:
    """The measurements that use the other side of the body, directly or through other parts."""
    roles = {("point", OTHER_SIDE + name) for name in template.landmarks}
    for part in *template.constructions, *template.measurements:
        if roles.intersection(part.needs):
            roles.add(part.role)
    return {each.name for each in template.measurements if each.role in roles}


def _scatter(offsets: np.ndarray) -> dict[str, float]:
    """Of (n, 2) offsets, some of which may be NaN."""
    known = offsets[np.isfinite(offsets[:, 0])]
    distance = np.linalg.norm(known, axis=1).mean() if len(known) else np.nan
    bias_y, bias_x = known.mean(axis=0) if len(known) else (np.nan, np.nan)
    sd_y, sd_x = known.std(axis=0, ddof=1) if len(known) > 1 else (np.nan, np.nan)
    return {"n": len(known), "mean_distance": distance, "bias_x": bias_x, "bias_y": bias_y, "sd_x": sd_x, "sd_y": sd_y}
