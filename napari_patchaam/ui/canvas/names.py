"""Which names stand on the image when all are asked for."""

import numpy as np

from napari_patchaam.core.shape.procrustes import placed
from napari_patchaam.core.shape.topology import Topology
from napari_patchaam.formats.template import Template, described

from .overlay import WHITE, Label, contour_colour

_ROOMY_GAP = 70.0  # on screen: landmarks so far apart have room for their own names


def name_labels(
    template: Template, topology: Topology, points: np.ndarray, settled: np.ndarray, zoom: np.ndarray
) -> tuple[Label, ...]:
    """A contour whose landmarks are dense has one name. `settled` decides that, so that none flickers in a drag."""
    short = {note.landmark: note.also[0] for note in described(template).landmark_notes if note.also}
    known, labels = placed(points), []
    colours = dict.fromkeys(topology.lone.tolist(), WHITE)
    gaps = np.hypot(*(np.diff(settled[topology.edges], axis=1)[:, 0] * zoom).T)
    for number, (contour, chain) in enumerate(zip(template.contours, topology.chains, strict=True)):
        colour, indices = (contour_colour(number) + WHITE) / 2, np.array(chain.indices)
        dense = gaps[topology.edge_contours == number] < _ROOMY_GAP
        if dense.mean() < 0.5:
            colours |= dict.fromkeys(chain.indices, colour)
        elif len(own := points[indices[known[indices]]]):
            # Outside it, away from the other contours; failing that, on any part of it that is in view.
            side = 1 if own[:, 1].max() > np.nanmean(points[:, 1]) else -1
            beside = (own[:, 0].mean(), side * (side * own[:, 1]).max())
            labels.append(Label(contour.name, np.vstack([beside, own]), colour, side))
    names = ((template.landmarks[index], index) for index in colours if known[index])
    return (*labels, *(Label(short.get(name, name), points[index], colours[index]) for name, index in names))
