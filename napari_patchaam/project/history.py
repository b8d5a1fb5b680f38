"""Undo and redo. A step holds what its action replaced; taking it swaps that with what is there now.

Redo therefore also brings back the refit that followed a drag, which needs no step of its own.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from ..formats.project_file import CaseFile

MAX_STEPS = 1000


@dataclass(eq=False)
class Step:
    label: str
    cases: dict[str, CaseFile] = field(default_factory=dict)
    parts: dict[str, Any] = field(default_factory=dict)
    """Fields of the project file."""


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
