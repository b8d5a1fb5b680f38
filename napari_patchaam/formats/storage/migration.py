"""What an older case file needs that only its image can tell."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.blame import blaming
from napari_patchaam.formats.images import pictures

from .project_file import CaseFile


def on_upright_image(record: CaseFile, image: Path) -> CaseFile:
    """Before version 3, a PNG whose orientation follows its pixels was shown as stored, and was marked so."""
    if record.read_as >= 3 or not record.landmarks or image.suffix.lower() != ".png":
        return record
    with suppress(InputError), blaming(image):  # An image that cannot be read is reported when it is needed.
        if pictures.has_late_orientation(image):
            to_upright = pictures.info(image, 0).to_upright
            landmarks = {
                key: {**each, "xy": tuple(to_upright(np.array([each["xy"]]))[0].tolist())} if "xy" in each else each
                for key, each in record.landmarks.items()
            }
            return record.model_copy(update={"landmarks": landmarks, "read_as": CaseFile.VERSION})
    return record
