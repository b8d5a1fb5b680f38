"""How a case looks: which handles and lines to draw, as plain arrays."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from napari_patchaam.core.shape import splines
from napari_patchaam.core.shape.topology import Topology
from napari_patchaam.formats.images.overlay import CONTOUR_COLOURS
from napari_patchaam.formats.landmarks.provenance import State
from napari_patchaam.project.store.case import Case

_RGBA = np.array([[*bytes.fromhex(colour[1:]), 255] for colour in CONTOUR_COLOURS]) / 255
WHITE = np.array([1.0, 1.0, 1.0, 1.0])
BLACK = np.array([0.0, 0.0, 0.0, 1.0])
YELLOW = np.array([1.0, 0.93, 0.2, 1.0])
GREY = np.array([0.7, 0.7, 0.7, 1.0])

_ELLIPSE_RADIUS = np.sqrt(-2 * np.log(0.05))  # holds 95% of a 2D Gaussian
_ANGLES = np.linspace(0, 2 * np.pi, 17)
_CIRCLE = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)])
_CROWDED_GAP, _THINNED_GAP = 6.0, 12.0  # between handles, on screen
_STAR_SIZE = 14.0  # on screen
_RING_RADII = np.array([11.0, 13.0])  # on screen; one light and one dark, to show on bone and on air


class Label(NamedTuple):
    text: str
    point: np.ndarray
    """Or (K, 2) places, of which the first that is on screen is taken."""
    colour: np.ndarray
    side: int = 0
    """-1 or 1 if it should stand level with its point, to the left or right."""


@dataclass(frozen=True, eq=False)
class OverlayData:
    """Handles at `points`, line segments and labels. Sizes are in screen pixels."""

    points: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    symbols: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    sizes: np.ndarray = field(default_factory=lambda: np.empty(0))
    colours: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    segments: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 2)))
    segment_colours: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    labels: tuple[Label, ...] = ()

    def __add__(self, other: OverlayData) -> OverlayData:
        arrays = [np.concatenate([mine, vars(other)[name]]) for name, mine in vars(self).items() if name != "labels"]
        points, symbols, sizes, colours, segments, segment_colours = arrays
        return OverlayData(points, symbols, sizes, colours, segments, segment_colours, self.labels + other.labels)


def contour_colour(index: int | np.ndarray) -> np.ndarray:
    return _RGBA[index % len(_RGBA)]


def handles(points: np.ndarray, symbol: str, size: float, colour: np.ndarray) -> OverlayData:
    count = len(points)
    return OverlayData(points, np.full(count, symbol, object), np.full(count, size), np.tile(colour, (count, 1)))


def paths(vertices: np.ndarray, colours: np.ndarray) -> OverlayData:
    """Open paths through `vertices`, (paths, length, 2), in one colour or one each."""
    segments = np.stack([vertices[:, :-1], vertices[:, 1:]], axis=2)
    colours = np.broadcast_to(np.reshape(colours, (-1, 1, 4)), (*segments.shape[:2], 4))
    return OverlayData(segments=segments.reshape(-1, 2, 2), segment_colours=colours.reshape(-1, 4))


def label(text: str, point: np.ndarray, colour: np.ndarray) -> OverlayData:
    """One line of plain text beside `point`. It keeps its size on screen, and steps aside for earlier labels."""
    return OverlayData(labels=(Label(text, point, colour),))


def case_overlay(
    case: Case,
    points: np.ndarray,
    topology: Topology,
    key_points: list[int],
    zoom: np.ndarray,
    selected: int | None,
    ellipses: bool,
) -> OverlayData:
    """`case` with its landmarks at `points`. `zoom` is screen pixels per image row and column."""
    placed = np.isfinite(points).all(axis=1)
    if not placed.any():
        return OverlayData()
    segments, edges = splines.segments(topology, points)
    chords = np.diff(points[topology.edges[edges]], axis=1)[:, 0]

    colours = np.tile(contour_colour(0), (len(points), 1))
    colours[topology.edges] = contour_colour(topology.edge_contours)[:, None]
    symbols = np.full(len(points), "disc", object)
    # Handles shrink where landmarks are dense, so that they do not bury their contour.
    gap = np.median(np.linalg.norm(chords * zoom, axis=1)) if len(chords) else np.inf
    sizes = np.full(len(points), np.clip(0.3 * gap, 5.0, 9.0))
    sizes[topology.lone] = 9.0
    for chosen, symbol, colour, growth in (
        (case.states == State.PINNED, "square", WHITE, 1.0),
        (doubtful(case), "triangle_up", YELLOW, 1.7),
        (case.frozen, "diamond", GREY, 1.0),
    ):
        symbols[chosen], colours[chosen] = symbol, colour
        sizes[chosen] *= growth
    starred = np.zeros(len(points), bool)
    starred[key_points] = True
    starred &= ~doubtful(case) & ~case.frozen
    symbols[starred], sizes[starred] = "star", _STAR_SIZE
    if selected is not None and placed[selected]:
        sizes[selected] = min(sizes[selected], 6.0)  # leaves the anatomy under it in sight

    shown = placed & (starred | _thinned(case, points, topology, zoom))
    segment_colours = contour_colour(topology.edge_contours[edges])
    overlay = OverlayData(points[shown], symbols[shown], sizes[shown], colours[shown], segments, segment_colours)
    if ellipses:
        variances, axes = np.linalg.eigh(np.nan_to_num(case.covariances[shown]))
        radii = _ELLIPSE_RADIUS * np.sqrt(variances.clip(0)) * ~case.held[shown, None]
        faint = colours[shown] * (1, 1, 1, 0.4)  # along a contour they overlap many times
        overlay += paths(points[shown, None] + np.einsum("nij,nj,aj->nai", axes, radii, _CIRCLE), faint)
    return overlay


def selection_ring(points: np.ndarray, selected: int | None, zoom: np.ndarray) -> OverlayData:
    placed = np.isfinite(points).all(axis=1)
    if not placed.any():
        return OverlayData()
    # With nothing selected the rings have no size: a steady number of segments keeps redrawing quick.
    shown = selected is not None and placed[selected]
    centre, radii = (points[selected], _RING_RADII) if shown else (points[placed][0], np.zeros(2))
    return paths(centre + radii[:, None, None] / zoom * _CIRCLE, np.array([WHITE, BLACK]))


def _thinned(case: Case, points: np.ndarray, topology: Topology, zoom: np.ndarray) -> np.ndarray:
    """(N,) which landmarks get a handle. Where handles would overlap, a run has one: the one that matters most."""
    settled = np.where(case.placed[:, None], case.points, points) * zoom  # so that none comes or goes during a drag
    priority = np.isfinite(points[:, 0]) + 2 * case.held + 4 * doubtful(case)
    shown = np.zeros(len(points), bool)
    shown[topology.lone] = True
    for chain in topology.chains:
        starts, ends = chain.edges.T
        gaps = np.hypot(*(settled[ends] - settled[starts]).T)
        gap = gaps[gaps > 0].mean() if (gaps > 0).any() else np.inf
        indices = np.array(chain.indices)
        # Powers of two, as a steady number of handles keeps redrawing quick.
        run = min(2 ** int(np.ceil(np.log2(_THINNED_GAP / gap))), len(indices)) if gap < _CROWDED_GAP else 1
        runs = np.pad(indices, (0, -len(indices) % run), mode="edge").reshape(-1, run)
        shown[runs[np.arange(len(runs)), priority[runs].argmax(axis=1)]] = True
    return shown


def doubtful(case: Case) -> np.ndarray:
    """(N,) whether a landmark deserves a look."""
    return case.placed & ~case.held & (case.point_doubts > 1)
