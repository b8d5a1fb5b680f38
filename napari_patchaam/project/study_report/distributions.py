"""Each measurement's values in each study group, as a table and a plot."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from natsort import natsorted

from napari_patchaam.formats.definitions import NormalRange
from napari_patchaam.formats.measurements import Value, number_text
from napari_patchaam.project.groups.figures import COLOURS

ACROSS, PANEL = 3, (2.5, 2.5)
MANY = 300


@dataclass
class Distribution:
    name: str
    unit: str
    normal_range: NormalRange | None
    groups: dict[str, list[Value]] = field(default_factory=lambda: defaultdict(list))

    @property
    def title(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def rows(self) -> list[list[str]]:
        """Group, n, mean ± SD, median with quartiles, extremes, and how many lie outside the normal range."""
        rows = []
        for group, values in self.groups.items():
            numbers = np.array([each.value for each in values])
            spread = numbers.std(ddof=1) if len(numbers) > 1 else np.nan
            figures = [numbers.mean(), spread, *np.percentile(numbers, (0, 25, 50, 75, 100))]
            mean, sd, least, lower, median, upper, most = (number_text(each, self.unit) for each in figures)
            outside = sum(bool(each.outside) for each in values)
            share = f"{outside} ({outside / len(values):.0%})" if self.normal_range else ""
            texts = [f"{mean} ± {sd}", f"{median} ({lower} to {upper})", f"{least} to {most}"]
            rows.append([group, str(len(values)), *texts, share])
        return rows


def distributions(cases: Sequence[list[Value]], groups: Sequence[str]) -> list[Distribution]:
    """In the template's order. Values in different units are never pooled."""
    found: dict[tuple[int, str], Distribution] = {}
    for group, values in natsorted(zip(groups, cases, strict=True), key=lambda pair: pair[0]):
        for place, value in enumerate(values):
            if np.isfinite(value.value):
                blank = Distribution(value.name, value.unit, value.normal_range)
                found.setdefault((place, value.unit), blank).groups[group].append(value)
    return [found[key] for key in sorted(found)]


def plot(shown: Sequence[Distribution], groups: list[str]) -> Figure:
    """Every value, with the median and quartiles, over the normal range."""
    across, down = min(len(shown), ACROSS), -(-len(shown) // ACROSS)
    figure = Figure((PANEL[0] * across, PANEL[1] * down), layout="constrained")
    for place, distribution in enumerate(shown, 1):
        _panel(figure.add_subplot(down, across, place), distribution, groups)
    return figure


def _panel(axes: Axes, distribution: Distribution, groups: list[str]) -> None:
    for group, values in distribution.groups.items():
        numbers, place = [each.value for each in values], groups.index(group)
        beside = place + np.random.default_rng(0).uniform(-0.2, 0.2, len(numbers))
        many, colour = len(numbers) > MANY, COLOURS[place % len(COLOURS)]
        axes.plot(
            beside, numbers, "o", color=colour, markersize=1.5 if many else 3.5, alpha=0.6, mew=0, rasterized=many
        )
        boxes = {"showfliers": False, "showcaps": False, "medianprops": {"color": "black"}}
        axes.boxplot(numbers, positions=[place], widths=0.55, whis=0, **boxes)  # type: ignore[arg-type]
    if normal := distribution.normal_range:
        axes.update_datalim([(0, limit) for limit in (normal.low, normal.high) if limit is not None])
        axes.autoscale_view()
        bottom, top = axes.set_ylim(axes.get_ylim())
        low, high = bottom if normal.low is None else normal.low, top if normal.high is None else normal.high
        axes.axhspan(low, high, color="#dcefe0", linewidth=0, zorder=0)
    crowded = len(groups) > 3
    labels = [fill(group, 30 if crowded else 11, max_lines=2, placeholder="…") for group in groups]
    axes.set_xticks(range(len(groups)), labels, rotation=90 * crowded, parse_math=False)
    axes.set_title(fill(distribution.title, 30, max_lines=2, placeholder="…"), fontsize=9, parse_math=False)
    axes.set_xlim(-0.6, len(groups) - 0.4)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
