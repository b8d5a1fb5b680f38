"""Codes in place of the names of images and patients. Their key is kept apart from what is exported."""

import secrets
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.tables import split_rows, write_table
from napari_patchaam.formats.files.text import read_text
from napari_patchaam.project.store.case import Summary

from .tables import ExportedCase

HEADER = ["code", "of", "name"]
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # No vowels or digits, so a code is neither a word nor a number or date.
_LENGTH = 6


class Codes:
    """They are random, so they tell nothing. A key that exists is added to, so that each name keeps its code."""

    def __init__(self, key: Path, summaries: Iterable[Summary]) -> None:
        rows = [row.cells for row in split_rows(read_text(key))] if key.exists() else [HEADER]
        if not rows or rows[0] != HEADER or any(len(row) != len(HEADER) for row in rows):
            raise InputError(f"not overwritten, as it is not a key with the columns {', '.join(HEADER)}", key)
        self._codes = {(kind, name): code for code, kind, name in rows[1:]}
        taken, known = set(self._codes.values()), len(self._codes)
        for summary in summaries:
            for kind, name in ("image", summary.image), ("patient", summary.group):
                while name and (kind, name.strip()) not in self._codes:
                    if (code := "".join(secrets.choice(_LETTERS) for _ in range(_LENGTH))) not in taken:
                        self._codes[kind, name.strip()] = code
                        taken.add(code)
        if len(self._codes) > known:
            write_table(key, HEADER, ([code, *named] for named, code in self._codes.items()))

    def of_image(self, image: str) -> str:
        return self._codes["image", image.strip()]

    def coded(self, row: ExportedCase) -> ExportedCase:
        """Without its note, which may name anyone."""
        details, code = row.details, self.of_image(row.details.image)
        patient = details.group and self._codes["patient", details.group.strip()]
        case = code + details.case.removeprefix(details.image)
        return replace(row, details=details.changed(image=code, case=case, group=patient), note="")
