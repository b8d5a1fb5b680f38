"""Undo and redo. A step holds what its action replaced; taking it swaps that with what is there now.

Redo therefore also brings back the refit that followed a drag, which needs no step of its own.
"""

import zlib
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from ..formats.project_file import CaseFile

MAX_STEPS = 1000


@dataclass(eq=False)
class Step:
    label: str
    cases: dict[str, bytes] = field(default_factory=dict)
    """Packed, as a day's steps would otherwise take a hundred megabytes."""
    parts: dict[str, Any] = field(default_factory=dict)
    """Fields of the project file."""

    def keep(self, id: str, record: CaseFile) -> None:
        self.cases[id] = zlib.compress(record.model_dump_json().encode(), 1)

    def records(self) -> dict[str, CaseFile]:
        return {id: CaseFile.model_validate_json(zlib.decompress(packed)) for id, packed in self.cases.items()}


class History:
    def __init__(self) -> None:
        self.done: deque[Step] = deque(maxlen=MAX_STEPS)
        self.undone: deque[Step] = deque()

    def add(self, step: Step) -> None:
        self.done.append(step)
        self.undone.clear()

    def can_join(self, step: Step, case_id: str) -> bool:
        """Whether a change of this case may become part of an earlier step, as a long batch's results do."""
        for later in reversed(self.done):
            if later is step:
                return True
            if case_id in later.cases:
                return False
        return False
