"""How well a model built from label masks fits, beside one built from landmarks of the same cases.

    python benchmarks/masks.py ../shared/data/cardiac

The folder holds template.json, dataset.json, cases/ and masks/. The error is the mean symmetric contour distance, in
pixels, to the test cases' landmarks. Both models are scored against those, with the same weight for each contour.
"""

import argparse
import json
from pathlib import Path

import imageio.v3 as iio
import numpy as np

import napari_patchaam as pa
from napari_patchaam.core.shape.correspondence import correspond, landmark_counts, mask_outlines, shared_parts
from napari_patchaam.core.shape.metrics import contour_distance
from napari_patchaam.core.shape.topology import Chain


def split(points, template):
    return [points[list(chain.indices)] for chain in template.topology.chains]


def distance(outline, other):
    """Repeating a polygon's last vertex changes no distance, and lets two of unequal length be compared."""
    count = max(len(outline), len(other))
    padded = (np.pad(each, ((0, count - len(each)), (0, 0)), mode="edge") for each in (outline, other))
    return contour_distance(*padded, Chain(tuple(range(count)), closed=True))


def from_masks(masks):
    parts, cases = shared_parts([mask_outlines(mask) for mask in masks])
    contours = [
        pa.Contour(name=str(part), landmarks=[f"{part} {i}" for i in range(count)], closed=True)
        for part, count in zip(parts, landmark_counts(cases), strict=True)
    ]
    names = [name for contour in contours for name in contour.landmarks]
    return correspond(cases), pa.Template(landmarks=names, contours=contours)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", type=int, nargs="+", default=[10, 40], help="numbers of training cases")
    parser.add_argument("--draws", type=int, default=3)
    args = parser.parse_args()
    about = json.loads((args.folder / "dataset.json").read_text())
    template = pa.Template.load(args.folder / "template.json")
    paths = {case: args.folder / "cases" / case for case in about["train"] + about["test"]}
    images = {case: pa.read_image(path) for case, path in paths.items()}
    truth = {case: pa.read_landmarks(path.with_suffix(".csv"), template) for case, path in paths.items()}
    weights = [len(contour.landmarks) for contour in template.contours]

    def errors(train, shapes, own):
        model = pa.build_model([images[case] for case in train], shapes, own)
        first = split(shapes[0], own)
        order = [np.argmin([distance(ours, true) for ours in first]) for true in split(truth[train[0]], template)]
        for case in about["test"]:
            found = split(model.fit(images[case]).points, own)
            pairs = zip(order, split(truth[case], template), strict=True)
            yield np.average([distance(found[k], true) for k, true in pairs], weights=weights)

    print("cases  from landmarks (mean, median)  from masks (mean, median)  ratio of means")
    for count in args.train:
        by_landmarks, by_masks = [], []
        for draw in range(args.draws if count < len(about["train"]) else 1):
            train = np.random.default_rng([count, draw]).choice(about["train"], count, replace=False)
            by_landmarks += errors(train, [truth[case] for case in train], template)
            by_masks += errors(train, *from_masks(iio.imread(args.folder / "masks" / case) for case in train))
        figures = "".join(f"{np.mean(each):20.3f}{np.median(each):8.3f}" for each in (by_landmarks, by_masks))
        print(f"{count:5}{figures}{np.mean(by_masks) / np.mean(by_landmarks):16.2f}")


if __name__ == "__main__":
    main()
