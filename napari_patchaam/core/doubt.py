"""How far a fit can be trusted.

A score is a filter's response at the fitted point, in standard deviations of response. A good fit averages about 3.
Other anatomy or noise averages about 2, since the fit is free to seek out chance matches.
"""

import numpy as np

from .alignment import radius
from .evidence import Evidence
from .fit import Fit
from .prior import Estimate, Pins

TYPICAL_SCORE = 3.0
CHANCE_SCORE = 2.35
REFIT_ALLOWANCE = 0.4
"""A refit has only the fine looks, which score lower, and a user who vouches for its start."""
UNSEEN_SCORE = 1.4
VAGUE_SPREAD = 0.15
"""A landmark deserves a look if its neighbourhood scores less than the first, or it is vaguer, in radii, than this.
In a fit that is vague all over it must also stand out from the rest, or the mark would not say where to look."""

NOT_FOUND = "the object was not found"


def judge(estimate: Estimate, pins: Pins, looks: tuple[Evidence, ...], problem: str) -> Fit:
    """Without `looks`, as for the steps on the way, the match is taken to be typical."""
    points, covariances = estimate.points, estimate.covariances
    local = np.full(len(points), TYPICAL_SCORE)
    if looks:
        scores = [look.scores_at(points) for look in looks]
        nodes = np.mean([len(score) for score in scores])
        # The fewer the nodes, the easier it is to find chance matches for all of them.
        needed = CHANCE_SCORE + min(nodes**-0.5, 0.3) - REFIT_ALLOWANCE * (len(looks) <= 2)
        if np.mean([score.mean() for score in scores]) < needed:
            problem = problem or NOT_FOUND
        fine = list(zip(looks, scores, strict=True))[-3:]
        local = np.mean([look.level.blend @ score for look, score in fine], axis=0)
        # Empirical, so that ellipses cover about 95% of errors; docs/accuracy.md says how it was fitted.
        shortfall = 0.4 * (TYPICAL_SCORE - local) + 2.6 * (TYPICAL_SCORE - np.mean([s.mean() for _, s in fine]))
        covariances = covariances * (0.9 * nodes**0.57 * np.exp(np.clip(shortfall, -2, 4)))[:, None, None]
    free = np.ones(len(points), bool)
    free[list(pins)] = False
    covariances = covariances * free[:, None, None]
    spread = np.sqrt(np.trace(covariances, axis1=1, axis2=2)) / max(radius(points), 1e-9)
    point_doubts = np.maximum(spread / max(VAGUE_SPREAD, 1.5 * np.median(spread)), np.exp(UNSEEN_SCORE - local)) * free
    return Fit(points, covariances, float(spread.mean()) + bool(problem), point_doubts, not problem, problem)
