"""A signature in predicted coordinates, by which they are known in a file that does not declare them.

It sits in the fourth to sixth decimal of both coordinates, and moves a point by at most 0.0005 pixels. There it
survives a script that keeps only x and y. A point set by hand loses it, and so does one that is rounded.
"""

import numpy as np

SIGNATURE = 417
NEGLIGIBLE = 1e-9


def signed(xy: np.ndarray) -> np.ndarray:
    """Each coordinate replaced by the nearest number that ends in the signature."""
    xy = np.asarray(xy, float)
    thousandths = np.round(np.abs(xy) * 1000 - SIGNATURE / 1000)
    return np.copysign((thousandths * 1000 + SIGNATURE) / 1e6, xy)


def is_signed(xy: np.ndarray) -> np.ndarray:
    """(K,) which points bear the signature. One in a million does by chance, so a lone one does not count."""
    nearest = signed(xy)
    exact = (np.abs(nearest - xy) < 5e-7).all(axis=1)
    if exact.sum() > 1:
        return exact
    # ImageJ and napari's Shapes keep single precision, where chance matches are far likelier.
    single = xy.astype(np.float32)
    alike = (nearest.astype(np.float32) == single).all(axis=1)
    chance = np.minimum(2000.0 * np.spacing(np.abs(single[alike])), 1).prod(dtype=float)
    return alike & (alike.sum() > max(1, np.isfinite(xy[:, 0]).sum() / 2)) & (chance < NEGLIGIBLE)
