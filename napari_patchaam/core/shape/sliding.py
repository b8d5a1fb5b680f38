"""How a shape follows landmarks that were put on the right edge, but perhaps not at the right place along it."""

import numpy as np

from .prior import Evidence, ShapePrior
from .procrustes import align, radius
from .topology import Topology

# In radii: by how much a landmark gives way if it was not moved, and if it was, across and along a straight contour.
_FREE_SD, _ACROSS_SD, _ALONG_SD = 0.07, 0.005, 0.2
_CORNER = 0.5  # radians: at a sharper bend the corner holds its landmark


def slid(prior: ShapePrior, topology: Topology, shape: np.ndarray, moved: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The least deformation of a whole `shape` that takes the landmarks `moved` to about their (M, 2) `places`."""
    targets = shape.copy()
    targets[moved] = places
    tangents, bends = topology.tangents_and_bends(targets)
    along = (tangents[:, :, None] * tangents[:, None])[moved]
    along_sd = _ACROSS_SD + _ALONG_SD * np.exp(-0.5 * (bends[moved] / _CORNER) ** 2)
    precision = np.tile(np.eye(2) / _FREE_SD**2, (len(shape), 1, 1))
    precision[moved] = (np.eye(2) - along) / _ACROSS_SD**2 + along / along_sd[:, None, None] ** 2
    posed = prior.posed(align(prior.mean, shape))
    evidence = Evidence.at(targets, precision / radius(shape) ** 2)
    return ShapePrior(shape, posed.modes, posed.noise).condition(evidence, {}).points
