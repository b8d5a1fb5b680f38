"""Which marking of an image a record is: of which object, by which observer, in which round."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.text import folded, is_number, number

COLUMNS = ("object", "side", "observer", "round")


class Side(StrEnum):
    """The patient's. Images are seen as if facing the patient, so the right side lies on the image's left."""

    RIGHT = "right"
    LEFT = "left"

    @classmethod
    def named(cls, text: str) -> Side | None:
        words = set(folded(text.replace("-", " ")).split())
        found = [side for side, spellings in SIDE_WORDS.items() if words & spellings]
        return found[0] if len(found) == 1 else None

    @property
    def opposite(self) -> Side:
        return Side.LEFT if self is Side.RIGHT else Side.RIGHT


SIDE_WORDS = {
    Side.RIGHT: {"right", "r", "rt", "dex", "dexter", "dx"},
    Side.LEFT: {"left", "l", "lt", "sin", "sinister"},
}


@dataclass(frozen=True)
class Identity:
    """None is what the file leaves unsaid."""

    object: str | None = None
    side: Side | None = None
    observer: str | None = None
    round: int | None = None

    @classmethod
    def from_cells(cls, cells: Mapping[str, Any]) -> Self:
        """From those of `COLUMNS` that a table or a JSON object has."""
        object, side, observer, round = ("" if cells.get(key) is None else str(cells[key]).strip() for key in COLUMNS)
        if round and not (is_number(round) and number(round) >= 1):
            raise InputError(f"the round {round!r} is not a number from 1 up")
        return cls(object or None, Side.named(side), observer or None, int(number(round)) if round else None)

    def stated(self) -> dict[str, Any]:
        return {key: value for key in COLUMNS if (value := getattr(self, key)) is not None}
