"""What our layers carry beside their data, so that it is still known when they are trained on or saved."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from napari_patchaam.formats.landmarks.provenance import COLUMNS, Provenance

TEMPLATE_KEY = "patchaam_template"
FITTED_KEY = "patchaam_model"
"""The layer holds predictions."""
RECORDS_KEY = "landmark_records"
"""What a Points layer cannot hold of its file: missing points, contours, images and their sizes. By plane."""


def object_names(features: Mapping[str, Any], count: int) -> list[str | None]:
    names = next((features[key] for key in ("name", "label") if key in features and len(features[key])), [None] * count)
    return [name if isinstance(name, str) and name else None for name in names]


def provenance_features(planes: Sequence[tuple[Provenance, np.ndarray]]) -> dict[str, np.ndarray]:
    """For the (K, 2) x, y of each plane. As features, they also reach the CSV that napari itself writes."""
    rows = [row for provenance, xy in planes for row in provenance.rows(xy)]
    return {title: np.array(cells) for title, cells in zip(COLUMNS, zip(*rows, strict=True), strict=True)}
