"""Find both clavicles with a model of the right one; print the table "Both sides" of docs/accuracy.md."""

import time

import numpy as np
from papers import SHARED, load, table

import napari_patchaam as pa
from napari_patchaam.core.shape.metrics import contour_distance, point_errors
from napari_patchaam.project.warming import warm_up

CASES, DRAWS = 5, 3
TOLERANCE = 8  # mm


def timed(function, image):
    start = time.process_time()
    return function(image), time.process_time() - start


def main():
    warm_up()
    chests, skulls = load("chest"), load("cephalograms")
    whole = pa.Template.load(SHARED / "data/chest/template.json")
    right, left = (list(chain.indices) for chain in whole.topology.chains[-2:])
    clavicle = pa.Template(landmarks=whole.contours[-2].landmarks, contours=[whole.contours[-2]])
    chain = clavicle.topology.chains[0]
    worst, seconds, strays = [], [], []
    for draw in range(DRAWS):
        train, test = chests.split(CASES, draw)
        model = pa.build_model(map(chests.image, train), [chests.points(case)[right] for case in train], clavicle)
        for case in test:
            image, true = chests.image(case), chests.points(case)
            fits, for_all = timed(model.find_all, image)
            seconds.append((for_all, timed(model.fit, image)[1]))
            if sorted(fit.mirrored for fit in fits) != [False, True]:
                worst.append([np.inf, np.inf])
                continue
            pairs = [(fit.points, true[left if fit.mirrored else right]) for fit in fits]
            errors = [(contour_distance(*pair, chain), point_errors(*pair).mean()) for pair in pairs]
            worst.append(np.max(errors, axis=0) * chests.spacing)
        strays += [bool(model.find_all(skulls.image(case))) for case in skulls.test]
    shares = [f"{share:.1%}" for share in (*np.less(worst, TOLERANCE).mean(axis=0), np.mean(strays))]
    ratio = np.divide(*np.sum(seconds, axis=0))
    header = ["Trials", "By contour distance", "By point error", "Cephalograms with a find", "Time, against `fit`"]
    table(header, [[len(worst), *shares, f"{ratio:.2f}"]])


if __name__ == "__main__":
    main()
