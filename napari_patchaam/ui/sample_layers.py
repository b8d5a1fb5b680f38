"""File > Open Sample: the synthetic chests as layers, to try building from layers."""

from typing import Any

import numpy as np

from ..formats.images import read_image
from ..formats.landmarks import read_landmarks
from ..formats.template import Template
from ..project.samples import sample_folder
from .layer_metadata import TEMPLATE_KEY
from .layer_results import landmark_colours


def sample_layers() -> list[tuple[Any, dict[str, Any], str]]:
    """A stack of all the images, and the points of those that are annotated."""
    images = sorted(sample_folder().glob("*.png"))
    template = Template.load(sample_folder() / "template.json")
    marked = [
        np.insert(read_landmarks(table, template), 0, frame, axis=1)
        for frame, image in enumerate(images)
        if (table := image.with_suffix(".csv")).exists()
    ]
    options = {
        "name": "Synthetic chests landmarks",
        "features": {"name": list(template.landmarks) * len(marked)},
        "metadata": {TEMPLATE_KEY: template.model_dump(mode="json")},
        "face_color": np.tile(landmark_colours(template), (len(marked), 1)),
        "size": 6,
    }
    stack = np.stack([read_image(image).pixels for image in images])
    return [(stack, {"name": "Synthetic chests"}, "image"), (np.vstack(marked), options, "points")]
