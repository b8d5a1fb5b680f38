"""An evaluation as files: tables, a plot, and pictures of fit over truth."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import joblib
import numpy as np

from napari_patchaam.formats.files.tables import table_bytes
from napari_patchaam.formats.images.overlay import draw_overlay, picture_bytes
from napari_patchaam.formats.images.printing import printed
from napari_patchaam.formats.importing.folders import file_name
from napari_patchaam.formats.storage.reports import write_files

from .image_cache import ImageCache
from .results import Evaluation, Outcome

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOT = "errors.png"


def write_report(
    evaluation: Evaluation,
    folder: str | Path,
    pictures: bool = True,
    whole_image: bool = False,
    jobs: int | None = None,
    cache: ImageCache | None = None,
) -> list[Path]:
    """Write the report, in place of an earlier one, and return its files.

    If `folder` holds anything else, or a report that was edited, it goes in the subfolder "evaluation".
    `jobs` is the number of threads that draw.
    """
    tables = tables_of(
        evaluation.summary, evaluation.cases, evaluation.contours, evaluation.landmarks, evaluation.measurements
    )
    drawings = [
        lambda: (_PLOT, printed(plot(evaluation), "png")),
        *(_pictures(evaluation, whole_image, cache or ImageCache()) if pictures else ()),
    ]
    drawn = joblib.Parallel(jobs, require="sharedmem", return_as="generator")(
        joblib.delayed(draw)() for draw in drawings
    )
    files = chain(islice(drawn, 1), tables, drawn)
    return write_files(files, Path(folder), "evaluation", mark=_PLOT)


def tables_of(*tables: Callable[[], list[dict]]) -> Iterator[tuple[str, bytes]]:
    """Each that has rows, named after its method."""
    for table in tables:
        if rows := table():
            yield f"{table.__name__}.csv", table_bytes(list(rows[0]), [list(row.values()) for row in rows])


def plain(text: str) -> str:
    """Matplotlib takes what lies between dollar signs for a formula."""
    return text.replace("$", r"\$")


def plot(evaluation: Evaluation) -> Figure:
    """The presets' case errors side by side and, if several sizes were tried, error against training cases."""
    # Only now, so that other threads draw the pictures meanwhile.
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullLocator

    presets, largest, unit = evaluation.presets, evaluation.largest_size, evaluation.unit
    sizes = evaluation.curve()[0]
    figure = Figure((5.5 * min(len(sizes), 2), 4), layout="constrained")
    panels = figure.subplots(1, min(len(sizes), 2), squeeze=False)[0]
    labels = [*map(plain, presets)]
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


def _pictures(
    evaluation: Evaluation, whole_image: bool, cache: ImageCache
) -> Iterator[Callable[[], tuple[str, bytes]]]:
    """One for each preset and case, from the models with the most training cases, numbered worst first."""
    topology, largest = evaluation.template.topology, evaluation.largest_size

    def draw(outcome: Outcome, number: str) -> tuple[str, bytes]:
        example, preset = outcome.example, outcome.preset
        caption = f"{example.name}\n{preset}: {outcome.error:.2f} {outcome.unit}; the truth is white"
        picture = draw_overlay(
            cache.image(example.load), topology, outcome.points, example.shape, caption, whole_image=whole_image
        )
        return f"pictures/{file_name(preset)}/{number} {file_name(example.name)}.fit.png", picture_bytes(picture)

    for preset in evaluation.presets:
        outcomes = [o for o in evaluation.outcomes if (o.preset, o.size) == (preset, largest)]
        for rank, outcome in enumerate(sorted(outcomes, key=lambda o: -np.nan_to_num(o.error)), 1):
            yield partial(draw, outcome, f"{rank:0{len(str(len(outcomes)))}}")
