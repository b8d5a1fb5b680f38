"""How far a traced line lies from the true contour, as the hand drew it and once it has clung to the edge.

    python benchmarks/scissors.py [chest ward cardiac incisors] [--tremor 3] [--screen 900]

The simulated hand follows each true contour with a slow wobble, on an image that fills the height of the screen.
"""

import argparse

import numpy as np
from papers import load, table
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from napari_patchaam.core.image.scissors import STEP, clung
from napari_patchaam.core.shape.correspondence import arc_lengths, resample

TREMOR_VERTICES = 5  # of one wobble of the hand


def distances(name: str, args: argparse.Namespace) -> np.ndarray:
    """(2, M) in screen pixels: of the hand's vertices, and of the clinging line's."""
    data, random, found = load(name), np.random.default_rng(0), []
    for case in data.source.split(1, 0)[1][: args.limit]:
        pixels, points = data.source.image(case), data.points(case)
        zoom = args.screen / len(pixels)
        for chain in data.template.topology.chains:
            true = points[list(chain.indices)] * zoom
            length = arc_lengths(true, chain.closed)[-1]
            hand = resample(true, int(length / STEP), chain.closed)
            wobble = gaussian_filter1d(random.normal(size=hand.shape), TREMOR_VERTICES, axis=0)
            hand += wobble / wobble.std() * args.tremor
            line = clung(pixels, float(np.ptp(pixels)), hand / zoom, np.full(2, zoom)) * zoom
            found.append(KDTree(resample(true, int(4 * length), chain.closed)).query([hand, line])[0])
    return np.hstack(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", nargs="*", default=["chest", "ward", "cardiac", "incisors"])
    parser.add_argument("--tremor", type=float, default=3, help="the s.d. of the hand's wobble, in screen pixels")
    parser.add_argument("--screen", type=int, default=900, help="the image's height on screen")
    parser.add_argument("--limit", type=int, default=15, help="number of cases")
    args = parser.parse_args()
    rows = []
    for name in args.datasets:
        found = distances(name, args)
        rows.append([name, *(f"{value:.2f}" for value in (*np.median(found, axis=1), *found.mean(axis=1)))])
    table(["Screen pixels", "Hand, median", "Clinging, median", "Hand, mean", "Clinging, mean"], rows)


if __name__ == "__main__":
    main()
