"""A whole fit: find the object, fit it, and assess the result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_patchaam.core.clm.fitter import ConstrainedLocalModel
from napari_patchaam.core.clm.levels import Level
from napari_patchaam.core.detection.detector import Detector
from napari_patchaam.core.detection.finder import Finder
from napari_patchaam.core.detection.instances import find_instances
from napari_patchaam.core.fit import Fit, NotFound
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.method import Fitter, Options, Start
from napari_patchaam.core.shape.prior import Estimate, Evidence, Pins, ShapePrior
from napari_patchaam.core.shape.procrustes import MIRROR, align, radius
from napari_patchaam.core.shape.topology import Topology

from .doubt import assess
from .presets import Method
from .training import METHOD_PREFIX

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
        cls, arrays: dict[str, np.ndarray], topology: Topology, method: Method | None, options: Options
    ) -> "Engine":
        """From those of `Training.arrays`."""
        levels = tuple(
            Level(arrays["reference"], float(spacing), arrays[f"nodes_{index}"])
            for index, spacing in enumerate(arrays["spacings"])
        )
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

    def find_all(self, pyramid: Pyramid) -> Iterator[Fit]:
        for instance in find_instances(self.finder, pyramid):
            *_, estimate = self.fitter.steps(instance.view, instance.found, {})
            fit = assess(estimate, self.clm.topology, {}, self.clm.maps_for(instance.view, estimate), None)
            if instance.mirrored:
                points, covariances = pyramid.reflection(fit.points), MIRROR @ fit.covariances @ MIRROR
                fit = replace(fit, points=points, covariances=covariances, mirrored=True)
            yield fit

    def meet_pins(self, points: np.ndarray, pins: Pins) -> np.ndarray:
        """`points` with NaN filled in from the prior, and deformed onto the pins without regard to the image."""
        prior = self.clm.prior
        if not np.isfinite(points).all():
            points = prior.posed(align(prior.mean, points)).fill_in(points)
        if not pins:
            return points
        return prior.deform(points, Evidence.isotropic(points, DRAG_SD * radius(points)).precision, pins).points
