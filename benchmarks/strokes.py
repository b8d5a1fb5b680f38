"""How many gestures bring every landmark within a tolerance, with strokes and with drags alone.

    python benchmarks/strokes.py [chest] [--train 15] [--tolerance 3] [--tremor 0.5]

The simulated user goes to the landmark that looks furthest off, as `../shared/score.py --correct` does. With a shaky
hand they draw along a quarter of the true contour: the quarter around that landmark in which most is wrong. The
viewer's own code decides which contour and landmarks the stroke moves. Where it would take the wrong contour, the user
first clicks the landmark; where a stroke has not helped, they drag it. Each of these counts as a gesture.
"""

import argparse
from collections import Counter
from functools import partial

import numpy as np
from papers import Data, load, table
from scipy.ndimage import gaussian_filter1d

from napari_patchaam import Model
from napari_patchaam.core.shape.correspondence import arc_lengths
from napari_patchaam.core.shape.strokes import followed, stroked
from napari_patchaam.core.shape.topology import Chain

LENGTH = 1 / 4  # of the contour
VERTICES, TREMOR_VERTICES = 100, 5  # of a stroke, and of one wobble of the hand


def true_stroke(true: np.ndarray, chain: Chain, misses: np.ndarray, worst: int) -> np.ndarray:
    indices = list(chain.indices)
    along = arc_lengths(true[indices], chain.closed)
    total, along = along[-1], along[: len(indices)]
    centre, length = along[indices.index(worst)], LENGTH * total
    offsets = (along - centre + total / 2) % total - total / 2 if chain.closed else along - centre
    starts = np.linspace(-length, 0, 41)[1:-1, None]
    # A landmark counts in full once the stroke runs half a gap past it.
    covered = (np.minimum(offsets - starts, starts + length - offsets) / (total / len(indices) / 2)).clip(0, 1)
    places = centre + starts[(covered @ misses[indices] ** 2).argmax()] + np.linspace(0, length, VERTICES)
    period = total if chain.closed else None
    return np.column_stack([np.interp(places, along, axis, period=period) for axis in true[indices].T])


def gestures(data: Data, model: Model, case: str, args: argparse.Namespace, strokes: bool) -> Counter:
    image, true, topology = data.image(case), data.points(case), data.template.topology
    tolerance, random = args.tolerance / data.scale, np.random.default_rng(0)
    points, pins, tried, counts = model.fit(image).points, {}, set(), Counter()
    while (misses := data.source.misses(points, true)).max() > tolerance:
        worst = int(misses.argmax())
        contours = np.flatnonzero(topology.membership[worst])
        stretch = None
        if strokes and len(contours) and worst not in tried:
            stroke = true_stroke(true, topology.chains[contours[0]], misses, worst)[:: random.choice([1, -1])]
            wobble = gaussian_filter1d(random.normal(size=stroke.shape), TREMOR_VERTICES, axis=0)
            stroke = stroke + wobble / wobble.std() * args.tremor / data.scale
            stretch = stroked(points, topology, stroke)
            if stretch and stretch.contour != contours[0]:
                counts["clicks"] += 1
                stretch = stroked(points, topology, stroke, selected=worst)
        if stretch and stretch.contour == contours[0]:
            counts["strokes"] += 1
            stretch, points = followed(points, topology, stroke, stretch, partial(model.follow_stretch, pinned=pins))
            pins |= dict(zip(stretch.indices.tolist(), map(tuple, stretch.points), strict=True))
        else:
            counts["drags"] += 1
            pins[worst] = tuple(true[worst])
        tried.add(worst)
        points = model.fit(image, start=points, pins=pins).points
    counts["gestures"] = counts.total()
    counts["error"] = data.error(points, case)
    counts["point error"] = np.linalg.norm(points - true, axis=1).mean() * data.scale
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", nargs="?", default="chest")
    parser.add_argument("--train", type=int, default=15, help="number of training cases")
    parser.add_argument("--draws", type=int, default=1, help="random training subsets to average over")
    parser.add_argument("--limit", type=int, help="test on the first LIMIT cases only")
    parser.add_argument("--tolerance", type=float, default=3, help="in mm, or in pixels where there is no spacing")
    parser.add_argument("--tremor", type=float, default=0.5, help="the s.d. of a stroke's wobble, in the same unit")
    args = parser.parse_args()
    data = load(args.dataset)
    results: dict[str, list[Counter]] = {"Drags alone": [], "With strokes": []}
    for draw in range(args.draws):
        model = data.build(args.train, draw, {})
        for case in data.source.split(args.train, draw)[1][: args.limit]:
            for strokes, counts in enumerate(results.values()):
                counts.append(gestures(data, model, case, args, bool(strokes)))
    columns = ["gestures", "strokes", "drags", "clicks", "error", "point error"]
    rows = (
        [name, *(f"{np.mean([each[c] for each in cases]):.2f}" for c in columns)] for name, cases in results.items()
    )
    table([data.label, *map(str.capitalize, columns)], rows)


if __name__ == "__main__":
    main()
