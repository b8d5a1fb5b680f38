"""What the product raises on purpose."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

Progress = Callable[[int, int], None]
"""Is told how much of how much is done, and may raise `Cancelled`."""


class InputError(ValueError):
    """Input that cannot be used. As text it is one line for the user: the file, if there is one, and the cause."""

    def __init__(self, cause: str, path: str | Path | None = None) -> None:
        super().__init__(cause)
        self.cause, self.path, self.part = cause, path, ""

    def __str__(self) -> str:
        return ": ".join(filter(None, [str(self.path or ""), self.part, self.cause]))

    @staticmethod
    def of(error: InputError | OSError, path: str | Path) -> InputError:
        """Either kind of error, as a fault of this file."""
        return error.within(path) if isinstance(error, InputError) else InputError(error.strerror or str(error), path)

    def within(self, path: str | Path, part: str = "") -> Self:
        """Blame this file, or a part of it. Another file that was blamed so far becomes part of the cause."""
        if self.path is not None and Path(self.path) != Path(path):
            self.cause, self.part = InputError.__str__(self), ""
        self.path, self.part = path, part or self.part
        return self


class Cancelled(Exception):
    """Raised from a progress callback to stop a long job."""
