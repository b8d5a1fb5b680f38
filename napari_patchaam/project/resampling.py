"""Giving a contour another number of landmarks, in the template and in every marking."""

from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.shape import splines
from napari_patchaam.core.shape.topology import Chain
from napari_patchaam.formats.landmarks.provenance import State
from napari_patchaam.formats.template import OTHER_SIDE, Contour, Template
from napari_patchaam.project.store.case import Case


@dataclass(frozen=True, eq=False)
class Resampling:
    template: Template
    """The new one."""
    chain: Chain
    """The contour as it was."""
    replaced: np.ndarray
    """Which of its landmarks go."""
    names: tuple[str, ...]
    """The landmarks that are new."""
    positions: np.ndarray
    """Theirs along `chain`: 2.5 is halfway from its third landmark to its fourth. It is the same in every case."""

    @classmethod
    def of(cls, template: Template, contour: Contour, size: int) -> Resampling:
        """New landmarks get new names, so that no file or model can take them for the old ones."""
        old, fixed = contour.landmarks, _fixed_positions(template, contour)
        if size < (fewest := fewest_landmarks(template, contour)):
            raise InputError(f"{contour.name} needs at least {fewest} landmarks.")
        stops = [*fixed, len(old)] if contour.closed else fixed
        shares = splines.share_out(
            [np.array([[start], [end]]) for start, end in pairwise(stops)], size - (not contour.closed)
        )
        runs = [np.linspace(*ends, steps, endpoint=False) for ends, steps in zip(pairwise(stops), shares, strict=True)]
        positions = np.concatenate(runs if contour.closed else [*runs, stops[-1:]])
        kept, taken = np.isin(positions, fixed), set(template.landmarks)
        names = tuple(
            old[int(position)] if kept[place] else _fresh(f"{contour.name}_{place + 1:02}_of_{size}", taken)
            for place, position in enumerate(positions)
        )

        # Each new landmark is listed after the fixed one that comes before it on the contour.
        following: dict[str, list[str]] = {}
        for name, is_kept in zip(names, kept, strict=True):
            if is_kept:
                run = following[name] = []
            run.append(name)
        staying = (name for name in template.landmarks if name in following or name not in old)
        changed = template.keeping_valid_measurements(
            landmarks=tuple(each for name in staying for each in following.get(name, [name])),
            contours=tuple(c.model_copy(update={"landmarks": names}) if c == contour else c for c in template.contours),
        )
        if lost := [each.name for each in template.measurements if each not in changed.measurements]:
            raise InputError(f"The measurement {lost[0]!r} needs {contour.name} as it is.")
        chain = template.topology.chains[template.contours.index(contour)]
        replaced = ~np.isin(np.arange(len(old)), fixed)
        return cls(changed, chain, replaced, tuple(name for name in names if name not in following), positions[~kept])

    def prepared(self, case: Case, keys: tuple[str, ...]) -> Case:
        """The case with the new landmarks in store under their `keys`, for when the template has them."""
        points = splines.points_along(self.chain, case.points, self.positions)
        indices = np.array(self.chain.indices)
        before, after, nearest = (
            indices.take(f(self.positions).astype(int), mode="wrap") for f in (np.floor, np.ceil, np.round)
        )
        states = np.minimum(case.states[before], case.states[after])
        # A pin between predictions must not be lost, so the new landmark that is closest takes it over.
        pins = np.flatnonzero((case.states[indices] == State.PINNED) & self.replaced)
        heirs = np.abs(self.positions[:, None] - pins).argmin(axis=0) if len(states) else pins[:0]
        states[heirs[states[heirs] == State.PREDICTED]] = State.PINNED
        added = case.changed(
            keys=keys,
            points=points,
            states=states,
            frozen=case.frozen[before] & case.frozen[after],
            point_doubts=case.point_doubts[nearest],
            covariances=case.covariances[nearest],
            retired={key: landmark for key, landmark in case.retired.items() if key not in keys},
        )
        return case.changed(retired=added.to_record().landmarks, as_imported=False)


def fewest_landmarks(template: Template, contour: Contour) -> int:
    return max(len(_fixed_positions(template, contour)), 3 if contour.closed else 2)


def _fixed_positions(template: Template, contour: Contour) -> list[int]:
    """Of the landmarks that stay: its ends and key points, and those that another contour or a measurement names."""
    parts = (*template.constructions, *template.measurements)
    needed = {name.removeprefix(OTHER_SIDE) for part in parts for what, name in part.needs if what == "point"}
    needed.update(contour.keys, *(each.landmarks for each in template.contours if each != contour))
    ends = {0} if contour.closed else {0, len(contour.landmarks) - 1}
    return sorted(ends | {position for position, name in enumerate(contour.landmarks) if name in needed})


def _fresh(name: str, taken: set[str]) -> str:
    return next(each for number in count(1) if (each := name + f"_{number}" * (number > 1)) not in taken)
