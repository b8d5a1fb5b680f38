import numpy as np
import pytest
from toy_cases import TEMPLATE, draw

from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.model.engine import Engine
from napari_patchaam.core.model.training import Training
from napari_patchaam.core.shape.procrustes import mean_shape


@pytest.fixture(scope="session")
def engine():
    """The default preset's, from four toy cases."""
    images, shapes = zip(*map(draw, range(4)), strict=True)
    training = Training(mean_shape(np.array(shapes), TEMPLATE.topology), TEMPLATE.topology, len(shapes), None)
    for image, shape in zip(images, shapes, strict=True):
        training.add(Pyramid(image), shape)
    return Engine.from_arrays(training.arrays(), TEMPLATE.topology)
