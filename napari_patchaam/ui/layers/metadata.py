"""What our layers carry beside their data, so that it is still known when they are trained on or saved."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from napari_patchaam.formats.landmarks import identity
from napari_patchaam.formats.landmarks.identity import Identity
from napari_patchaam.formats.landmarks.provenance import COLUMNS, Provenance

TEMPLATE_KEY = "patchaam_template"
FITTED_KEY = "patchaam_model"
"""The layer holds predictions."""
RECORDS_KEY = "landmark_records"
"""What a Points layer cannot hold of its file: missing points, contours, images and their sizes.

By plane and identity.
"""


def object_names(features: Mapping[str, Any], count: int) -> list[str | None]:
    names = next((features[key] for key in ("name", "label") if key in features and len(features[key])), [None] * count)
    return [name if isinstance(name, str) and name else None for name in names]


def identity_features(identities: Sequence[Identity]) -> dict[str, np.ndarray]:
    """From one for each row of a layer: those of object, side, observer and round that any states."""
    stated = [each.stated() for each in identities]
    titles = [title for title in identity.COLUMNS if any(title in each for each in stated)]
    return {title: np.array([str(each.get(title, "")) for each in stated], object) for title in titles}


def row_identities(features: Mapping[str, Any], metadata: Mapping[str, Any], count: int) -> list[Identity]:
    """Only in our own layers do features of those names surely tell markings apart."""
    ours = RECORDS_KEY in metadata or FITTED_KEY in metadata
    columns = {title: list(features[title]) for title in identity.COLUMNS if ours and title in features}
    return [Identity.from_cells({title: cells[row] for title, cells in columns.items()}) for row in range(count)]


def provenance_features(planes: Sequence[tuple[Provenance, np.ndarray]]) -> dict[str, np.ndarray]:
    """For the (K, 2) x, y of each plane. As features, they also reach the CSV that napari itself writes."""
    rows = [row for provenance, xy in planes for row in provenance.rows(xy)]
    return {title: np.array(cells) for title, cells in zip(COLUMNS, zip(*rows, strict=True), strict=True)}
