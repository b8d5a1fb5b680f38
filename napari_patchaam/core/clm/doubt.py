"""How far a fit can be trusted. docs/accuracy.md says how the constants were fitted."""

import numpy as np

from napari_patchaam.core.fit import Fit
from napari_patchaam.core.shape.prior import Estimate, Pins
from napari_patchaam.core.shape.procrustes import radius
from napari_patchaam.core.shape.topology import Topology

from .response_maps import Look

TYPICAL_SCORE = 3.0
UNSEEN_SCORE = 1.2
VAGUE_SPREAD = 0.15
"""A landmark deserves a look if its neighbourhood scores less than the first, or it is vaguer, in radii, than this.
In a fit that is vague all over it must also stand out from the rest, or the mark would not say where to look."""
MOST_HIDDEN = 0.35
"""So does one of whose surroundings more is covered, or beyond the image."""
SLIDING = 1.8
"""People place a landmark along a contour less alike than the fit suggests: this adds to its variance there."""


def judge(estimate: Estimate, topology: Topology, pins: Pins, looks: tuple[Look, ...], problem: str) -> Fit:
    """Without `looks`, as for the steps on the way, the match is taken to be typical."""
    points, size = estimate.points, max(radius(estimate.points), 1e-9)
    free = np.ones(len(points), bool)
    free[list(pins)] = False
    covariances = estimate.covariances * free[:, None, None]
    tangents, _ = topology.course(points)
    along = np.einsum("ni,nij,nj->n", tangents, covariances, tangents)
    across = np.sqrt(np.maximum(np.trace(covariances, axis1=1, axis2=2) - along, 0)) / size

    fine = overall = hidden = np.zeros(len(points))
    if looks:
        shortfalls = [TYPICAL_SCORE - look.level.blend @ look.visible_scores_at(points) for look in looks]
        fine, overall = np.mean(shortfalls[-2:], axis=0), np.mean(shortfalls, axis=0)
        hidden = looks[-2].level.blend @ looks[-2].hidden_at(points)
        covariances = covariances + SLIDING * along[:, None, None] * tangents[:, :, None] * tangents[:, None]
        widening = 1.7 * np.exp(np.minimum(0.6 * fine + fine.mean(), 4))
        covariances *= widening[:, None, None]
    # A slide along a contour is hardly an error, and an unusual shape has more of them than its spread shows.
    doubt = 2 * np.mean(across * np.exp(overall / 2)) * (estimate.oddity + 3) ** 0.25
    spread = np.sqrt(np.trace(covariances, axis1=1, axis2=2)) / size
    vague = spread / max(VAGUE_SPREAD, 1.5 * np.median(spread))
    point_doubts = np.max([vague, np.exp(fine - TYPICAL_SCORE + UNSEEN_SCORE), hidden / MOST_HIDDEN], axis=0) * free
    return Fit(points, covariances, float(min(doubt, 1)) + bool(problem), point_doubts, not problem, problem)
