"""Which markings are of one object, and which of them is its reference: the one that trains and is measured."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from napari_patchaam.formats.importing.markings import overlap
from napari_patchaam.formats.landmarks.provenance import State, Status

from .case import Case, Summary, digest_of


def objects_of(summaries: Mapping[str, Summary]) -> Iterator[list[str]]:
    """The markings that are not blank, by object: the first round and the first observer first."""
    cases = defaultdict(list)
    for id, summary in summaries.items():
        if summary.status is not Status.NEW:
            cases[summary.case].append(id)
    for ids in cases.values():
        yield from [ids] if len(ids) == 1 else _by_object(ids, summaries)


def _by_object(ids: list[str], summaries: Mapping[str, Summary]) -> list[list[str]]:
    """Observers number their objects independently, so these are matched by side or else by place."""
    ids = sorted(ids, key=lambda id: (summaries[id].round, summaries[id].observer, summaries[id].object))
    one_each = len({summaries[id].seat for id in ids}) == len(ids) and all(summaries[id].object == 1 for id in ids)
    objects: list[list[str]] = []
    for id in ids:
        marking = summaries[id]
        for members in objects:
            first = summaries[members[0]]
            by_side = first.side is marking.side if first.side and marking.side else None
            same = one_each or overlap(first.place, marking.place) if by_side is None else by_side
            if same and all(summaries[member].seat != marking.seat for member in members):
                members.append(id)
                break
        else:
            objects.append([id])
    return objects


def reference_among(ids: Sequence[str], summaries: Mapping[str, Summary]) -> list[str]:
    """Of one object's accepted markings, those that were chosen, or else the first. Empty if none is accepted."""
    accepted = [id for id in ids if summaries[id].status is Status.ACCEPTED]
    return [id for id in accepted if summaries[id].reference] or accepted[:1]


def training_references(summaries: Mapping[str, Summary]) -> dict[str, list[str]]:
    """The markings of each reference that trains, by the first of them."""
    references = (reference_among(ids, summaries) for ids in objects_of(summaries))
    return {ids[0]: ids for ids in references if ids and all(summaries[id].trains for id in ids)}


def digest_of_reference(digests: Sequence[str]) -> str:
    return digests[0] if len(digests) == 1 else digest_of(*digests)


def mean_of(markings: Sequence[Case]) -> Case:
    """Each landmark is the mean of those markings that have it."""
    first, *others = markings
    if not others:
        return first
    placed = np.sum([marking.placed for marking in markings], axis=0)
    points = np.nansum([marking.points for marking in markings], axis=0) / np.where(placed, placed, np.nan)[:, None]
    states = np.where(placed, State.PINNED, State.MISSING).astype(np.int8)
    return first.changed(points=points, states=states, accepted_at=max(each.accepted_at or "" for each in markings))
