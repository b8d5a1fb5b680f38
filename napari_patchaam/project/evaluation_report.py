"""An evaluation as files: tables, a plot, and pictures of fit over truth."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from ..formats.atomic import replacing
from ..formats.folders import IGNORE_MARKER, file_name
from ..formats.overlay import draw_overlay, save_picture
from ..formats.tables import write_table
from .evaluation_results import Evaluation

_PLOT = "errors.png"


def write_report(evaluation: Evaluation, folder: str | Path, pictures: bool = True) -> list[Path]:
    """Write the report, in place of an earlier one, and return its files.

    If `folder` holds anything else, the report goes in its subfolder "evaluation".
    """
    folder = Path(folder)
    while folder.is_dir() and any(folder.iterdir()) and not _is_report(folder):
        folder /= "evaluation"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / IGNORE_MARKER).touch()
    with replacing(folder / _PLOT) as file:
        plot(evaluation).savefig(file, format="png", dpi=130)
    written = [folder / _PLOT]
    for table in evaluation.summary, evaluation.cases, evaluation.contours, evaluation.landmarks:
        path = folder / f"{table.__name__}.csv"
        if rows := table():
            write_table(path, list(rows[0]), [list(row.values()) for row in rows])
            written.append(path)
        else:
            path.unlink(missing_ok=True)
    for stale in folder.glob("pictures/*/[0-9]* *.fit.png"):
        stale.unlink()
    return written + (_write_pictures(evaluation, folder / "pictures") if pictures else [])


def plot(evaluation: Evaluation) -> Figure:
    """The presets' case errors side by side and, if several sizes were tried, error against training cases."""
    presets, largest, unit = evaluation.presets, evaluation.largest_size, evaluation.unit
    sizes = evaluation.curve()[0]
    figure = Figure((5.5 * min(len(sizes), 2), 4), layout="constrained")
    panels = figure.subplots(1, min(len(sizes), 2), squeeze=False)[0]
    labels = [preset.replace("$", r"\$") for preset in presets]
    for place, preset in enumerate(presets):
        errors = [o.error for o in evaluation.outcomes if (o.preset, o.size, o.unit) == (preset, largest, unit)]
        errors = np.array(errors)[np.isfinite(errors)].tolist()
        panels[0].boxplot(errors, positions=[place], widths=0.6, showfliers=False, medianprops={"color": "black"})
        panels[0].plot(place + np.linspace(-0.2, 0.2, len(errors)), errors, ".", color=f"C{place}")
    panels[0].set_xticks(range(len(presets)), labels, rotation=20 if len(presets) > 3 else 0)
    panels[0].set_title(f"Each case, trained on {largest}")
    for panel in panels[1:]:
        lines = [panel.errorbar(*evaluation.curve(preset), marker="o", capsize=3) for preset in presets]
        panel.legend(lines, labels)
        panel.set(xscale="log", xlabel="Training cases", title="Mean and its standard error")
        panel.set_xticks(sizes, map(str, sizes))
        panel.xaxis.set_minor_locator(NullLocator())
    for panel in panels:
        panel.set(ylabel=f"Held-out error ({unit})", ylim=(0, None))
    return figure


def _is_report(folder: Path) -> bool:
    return (folder / IGNORE_MARKER).exists() and (folder / _PLOT).exists()


def _write_pictures(evaluation: Evaluation, folder: Path) -> list[Path]:
    """One for each preset and case, from the models with the most training cases, numbered worst first."""
    topology, largest, written = evaluation.template.topology, evaluation.largest_size, []
    for preset in evaluation.presets:
        outcomes = [o for o in evaluation.outcomes if (o.preset, o.size) == (preset, largest)]
        subfolder = folder / file_name(preset)
        subfolder.mkdir(parents=True, exist_ok=True)
        for rank, outcome in enumerate(sorted(outcomes, key=lambda o: -np.nan_to_num(o.error)), 1):
            example = outcome.example
            caption = f"{example.name}\n{preset}: {outcome.error:.2f} {outcome.unit}; the truth is white"
            path = subfolder / f"{rank:0{len(str(len(outcomes)))}} {file_name(example.name)}.fit.png"
            save_picture(path, draw_overlay(example.load(), topology, outcome.points, example.shape, caption))
            written.append(path)
    return written
