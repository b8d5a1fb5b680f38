"""File > Open Sample: the synthetic chests as layers, to try building from layers."""

from typing import Any

import numpy as np

from napari_patchaam.formats.images.reading import read_image
from napari_patchaam.formats.importing.single_file import read_landmarks
from napari_patchaam.formats.template import Template
from napari_patchaam.project.samples import sample_folder
from napari_patchaam.ui.layers.metadata import TEMPLATE_KEY
from napari_patchaam.ui.layers.results import landmark_colours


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
