"""Which names stand on the image when all are asked for."""

import numpy as np

from napari_patchaam.core.shape.procrustes import placed
from napari_patchaam.core.shape.topology import Topology
from napari_patchaam.formats.template import Template, described

from .overlay import WHITE, Label, contour_colour

_ROOMY_GAP = 100.0  # on screen: landmarks so far apart have room for their own names


def name_labels(
    template: Template, topology: Topology, points: np.ndarray, settled: np.ndarray, zoom: np.ndarray
) -> tuple[Label, ...]:
    """A contour whose landmarks are dense has one name. `settled` decides that, so that none flickers in a drag."""
    short = {note.landmark: note.also[0] for note in described(template).landmark_notes if note.also}
    known, contour_labels = placed(points), []
    styles = dict.fromkeys(topology.lone.tolist(), (WHITE, 0))
    gaps = np.hypot(*(np.diff(settled[topology.edges], axis=1)[:, 0] * zoom).T)
    for number, (contour, chain) in enumerate(zip(template.contours, topology.chains, strict=True)):
        colour, indices = (contour_colour(number) + WHITE) / 2, np.array(chain.indices)
        indices = indices[known[indices]]
        if not len(own := points[indices]):
            continue
        if np.mean(gaps[topology.edge_contours == number] < _ROOMY_GAP) < 0.5:
            # Outwards, where they hide none of the contour.
            sides = np.where(own[:, 1] < own[:, 1].mean(), -1, 1).tolist()
            styles |= {index: (colour, side) for index, side in zip(indices.tolist(), sides, strict=True)}
        else:
            # Away from the other contours; failing that, on any part of it that is in view.
            side = 1 if own[:, 1].max() > points[known, 1].mean() else -1
            beside = (own[:, 0].mean(), side * (side * own[:, 1]).max())
            contour_labels.append(Label(contour.name, np.vstack([beside, own]), colour, side))
    names = ((template.landmarks[index], index) for index in styles if known[index])
    return (*contour_labels, *(Label(short.get(name, name), points[index], *styles[index]) for name, index in names))
