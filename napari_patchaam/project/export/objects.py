"""The objects of a project as they leave it: each with the markings that stand for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, count
from typing import NamedTuple, Self

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.store.case import Case
from napari_patchaam.project.store.references import mean_of, objects_of, reference_among
from napari_patchaam.project.store.snapshot import Snapshot

from .codes import Codes
from .tables import ExportedCase


class Listed(NamedTuple):
    reference: list[str]
    """The markings that stand for it: the best there is if none is accepted."""
    by_hand: list[str]
    name: str
    """What tells it from the other objects of its case."""
    other_side: list[str]
    """The `reference` of the other side of the body."""


def listed_objects(snapshot: Snapshot, accepted_only: bool = False, codes: Codes | None = None) -> list[Listed]:
    """With `codes`, in their order: that of the names would give these away."""
    objects = [(snapshot.summary(each.reference[0]), each) for each in _objects(snapshot, accepted_only)]
    if codes:
        objects.sort(key=lambda pair: codes.of_image(pair[0].image))
    sides = {(summary.case, summary.side): each.reference for summary, each in reversed(objects)}
    return [
        each._replace(other_side=sides.get((summary.case, summary.side.opposite), [])) if summary.side else each
        for summary, each in objects
    ]


def _objects(snapshot: Snapshot, accepted_only: bool) -> Iterator[Listed]:
    summaries, taken = snapshot.summaries, set[tuple[str, str]]()
    for markings in objects_of(summaries):
        by_hand = [id for id in markings if summaries[id].has_hand_work]
        reference = reference_among(markings, summaries)
        if accepted_only:
            by_hand = [id for id in by_hand if summaries[id].status is Status.ACCEPTED]
        if reference or not accepted_only:
            reference = reference or (by_hand or markings)[:1]
            case, name = summaries[reference[0]].case, snapshot.object_name(reference[0])
            # Two observers may have given different objects one number.
            name = next(each for each in chain([name], (f"{name}({n})" for n in count(2))) if (case, each) not in taken)
            taken.add((case, name))
            yield Listed(reference, by_hand, name, [])


@dataclass(frozen=True, eq=False)
class ExportedObject:
    case: Case
    """Its reference, under its true name."""
    row: ExportedCase
    markings: list[ExportedCase]
    listed: Listed

    @classmethod
    def read(cls, snapshot: Snapshot, listed: Listed, codes: Codes | None = None) -> Self:
        markings = {id: snapshot.case(id) for id in dict.fromkeys([*listed.reference, *listed.by_hand])}
        reference = [markings[id] for id in listed.reference]
        if problem := next(filter(None, (each.problem for each in reference)), None):
            raise InputError(f"not exported: {problem}", reference[0].path)
        rows = [ExportedCase.of(snapshot, [each]) for each in markings.values() if not each.problem]
        row = rows[0] if len(reference) == 1 else ExportedCase.of(snapshot, reference)
        if codes:
            row, *rows = map(codes.coded, [row, *rows])
        return cls(mean_of(reference), row, rows, listed)

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.row.details.case, self.listed.name]))

    def other_side(self, snapshot: Snapshot) -> ExportedCase | None:
        markings = [*map(snapshot.case, self.listed.other_side)]
        return ExportedCase.of(snapshot, markings) if markings else None
