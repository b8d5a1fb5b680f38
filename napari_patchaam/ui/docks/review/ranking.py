"""Which markings the grid shows, and in what order."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.shape.procrustes import placed
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.store.snapshot import Snapshot
from napari_patchaam.ui.state.listing import worst_first_order

_SAMPLED_SHAPES = 9
_MOST_ELONGATED = 3.0


@dataclass(frozen=True)
class Ranking:
    ids: Sequence[str] = ()
    aspect: float = 1.0
    """A typical crop's height over its width."""


def rank(snapshot: Snapshot, ids: list[str], landmark: int | None, progress: Progress) -> Ranking:
    """For a worker. Worst first, by the doubt of the whole fit or of one landmark."""
    summaries = {id: snapshot.summary(id) for id in ids}
    if landmark is None:
        return Ranking(worst_first_order(summaries), _typical_aspect(snapshot, ids))
    doubts = np.full(len(ids), np.nan)
    for row, (id, summary) in enumerate(summaries.items()):
        progress(row, len(ids))
        with suppress(InputError, OSError):  # Its tile will say what is wrong.
            if summary.status is not Status.ACCEPTED:
                doubts[row] = snapshot.case(id).point_doubts[landmark]
    return Ranking(worst_first_order(summaries, doubts))


def _typical_aspect(snapshot: Snapshot, ids: list[str]) -> float:
    aspects = []
    for id in ids[:_SAMPLED_SHAPES]:
        with suppress(InputError, OSError):
            points = snapshot.case(id).points
            if placed(points).any():
                height, width = np.ptp(points[placed(points)], axis=0) + 1
                aspects.append(height / width)
    return float(np.clip(np.median(aspects or [1.0]), 1 / _MOST_ELONGATED, _MOST_ELONGATED))
