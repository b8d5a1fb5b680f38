"""A reliability study as files: its tables, Bland-Altman plots, and each landmark's scatter on the mean shape."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from string import digits

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_patchaam.core.shape.procrustes import mean_shape, placed, radius
from napari_patchaam.core.statistics.agreement import agreement
from napari_patchaam.formats.images.printing import printed
from napari_patchaam.formats.importing.folders import file_name
from napari_patchaam.formats.storage.reports import write_files
from napari_patchaam.formats.template import Template
from napari_patchaam.project.evaluation.report import plain, tables_of

from .study import AgreementStudy, Pair

PANEL = (4.2, 3.4)
PANELS_ACROSS = 3
MOST_NAMES = 40


def write_agreement(study: AgreementStudy, folder: str | Path) -> list[Path]:
    """In place of an earlier report. If `folder` holds anything else, it goes in the subfolder "agreement"."""
    return write_files(_files(study), Path(folder), "agreement", mark="scatter/")


def _files(study: AgreementStudy) -> Iterator[tuple[str, bytes]]:
    yield from tables_of(study.landmarks, study.measurements, study.summary)
    panels = defaultdict(list)
    for (name, unit, pair), values in study.values.items():
        if len(values := values[np.isfinite(values).all(axis=1)]):
            panels[name].append((unit, pair, values))
    for number, (name, each) in enumerate(panels.items(), 1):
        yield f"bland-altman/{number} {file_name(name)}.png", printed(bland_altman(name, each), "png")
    for number, (unit, pair) in enumerate(study.offsets, 1):
        yield f"scatter/{number} {file_name(' - '.join(pair))}.png", printed(scatter(study, unit, pair), "png")


def bland_altman(name: str, panels: list[tuple[str, Pair, np.ndarray]]) -> Figure:
    """A panel for each unit and pair of raters, with their (objects, 2) values."""
    across, down = min(len(panels), PANELS_ACROSS), -(-len(panels) // PANELS_ACROSS)
    figure = Figure((PANEL[0] * across, PANEL[1] * down), layout="constrained")
    figure.suptitle(plain(name), fontsize=11, wrap=True)
    for place, (unit, pair, values) in enumerate(panels, 1):
        axes, result = figure.add_subplot(down, across, place), agreement(*values.T)
        axes.plot(values.mean(axis=1), values[:, 0] - values[:, 1], "o", markersize=4, alpha=0.7)
        axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
        for level, style in (result.bias, "-"), (result.loa_low, "--"), (result.loa_high, "--"):
            if np.isfinite(level):
                axes.axhline(level, color="0.2", linestyle=style, linewidth=1)
                axes.annotate(f" {level:.3g}", (1, level), xycoords=axes.get_yaxis_transform(), va="center", fontsize=8)
        in_unit = f" ({unit})" if unit else ""
        axes.set_title(f"n = {result.n}", fontsize=10)
        axes.set(xlabel=f"Mean{in_unit}", ylabel=plain(f"{pair[0]} − {pair[1]}{in_unit}"))
    return figure


def scatter(study: AgreementStudy, unit: str, pair: Pair) -> Figure:
    """The first rater's points, where the second's are the mean shape."""
    shapes, offsets, topology = study.shapes(unit), study.offsets[unit, pair], study.template.topology
    sizes = [size for shape in shapes if (size := radius(shape)) > 0]
    mean = mean_shape(shapes, topology) * np.median(sizes) if sizes else np.zeros(shapes.shape[1:])
    height, width = np.ptp(mean, axis=0) + 1e-9
    figure = Figure((7, np.clip(1.5 + 6 * height / width, 3.5, 9)), layout="constrained")
    axes: Axes = figure.add_subplot(aspect="equal")
    for start, end in mean[topology.edges]:
        axes.plot([start[1], end[1]], [start[0], end[0]], color="0.7", linewidth=0.8)
    for index, (name, (y, x)) in enumerate(zip(_short_names(study.template), mean, strict=True)):
        seen = offsets[placed(offsets[:, index]), index]
        axes.plot(x + seen[:, 1], y + seen[:, 0], ".", markersize=3, alpha=0.6)
        if len(mean) <= MOST_NAMES:
            axes.annotate(plain(name), (x, y), (6, 4), textcoords="offset points", fontsize=7)
    axes.plot(mean[:, 1], mean[:, 0], "k+", markersize=5, markeredgewidth=0.8)
    axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})", title=plain(f"{pair[0]} (dots) against {pair[1]} (+)"))
    axes.invert_yaxis()
    return figure


def _short_names(template: Template) -> list[str]:
    """After a contour's first landmark, only the numbers of those named like it, as whole names would overlap."""
    names = list(template.landmarks)
    for chain in template.topology.chains:
        stem = template.landmarks[chain.indices[0]].rstrip(digits)
        for index in chain.indices[1:]:
            if (number := names[index].removeprefix(stem)).isdecimal():
                names[index] = number
    return names
