"""The objects that have several accepted markings, and how far apart those lie."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from napari_patchaam.core.errors import Progress
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.store.case import Case
from napari_patchaam.project.store.references import objects_of
from napari_patchaam.project.store.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Disagreement:
    markings: list[Case]
    distance: float
    """The mean over the landmarks, for the two markings that differ most. Infinite if two have none in common."""
    unit: str

    @property
    def ids(self) -> list[str]:
        return [marking.id for marking in self.markings]

    @property
    def has_mean(self) -> bool:
        """There is none between an object and its absence."""
        return not any(marking.absent for marking in self.markings)


def disagreements(snapshot: Snapshot, progress: Progress | None = None) -> list[Disagreement]:
    """Worst first, within each unit. An object that all agree is absent is left out."""
    summaries, found = snapshot.summaries, []
    objects = list(objects_of(summaries))
    for done, ids in enumerate(objects):
        if progress:
            progress(done, len(objects))
        accepted = [id for id in ids if summaries[id].status is Status.ACCEPTED and not summaries[id].problem]
        if len(accepted) > 1 and any(summaries[id].trains for id in accepted):
            markings = [snapshot.case(id) for id in accepted]
            calibration = snapshot.calibration(markings[0])
            shapes = [marking.points * calibration.pixel for marking in markings]
            distance = max(_mean_distance(*pair) for pair in combinations(shapes, 2))
            found.append(Disagreement(markings, distance, calibration.unit))
    return sorted(found, key=lambda each: (each.distance < np.inf, each.unit, -each.distance))


def _mean_distance(first: np.ndarray, second: np.ndarray) -> float:
    distances = np.linalg.norm(first - second, axis=1)
    known = distances[np.isfinite(distances)]
    return float(known.mean()) if len(known) else np.inf
