"""Which image, and which of its frames, each record of a landmark file belongs to."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.images.pixels import ImageInfo
from napari_patchaam.formats.images.reading import image_info
from napari_patchaam.formats.landmarks.conventions import Conventions, Unsettled
from napari_patchaam.formats.landmarks.records import LandmarkFile, Record

from .folders import ImageIndex


class Pairing:
    def __init__(self, file: LandmarkFile, index: ImageIndex, chosen: Conventions) -> None:
        self._file, self._index, self._pair = file, index, chosen.pair
        self._names = list(dict.fromkeys(record.image for record in file.records))

    def image_of(self, record: Record) -> tuple[Path, int | None] | None:
        """The image, and the frame if the file's name gives one."""
        file, index, name = self._file, self._index, record.image
        if self._pair == "order":
            return self._in_order[record], None
        alone = len(self._names) == 1
        if not name:
            return index.beside(file.path)
        if (file.named_after_image or (alone and name.isdecimal())) and (beside := index.beside(file.path)):
            return beside
        try:
            image = index.named(name, file.path, any_folder=self._pair == "name")
        except Unsettled:
            if alone and (beside := index.beside(file.path)):
                return beside
            raise
        return (image, None) if image else index.beside(file.path) if alone else None

    def missing(self, record: Record) -> InputError:
        cause = f"there is no image named {record.image or self._file.path.stem}"
        numbered = len(self._names) > 1 and str(record.image).isdecimal()
        if self._pair is None and (numbered or (not record.image and len(self._file.records) > 1)):
            return Unsettled(cause, "pair", ("order",), "if the records follow the images' order")
        return InputError(cause)

    @cached_property
    def _in_order(self) -> dict[Record, Path]:
        records, images = self._file.records, self._index.near(self._file.path)
        if self._file.problems or len(records) != len(images):
            raise InputError(f"its {len(records)} sound records cannot be paired in order with {len(images)} images")
        return dict(zip(records, images, strict=True))

    def shift(self) -> Unsettled | None:
        """A count from 0 or 1 that runs beside the images' own numbers would shift each record to a neighbour."""
        count, numbers = len(self._names), [int(name) for name in self._names if name and name.isdecimal()]
        if self._pair or count < 2 or numbers not in ([*range(count)], [*range(1, count + 1)]):
            return None
        before, *found = (self._index.knows(str(number)) for number in (numbers[0] - 1, *numbers))
        if (before and not found[-1]) or (any(found) and not found[0]):
            cause = f"its records are numbered {numbers[0]} to {numbers[-1]}, which does not fit the images' names"
            return Unsettled(cause, "pair", ("order", "name"))
        return None


def on_image(
    record: Record,
    file: LandmarkFile,
    image: Path,
    frame: int | None = None,
    info_of: Callable[[Path, int], ImageInfo] = image_info,
) -> Record:
    """The record with its image's header, and with its frame where that is known."""
    info = info_of(image, 0)
    frame = frame_of(record, info) if frame is None else frame
    if frame and info.frames > 1:
        info.check_frame(frame)
        info = info_of(image, frame)
    elif frame and len(file.records) > 1:  # A lone record's slice may be that of a stack that the image came from.
        info.check_frame(frame)
    return replace(record, frame=frame, position=None, image_path=image, info=info)


def frame_of(record: Record, info: ImageInfo | None) -> int | None:
    if record.position is None:
        return record.frame
    if info and info.hyperstack:
        if (np.array(record.position) >= info.hyperstack).any():
            raise InputError("its selections lie beyond the image's channels, slices or time points")
        return int(np.ravel_multi_index(record.position, info.hyperstack))
    if np.count_nonzero(record.position) > 1 and not (info and info.frames == 1):
        raise InputError("its selections lie in a hyperstack, so that must be beside it")
    return max(record.position)
