"""A signature in predicted coordinates, so that a prediction is never taken for an annotation.

It sits in the fourth to sixth decimal of both coordinates. There it survives copying, renaming and conversion, needs
no column that other tools would trip over, and moves a point by at most 0.0005 pixels. A point set by hand loses it.
"""

import numpy as np

SIGNATURE = 417


def mark(points: np.ndarray) -> np.ndarray:
    """`points`, each coordinate replaced by the nearest number that ends in the signature."""
    points = np.asarray(points, float)
    thousandths = np.round(np.abs(points) * 1000 - SIGNATURE / 1000)
    return np.copysign((thousandths * 1000 + SIGNATURE) / 1e6, points)


def is_marked(points: np.ndarray) -> np.ndarray:
    """(N,) whether each point bears the signature. One point in a million does by chance."""
    return (np.abs(mark(points) - points) < 5e-7).all(axis=-1)
