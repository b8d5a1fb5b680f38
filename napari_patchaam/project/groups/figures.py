"""A comparison of shapes as figures for print. They name no case and no patient."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from napari_patchaam.core.shape.topology import Topology

from .comparison import ShapeComparison, counted

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c564b", "#7b52ab")
NO_GROUP_COLOUR = "#909090"
MARKERS = "os^Dv<>P"
LONGEST_ARROW = 0.12
"""Of the mean shape's longer side: a smaller difference is magnified up to this."""


class Series(NamedTuple):
    title: str
    colour: str
    marker: str
    members: np.ndarray
    """Their indices."""


def score_series(comparison: ShapeComparison) -> list[Series]:
    """One for each group, and one for the shapes that are in none."""
    groups = np.array([member.group or "" for member in comparison.members], object)
    series = [
        Series(shortened(group.name), colour, marker, np.flatnonzero(groups == group.name))
        for group, colour, marker in zip(comparison.groups, COLOURS, MARKERS, strict=False)
    ]
    title, colour = ("no value", NO_GROUP_COLOUR) if series else ("all cases", COLOURS[0])
    rest = Series(title, colour, "o", np.flatnonzero(groups == ""))
    return [*series, rest] if len(rest.members) else series


def comparison_figures(comparison: ShapeComparison) -> dict[str, Figure]:
    """Those of "scores" and "mean shapes" for which there are data."""
    figures = {}
    if comparison.analysis.shares.size:
        figures["scores"] = scores_figure(comparison)
    if comparison.groups:
        figures["mean shapes"] = means_figure(comparison)
    return figures


def mode_title(comparison: ShapeComparison, mode: int) -> str:
    shares = comparison.analysis.shares
    return f"Mode {mode + 1} ({shares[mode] if mode < len(shares) else 0:.0%} of variance)"


def plotted_scores(comparison: ShapeComparison, modes: tuple[int, int]) -> np.ndarray:
    """(members, 2); zero on a mode that so few shapes do not have."""
    return np.pad(comparison.analysis.scores, ((0, 0), (0, max(modes) + 1)))[:, modes]


def magnification(comparison: ShapeComparison) -> int:
    """A round factor that makes the differences from the first group's mean large enough to see."""
    first = comparison.groups[0].mean
    largest = max(np.linalg.norm(group.mean - first, axis=1).max() for group in comparison.groups)
    room = LONGEST_ARROW * np.ptp(first, axis=0).max()
    return next((factor for factor in (20, 10, 5, 3, 2) if factor * largest <= room), 1)


def scores_figure(comparison: ShapeComparison, modes: tuple[int, int] = (0, 1)) -> Figure:
    figure = Figure((6.4, 4.6), layout="constrained")
    axes, scores = figure.add_subplot(), plotted_scores(comparison, modes)
    series, size = score_series(comparison), 5 if len(scores) < 500 else 2
    for each in series:
        axes.plot(
            *scores[each.members].T, each.marker, color=each.colour, markersize=size, alpha=0.75, markeredgewidth=0
        )
    keys = list(axes.lines), [f"{each.title} ({counted(len(each.members), 'shape')})" for each in series]
    axes.axhline(0, color="0.85", linewidth=0.8, zorder=0)
    axes.axvline(0, color="0.85", linewidth=0.8, zorder=0)
    axes.set(xlabel=mode_title(comparison, modes[0]), ylabel=mode_title(comparison, modes[1]))
    axes.set_aspect("equal", adjustable="datalim")
    if comparison.groups:
        figure.legend(*keys, title=shortened(comparison.settings.by), loc="outside right upper", frameon=False)
    return _literal(figure)


def means_figure(comparison: ShapeComparison) -> Figure:
    """The groups' means over one another, and then the way from the first to each of the others."""
    (first, *others), topology = comparison.groups, comparison.template.topology
    height, width = np.ptp(np.concatenate([group.mean for group in comparison.groups]), axis=0) + 0.02
    panels, across = len(comparison.groups), min(len(comparison.groups), 4)
    down = -(-panels // across)
    panel = 3.2 if across <= 2 else 2.4
    figure = Figure(
        (panel * across, down * (0.6 + panel * np.clip(height / width, 0.4, 1.7)) + 0.6), layout="constrained"
    )
    figure.get_layout_engine().set(h_pad=0.12)  # type: ignore[union-attr, call-arg]
    together = figure.add_subplot(down, across, 1)
    together.set_title("Mean shapes", fontsize=10)
    for group, colour in zip(comparison.groups, COLOURS, strict=False):
        _draw_shape(together, group.mean, topology, colour)
    factor = magnification(comparison)
    for place, (group, colour) in enumerate(zip(others, COLOURS[1:], strict=False), 2):
        axes = figure.add_subplot(down, across, place, sharex=together, sharey=together)
        arrows = factor * (group.mean - first.mean)
        _draw_shape(axes, first.mean, topology, COLOURS[0])
        axes.quiver(
            *first.mean.T[::-1],
            *arrows.T[::-1],
            color=colour,
            angles="xy",
            scale_units="xy",
            scale=1,
            units="inches",
            width=0.012,
            zorder=3,
        )
        axes.update_datalim((first.mean + arrows)[:, ::-1])
        scale = f"arrows ×{factor}" if factor > 1 else "arrows to scale"
        axes.set_title(f"{shortened(first.name, 14)} → {shortened(group.name, 14)}\n{scale}", fontsize=10)
    for axes in figure.axes:
        axes.set_aspect("equal")
        axes.set_axis_off()
        axes.autoscale_view()
    together.invert_yaxis()
    lines = [Line2D([], [], color=colour) for colour in COLOURS[:panels]]
    names = [f"{shortened(group.name)} ({counted(group.patients, 'patient')})" for group in comparison.groups]
    figure.legend(lines, names, loc="outside lower center", ncols=min(panels, max(across - 1, 2)), frameon=False)
    return _literal(figure)


def _draw_shape(axes: Axes, shape: np.ndarray, topology: Topology, colour: str) -> None:
    xy = shape[:, ::-1]
    axes.add_collection(LineCollection(list(xy[topology.edges]), colors=colour, linewidths=1))
    axes.plot(*xy[topology.lone].T, "o", color=colour, markersize=3)


def shortened(text: str | None, most: int = 30) -> str:
    """On one line, and without the control characters that no SVG file may hold."""
    text = "".join(filter(str.isprintable, " ".join(str(text).split())))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) + 1 :]}"


def _literal(figure: Figure) -> Figure:
    """Users' text is never read as a formula."""
    for text in figure.findobj(Text):
        text.set_parse_math(False)
    return figure
