"""Which markings a project has, and which of them are set before the observer who is at work."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

from napari_patchaam.formats.landmarks.identity import Identity, Side
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.storage.project_file import ProjectFile, Seat

from .case import Summary, Trouble, marking_id

OF_THE_IMAGE = ("group", "inverted", "spacing", "spacing_unit", "spacing_source")
"""Details that all markings of a case share."""


class Roster:
    """Markings that were never changed have no file, and are made here as they are needed."""

    def __init__(
        self, cases: Mapping[str, Summary], stored: Mapping[str, Summary], content: ProjectFile, seat: Seat
    ) -> None:
        self.cases, self.seat = cases, seat
        self.summaries: dict[str, Summary] = {}
        self.by_case: dict[str, list[str]] = {case: [] for case in cases}
        self._pair = content.naming.template.objects_per_image == "pair"
        self._added: set[str] = set()
        self._listed: tuple[str, ...] | None = None
        self._counts: Counter[Status] | None = None
        found = defaultdict(list)
        for id, summary in stored.items():
            found[summary.case].append((summary.round, summary.observer, summary.object, id))
        sample = content.rounds[seat.round].cases if seat.round in content.rounds else ()
        begun = (case for case in cases if any(stored[id].seat == seat for *_, id in found.get(case, ())))
        self._order = list(cases) if seat.round == 1 else [c for c in dict.fromkeys([*sample, *begun]) if c in cases]
        wanted = set(self._order)
        for case in cases:
            for *_, id in sorted(found.get(case, ())):
                self._enter(id, stored[id])
            if case in wanted:
                self._fill(case)

    @property
    def listed(self) -> tuple[str, ...]:
        """The seat's markings, in the order of its work."""
        if self._listed is None:
            self._listed = tuple(id for case in self._order for id in self.objects(case))
        return self._listed

    @property
    def counts(self) -> Counter[Status]:
        if self._counts is None:
            self._counts = Counter(self.summaries[id].status for id in self.listed)
        return +self._counts

    def objects(self, case: str, seat: Seat | None = None) -> list[str]:
        """A seat's markings of one case. One that was cleared is gone, unless the case always has it."""
        own = self._own(case, seat or self.seat)
        if len(own) == 1:
            return own
        kept = [id for id in own if id in self._added or self._stays(self.summaries[id])]
        return sorted(kept or own[:1], key=lambda id: (self.summaries[id].side is Side.LEFT, self.summaries[id].object))

    def put(self, id: str, summary: Summary) -> bool:
        """Returns whether that changes which markings are listed."""
        before, shown = self.summaries[id], self.objects(summary.case)
        self.summaries[id] = summary
        if summary.status is not Status.NEW:
            self._added.discard(id)
        if summary.side and summary.side is not before.side:
            self._drop_blanks_like(summary)
        if self.objects(summary.case) != shown:
            self._listed = self._counts = None
            return True
        if self._counts is not None and id in shown:
            self._counts[before.status] -= 1
            self._counts[summary.status] += 1
        return False

    def add(self, case: str) -> str:
        """A blank marking for one more object."""
        shown = self.objects(case)
        id = next((id for id in self._own(case, self.seat) if id not in shown), None) or self._blank(case, self.seat)
        self._added.update([*shown, id])
        self._listed = self._counts = None
        return id

    def withdraw(self, id: str) -> None:
        self._added.discard(id)
        self._listed = self._counts = None

    def find(self, case: str, identity: Identity, first_observer: str) -> str | None:
        """The marking that a record of a landmark file is."""
        for id in self._own(case, _seat_of(identity, first_observer)):
            summary = self.summaries[id]
            by_side = identity.side and not identity.object and summary.side
            if summary.side is identity.side if by_side else summary.object == int(identity.object or 1):
                return id
        return None

    def marking_for(self, case: str, identity: Identity, first_observer: str) -> str:
        """As `find`, but the marking is made if there is none."""
        if id := self.find(case, identity, first_observer):
            if identity.side and self.summaries[id].side is None:
                self.summaries[id] = self.summaries[id].changed(side=identity.side)
            return id
        self._listed = self._counts = None
        number = {"object": int(identity.object)} if identity.object else {}
        return self._blank(case, _seat_of(identity, first_observer), side=identity.side, **number)

    def _drop_blanks_like(self, summary: Summary) -> None:
        """A marking that gets its side late, as in a redo, takes the place of the blank that stood in for it."""
        for id in self._own(summary.case, summary.seat):
            if self.summaries[id].side is summary.side and self.summaries[id].file is None:
                del self.summaries[id]
                self.by_case[summary.case].remove(id)

    def _own(self, case: str, seat: Seat) -> list[str]:
        return [id for id in self.by_case[case] if self.summaries[id].seat == seat]

    def _stays(self, summary: Summary) -> bool:
        return summary.status is not Status.NEW or (self._pair and summary.side is not None)

    def _fill(self, case: str) -> None:
        own = [self.summaries[id] for id in self._own(case, self.seat)]
        if self.cases[case].problem == Trouble.GONE:
            return
        if self._pair:
            for side in (side for side in Side if all(summary.side is not side for summary in own)):
                self._blank(case, self.seat, side=side, mirrored=side is Side.LEFT)
        elif not own:
            self._blank(case, self.seat)

    def _blank(self, case: str, seat: Seat, **fields: Any) -> str:
        blank, siblings = self.cases[case], [self.summaries[id] for id in self.by_case[case]]
        if siblings or fields or seat != blank.seat:
            taken = {summary.object for summary in siblings if summary.seat == seat}
            fields = {"object": next(number for number in count(1) if number not in taken), **fields}
            blank = blank.changed(**dict(_inherited(siblings)) | seat._asdict() | fields)
        self._enter(id := marking_id(case, blank), blank)
        return id

    def _enter(self, id: str, summary: Summary) -> None:
        self.summaries[id] = summary
        self.by_case[summary.case].append(id)


def _seat_of(identity: Identity, first_observer: str) -> Seat:
    observer = "" if identity.observer == first_observer else identity.observer or ""
    return Seat(observer, identity.round or 1)


def _inherited(siblings: list[Summary]) -> Iterator[tuple[str, Any]]:
    for summary in siblings[:1]:
        yield from ((name, getattr(summary, name)) for name in OF_THE_IMAGE)
        if all(other.object == 1 and other.side is None for other in siblings):
            yield "mirrored", summary.mirrored
