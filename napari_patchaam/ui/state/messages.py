"""What the foot of each dock tells the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from qtpy.QtCore import QObject, Signal

from napari_patchaam.core.errors import InputError

_LISTED_PROBLEMS = 3


class Messages(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.message = self.warning = ""
        self._owner: object = None

    def say(self, text: str, owner: object = None) -> None:
        self.message, self._owner = text, owner
        self.changed.emit()

    def withdraw(self, owner: object) -> None:
        """Clear the message if it is still the one that `owner` gave."""
        if self._owner is owner:
            self.say("")

    def warn(self, text: str) -> None:
        """Unlike a message, a warning stays until it is dismissed or another takes its place."""
        self.warning = text
        self.changed.emit()

    def warn_of(self, problems: list[str]) -> None:
        if problems:
            more = len(problems) - _LISTED_PROBLEMS
            self.warn("\n".join(problems[:_LISTED_PROBLEMS]) + (f"\n… and {more} more." if more > 0 else ""))

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Bad input in the block becomes a warning."""
        try:
            yield
        except (InputError, OSError) as error:
            self.warn(describe(error))


def describe(error: Exception) -> str:
    """One line for the user."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
