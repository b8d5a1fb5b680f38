"""How the objects of an image are told apart: the others are dimmer, and each has its side or number."""

import numpy as np

from napari_patchaam.core.shape.procrustes import placed
from napari_patchaam.core.shape.splines import segments
from napari_patchaam.core.shape.topology import Topology

from .overlay import BLACK, WHITE, YELLOW, OverlayData, contour_colour, handles, paths

_DIM = np.array([0.6, 0.6, 0.6, 0.8])
# Lines through a grid that is 2 high and 1 wide, as row and column digits. napari's text would slow every frame.
_LETTERS = {
    "R": "20 00 01 11 10 21",
    "L": "00 20 21",
    "0": "00 01 21 20 00",
    "1": "01 21",
    "2": "00 01 11 10 20 21",
    "3": "00 01 11 10 11 21 20",
    "4": "00 10 11 01 21",
    "5": "01 00 10 11 21 20",
    "6": "01 00 20 21 11 10",
    "7": "00 01 20",
    "8": "10 00 01 21 20 10 11",
    "9": "11 10 00 01 21 20",
}
_CELL, _ADVANCE, _RISE = np.array([7.0, 8.0]), 13.0, 26.0  # on screen


def dimmed(points: np.ndarray, topology: Topology) -> OverlayData:
    pieces, edges = segments(topology, points)
    # Handles have a dark border that would stand out, so only landmarks that no line shows get one.
    alone = np.setdiff1d(np.flatnonzero(placed(points)), topology.edges[edges])
    overlay = handles(points[alone], "disc", 6, contour_colour(0) * _DIM)
    return overlay + paths(pieces, contour_colour(topology.edge_contours[edges]) * _DIM)


def name_tag(name: str, points: np.ndarray, zoom: np.ndarray, current: bool) -> OverlayData:
    """Above the object: its number, or the initial of its side."""
    points, overlay = points[placed(points)], OverlayData()
    text = name if name.isdecimal() else name[:1].upper()
    if not len(points):
        return overlay
    anchor = np.array([points[:, 0].min(), points[:, 1].mean()])
    for place, letter in enumerate(text):
        grid = np.array([divmod(int(vertex), 10) for vertex in _LETTERS[letter].split()])
        stroke = grid * _CELL + (-_RISE, (place - len(text) / 2) * _ADVANCE)
        overlay += paths(anchor + (stroke[None] + 1.5) / zoom, BLACK)  # a shadow, to show on bone
        overlay += paths(anchor + stroke[None] / zoom, YELLOW if current else WHITE)
    return overlay
