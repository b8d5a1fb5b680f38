"""Which of a project's images are best marked next."""

from dataclasses import dataclass

import joblib
import numpy as np

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.model.sampling import evenly_spaced
from napari_patchaam.project.model import describe_case, rank_cases
from napari_patchaam.project.store.references import training_references
from napari_patchaam.project.store.snapshot import Snapshot

from .staleness import unmarked_ids

MOST_SUGGESTED = 10  # cases that a model knows; beyond them, which one comes next hardly matters
FEWEST_CANDIDATES = 20  # a smaller folder leaves little to choose from, and is simplest in its own order
MOST_CANDIDATES = 48  # each has to be decoded


@dataclass(frozen=True, eq=False)
class SuggestJob:
    snapshot: Snapshot
    marked: list[str]
    candidates: list[str]
    count: int

    @classmethod
    def of(cls, snapshot: Snapshot, learned: int) -> SuggestJob | None:
        """None where the order does not matter. `learned` is the number of cases that the model knows."""
        marked = list(training_references(snapshot.summaries))
        count = MOST_SUGGESTED - max(learned, len(marked))
        if count <= 0 or len(unmarked := unmarked_ids(snapshot)) < FEWEST_CANDIDATES:
            return None
        return cls(snapshot, marked, [unmarked[i] for i in evenly_spaced(len(unmarked), MOST_CANDIDATES)], count)

    def run(self, progress: Progress | None = None) -> list[str]:
        """The ids of images or frames, best first."""
        ids, described = self.marked + self.candidates, {}
        parallel = joblib.Parallel(2, prefer="threads", return_as="generator")
        for done, descriptor in enumerate(parallel(map(joblib.delayed(self._descriptor), ids))):
            if descriptor is not None:
                described[ids[done]] = descriptor
            if progress:
                progress(done + 1, len(ids))
        readable = list(described)
        marked = [index for index, id in enumerate(readable) if id in self.marked]
        ranked = rank_cases(list(described.values()), self.count, marked=marked)
        return [self.snapshot.summary(readable[index]).case for index in ranked]

    def _descriptor(self, id: str) -> np.ndarray | None:
        try:
            return describe_case(self.snapshot.image(self.snapshot.case(id)))
        except InputError, OSError:  # reported when its turn comes
            return None
