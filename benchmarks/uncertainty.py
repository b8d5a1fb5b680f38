"""Compare predicted measurements and their ± with the truth; print the table "Measurements" of docs/accuracy.md."""

import numpy as np
from papers import load, table

import napari_patchaam as pa

STARTERS = {"spine": "Spine", "cephalograms": "Lateral cephalogram", "chest": "Chest"}
SHOWN = ("Cobb angle", "Coronal offset", "SNA", "ANB", "FMA", "cardiothoracic ratio")
CASES = 15


def outcomes(name):
    """The template, and (test cases, measurements, 2) absolute errors and uncertainties."""
    source, template = load(name).source, pa.starter_templates()[STARTERS[name]]
    train, test = source.split(CASES, 0)
    model = pa.build_model(map(source.image, train), [*map(source.points, train)], template)
    results = []
    for case in test:
        fit = model.fit(source.image(case))
        values = pa.measure(template, fit.points, covariances=fit.covariances)
        truths = pa.measure(template, source.points(case))
        results.append([(abs(a.value - b.value), a.uncertainty) for a, b in zip(values, truths, strict=True)])
    return [each.name for each in template.measurements], np.array(results)


def coverage(results):
    errors, margins = results[np.isfinite(results).all(axis=-1)].T
    return f"{np.mean(errors <= margins):.2f}"


def rows(name):
    names, results = outcomes(name)
    for title, own in zip(names, results.swapaxes(0, 1), strict=True):
        if title in SHOWN:
            figures = np.nanmean(own[:, 0]), np.nanpercentile(own[:, 0], 95), np.nanmedian(own[:, 1])
            yield [f"`{name}`", title, *(f"{each:.3g}" for each in figures), coverage(own)]
    yield [f"`{name}`", f"all {len(names)}", "", "", "", coverage(results)]


if __name__ == "__main__":
    header = ["Set", "Measurement", "Mean error", "95th percentile", "Median ±", "Coverage"]
    table(header, (row for name in STARTERS for row in rows(name)))
