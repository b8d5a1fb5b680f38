"""Undo and redo. A step holds what its action replaced; taking it swaps that with what is there now.

Redo therefore also brings back the refit that followed a drag, which needs no step of its own.
"""

import zlib
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

MAX_STEPS = 1000


@dataclass(eq=False)
class UndoStep:
    label: str
    cases: dict[str, bytes] = field(default_factory=dict)
    """Case files, packed, as a day's steps would otherwise take a hundred megabytes."""
    parts: dict[str, Any] = field(default_factory=dict)
    """Fields of the project file."""
    action: object = field(default_factory=object)
    """Shared by the two halves of an action that is partly undone."""

    @property
    def empty(self) -> bool:
        return not (self.cases or self.parts)

    def keep(self, id: str, stored: bytes) -> None:
        self.cases[id] = zlib.compress(stored, 1)

    def first(self, limit: int | None) -> dict[str, bytes]:
        return {id: zlib.decompress(packed) for id, packed in islice(self.cases.items(), limit)}


class History:
    def __init__(self) -> None:
        self.done: deque[UndoStep] = deque(maxlen=MAX_STEPS)
        self.undone: deque[UndoStep] = deque()

    def add(self, step: UndoStep) -> None:
        self.done.append(step)
        self.undone.clear()

    def can_join(self, step: UndoStep, case_id: str) -> bool:
        """Whether a change of this case may become part of an earlier step, as a long batch's results do."""
        for later in reversed(self.done):
            if later is step:
                return True
            if case_id in later.cases:
                return False
        return False

    def rewrite(self, part: str, change: Callable[[Any], Any]) -> None:
        """Carry a change of the project file that is no step into all steps, or an undo would take it back too."""
        for step in (*self.done, *self.undone):
            if part in step.parts:
                step.parts[part] = change(step.parts[part])

    def rename(self, ids: Mapping[str, str]) -> None:
        """Follow cases to their new ids, and forget those that have none."""
        for steps in self.done, self.undone:
            for step in list(steps):
                step.cases = {ids[id]: packed for id, packed in step.cases.items() if id in ids}
                if step.empty:
                    steps.remove(step)
