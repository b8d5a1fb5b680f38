"""A whole fit: find the object, fit it, and assess the result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_patchaam.core.clm.fitter import ConstrainedLocalModel
from napari_patchaam.core.clm.levels import stored_levels
from napari_patchaam.core.detection.detector import Detector
from napari_patchaam.core.detection.finder import Finder
from napari_patchaam.core.fit import Fit, NotFound
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.method import Fitter, Options, Start
from napari_patchaam.core.shape.prior import Estimate, Evidence, Pins, ShapePrior
from napari_patchaam.core.shape.procrustes import align, radius
from napari_patchaam.core.shape.topology import Topology

from .doubt import assess
from .presets import Method

METHOD_PREFIX = "method_"  # sets a `Trainer`'s arrays apart from those that every model has
DRAG_SD = 0.02  # radii by which a landmark gives way to a drag: the smaller, the fewer follow
LEAST_REFIT_SCORE = 2.0  # about what chance matches score; a refit need do no better, as a user vouches for its start


@dataclass(frozen=True, eq=False)
class Engine:
    finder: Finder
    fitter: Fitter
    clm: ConstrainedLocalModel
    """Its response maps assess the result of any fitter."""

    @classmethod
    def from_arrays(
        cls,
        arrays: dict[str, np.ndarray],
        topology: Topology,
        method: Method | None = None,
        options: Options | None = None,
    ) -> "Engine":
        """From those of `Training.arrays`."""
        levels = stored_levels(arrays)
        filters = tuple(arrays[f"filters_{index}"] for index in range(len(levels)))
        prior = ShapePrior(arrays["mean"], arrays["modes"], arrays["noise"])
        clm = ConstrainedLocalModel(prior, levels, filters, topology)
        finder = Finder(Detector(arrays["search_filters"], arrays["framings"]), clm)
        own = {name.removeprefix(METHOD_PREFIX): arrays[name] for name in arrays if name.startswith(METHOD_PREFIX)}
        return cls(finder, method.fitter(own, prior, topology, options) if method else clm, clm)

    def steps(self, pyramid: Pyramid, given: np.ndarray | None, pins: Pins) -> Iterator[Callable[[], Fit]]:
        """A fit from the `given` points, or else from a search. All is in the pyramid's coordinates.

        Each step is assessed only when it is called, since a plain fit wants the last alone.
        """
        topology = self.clm.topology
        start: Start
        if given is None:
            found, problem = self.finder.find(pyramid, pins)
            start, first = found, Estimate(found.points, lambda: found.history[0].covariances)
            yield partial(assess, first, topology, pins, (), problem)
        else:
            start, problem = Start(self.meet_pins(given, pins), given), None

        estimates = self.fitter.steps(pyramid, start, pins)
        estimate = next(estimates)
        for following in estimates:
            yield partial(assess, estimate, topology, pins, (), problem)
            estimate = following

        maps = self.clm.maps_for(pyramid, estimate)
        if given is not None and np.mean([each.scores_at(estimate.points).mean() for each in maps]) < LEAST_REFIT_SCORE:
            problem = NotFound.ABSENT
        yield partial(assess, estimate, topology, pins, maps, problem)

    def quick_fit(self, pyramid: Pyramid) -> Fit:
        """The default fitter's result, if the object lies about as it did in training."""
        found, problem = self.finder.find(pyramid, {}, thorough=False)
        best = found.hypotheses[0]
        return assess(self.clm.finish(best, {}), self.clm.topology, {}, best.maps, problem)

    def meet_pins(self, points: np.ndarray, pins: Pins) -> np.ndarray:
        """`points` with NaN filled in from the prior, and deformed onto the pins without regard to the image."""
        prior = self.clm.prior
        if not np.isfinite(points).all():
            points = prior.posed(align(prior.mean, points)).fill_in(points)
        if not pins:
            return points
        return prior.deform(points, Evidence.isotropic(points, DRAG_SD * radius(points)).precision, pins).points
