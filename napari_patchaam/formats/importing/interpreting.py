"""The one way from landmark files as they are written to records in the pixels of their images."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Spacing
from napari_patchaam.formats.images.reading import image_info
from napari_patchaam.formats.landmarks.conventions import AS_THE_FORMAT_HAS_IT, Conventions, Unsettled, flag_of
from napari_patchaam.formats.landmarks.coordinates import are_fractions, doubt_of_unit, like_the_others, to_pixels
from napari_patchaam.formats.landmarks.records import LandmarkFile, Record

from .folders import ImageIndex
from .markings import numbered
from .pairing import Pairing, frame_of, on_image


@dataclass(eq=False)
class Interpreted:
    file: LandmarkFile
    """Its `problems` now include the records that could not be interpreted."""
    chosen: Conventions
    """What the user chose for this file, and what had to be settled for it."""
    records: list[Record] = field(default_factory=list)

    @property
    def assumed(self) -> frozenset[str]:
        """The conventions that neither the file nor the user has stated."""
        return frozenset(name for name in self.file.open if getattr(self.chosen, name) is None)

    @property
    def used(self) -> Conventions:
        fractions = not self.file.states_unit and any(map(are_fractions, self.file.records))
        return self.chosen.over(Conventions(unit="fraction" if fractions else None)).over(self.file.conventions)

    def describe(self, advice: str | None = None) -> str:
        """The conventions that were used and, if some were only assumed, `advice`; by default the flags to check."""
        text = f"read as {self.file.format}: {self.used.describe()}"
        advice = advice or f"check {', '.join(map(flag_of, sorted(self.assumed)))}"
        return f"{text}; the file cannot say, so {advice}" if self.assumed else text


@dataclass(eq=False)
class Interpreter:
    images: ImageIndex | Path
    """Those to choose from, or the one image of all records."""
    spacing: Spacing | None = None
    height: int | None = None
    """These two serve where the image does not give them."""
    needs_image: bool = False

    def __post_init__(self) -> None:
        self._info = cache(image_info)

    def interpret(self, file: LandmarkFile, chosen: Conventions = AS_THE_FORMAT_HAS_IT) -> Interpreted:
        return self.interpret_all([Interpreted(file, chosen)])[0]

    def interpret_all(
        self, files: list[Interpreted], if_in_doubt: Conventions = AS_THE_FORMAT_HAS_IT
    ) -> list[Interpreted]:
        """Fills in their records. They are judged together, as a shape that is odd alone may be like the rest."""
        paired = {each: self._paired(each) for each in files}
        doubts, undoubted = {}, []
        for each, records in paired.items():
            for record in records if each.chosen.unit is None else ():
                if doubt := doubt_of_unit(record, each.file, self.spacing):
                    doubts[record] = doubt
                elif not are_fractions(record) and each.file.conventions.unit == "px":
                    undoubted.append(record)
        cleared = dict(zip(doubts, like_the_others(list(doubts), undoubted), strict=True))
        for each, records in paired.items():
            doubted = [record for record in records if record in doubts]
            if doubted and if_in_doubt.unit:
                each.chosen = replace(each.chosen, unit=if_in_doubt.unit)
            elif doubted and all(map(cleared.get, doubted)) and not any(map(are_fractions, records)):
                each.chosen = replace(each.chosen, unit="px")
            self._convert(each, records, {record: doubts[record] for record in doubted if not cleared[record]})
        return files

    def _convert(self, each: Interpreted, records: list[Record], doubts: Mapping[Record, Unsettled]) -> None:
        for record in records:
            with each.file.sparing(each.file.where(record)):
                if record in doubts and each.chosen.unit is None:
                    raise doubts[record]
                each.records.append(to_pixels(record, each.file, each.chosen, self.spacing, self.height))
        each.records = numbered(each.records)

    def _paired(self, each: Interpreted) -> list[Record]:
        file, records = each.file, []
        pairing = Pairing(file, self.images, each.chosen) if isinstance(self.images, ImageIndex) else None
        if pairing and (shift := pairing.shift()):
            file.problems.append(shift.within(file.path))
            return []
        for record in file.records:
            with file.sparing(file.where(record)):
                records.append(self._on_its_image(record, file, pairing))
        return records

    def _on_its_image(self, record: Record, file: LandmarkFile, pairing: Pairing | None) -> Record:
        if pairing is None:
            assert isinstance(self.images, Path)
            return on_image(record, file, self.images, info_of=self._info)
        try:
            if found := pairing.image_of(record):
                return on_image(record, file, *found, info_of=self._info)
            if self.needs_image:
                raise pairing.missing(record)
        except InputError as error:
            if self.needs_image or isinstance(error, Unsettled):
                raise
            file.notes.append(f"{file.path}: its image is not used: {error}")
        return replace(record, frame=frame_of(record, None), position=None)
