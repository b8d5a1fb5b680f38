"""Drawings for print, through matplotlib: as PNG, SVG or PDF, or as part of a page."""

import io
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from .drawing import INCHES, SIDE, Dots, Drawing, Stroke

_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def figure_of(drawing: Drawing) -> Figure:
    width, height = np.ptp(drawing.bounds, axis=0) * INCHES / SIDE
    figure = Figure((width, height))
    place(drawing, figure, (0, 0, width, height))
    return figure


def place(drawing: Drawing, figure: Figure, room: tuple[float, float, float, float]) -> Axes:
    """As large as it fits at the top of `room`: left, bottom, width and height in inches."""
    (left, top), (right, bottom) = drawing.bounds
    inches = min(room[2] / (right - left), room[3] / (bottom - top))
    size, points = np.array([right - left, bottom - top]) * inches, 72 * inches
    corner = np.array([room[0] + (room[2] - size[0]) / 2, room[1] + room[3] - size[1]])
    axes = figure.add_axes(tuple(np.r_[corner, size] / np.tile(figure.get_size_inches(), 2)))
    axes.set_axis_off()
    axes.fill([left, right, right, left], [top, top, bottom, bottom], "black", zorder=-1)
    extent = (0, drawing.extent[0], drawing.extent[1], 0)
    axes.imshow(np.dstack([drawing.backdrop] * 3), extent=extent, aspect="auto", interpolation="none")
    strokes = [each for each in (*drawing.shapes, *drawing.marks) if isinstance(each, Stroke)]
    lines = LineCollection(
        [each.xy for each in strokes],
        colors=[each.colour for each in strokes],
        linewidths=[each.width * points for each in strokes],
        linestyles=["--" if each.dashed else "-" for each in strokes],
    )
    axes.add_collection(lines)
    dots = [each for each in drawing.shapes if isinstance(each, Dots)]
    counts = [len(each.xy) for each in dots]
    areas = np.repeat([(2 * each.radius * points) ** 2 for each in dots], counts)
    colours = np.repeat([each.colour for each in dots], counts)
    xy = np.vstack([each.xy for each in dots])
    axes.scatter(xy[:, 0], xy[:, 1], s=areas, c=colours, linewidths=0, zorder=3)
    behind = {"facecolor": "black", "alpha": 0.6, "linewidth": 0, "boxstyle": "square,pad=0.15"}
    for text in drawing.texts:
        x, y = np.reshape(text.box, (2, 2)).mean(axis=0)
        style: dict[str, Any] = {"color": text.colour, "fontsize": text.size * points, "bbox": behind}
        axes.text(x, y, text.text, ha="center", va="center", parse_math=False, zorder=4, **style)
    axes.set(xlim=(left, right), ylim=(bottom, top))
    return axes


def printed(figure: Figure, format: str, dpi: float = 130, editable: bool = True) -> bytes:
    """The same figure always gives the same bytes. A PDF whose text is not `editable` is three times as quick."""
    content = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "napari-patchaam", "pdf.fonttype": 42 if editable else 3}):
        figure.savefig(content, format=format, dpi=dpi, metadata=_UNDATED.get(format))
    return content.getvalue()
