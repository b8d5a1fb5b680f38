"""A whole fit: find the object, fit it, and assess the result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_patchaam.core.clm.fitter import COARSE_PASSES, ConstrainedLocalModel
from napari_patchaam.core.clm.levels import stored_levels
from napari_patchaam.core.clm.numbering import Numbering
from napari_patchaam.core.clm.response_maps import ResponseMaps
from napari_patchaam.core.detection.detector import Detector
from napari_patchaam.core.detection.finder import DETECTION_SD, Finder
from napari_patchaam.core.detection.instances import find_instances
from napari_patchaam.core.fit import Fit, NotFound
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.method import Fitter, Options, Start
from napari_patchaam.core.shape.placement import Placement
from napari_patchaam.core.shape.prior import Estimate, Pins, ShapePrior
from napari_patchaam.core.shape.procrustes import MIRROR, Pose
from napari_patchaam.core.shape.rows import find_rows
from napari_patchaam.core.shape.topology import Topology

from .calibration import Calibration
from .doubt import assess
from .presets import Method

METHOD_PREFIX = "method_"  # sets a `Trainer`'s arrays apart from those that every model has
LEAST_REFIT_SCORE = 2.0  # about what chance matches score; a refit need do no better, as a user vouches for its start


@dataclass(frozen=True, eq=False)
class Engine:
    finder: Finder
    fitter: Fitter
    clm: ConstrainedLocalModel
    """Its response maps assess the result of any fitter."""
    calibration: Calibration

    @classmethod
    def from_arrays(
        cls,
        arrays: dict[str, np.ndarray],
        topology: Topology,
        method: Method | None = None,
        options: Options | None = None,
    ) -> Engine:
        """From those of `Training.arrays`."""
        levels = stored_levels(arrays)
        filters = tuple(arrays[f"filters_{index}"] for index in range(len(levels)))
        prior = ShapePrior(arrays["mean"], arrays["modes"], arrays["noise"])
        placement = Placement(*arrays["placement"]) if "placement" in arrays else None
        numbering = Numbering(find_rows(prior.mean, topology), placement)
        clm = ConstrainedLocalModel(prior, levels, filters, topology, numbering)
        finder = Finder(Detector(arrays["search_filters"], arrays["framings"]), clm)
        calibration = Calibration(*arrays.get("calibration", ()))
        own = {name.removeprefix(METHOD_PREFIX): arrays[name] for name in arrays if name.startswith(METHOD_PREFIX)}
        return cls(finder, method.fitter(own, prior, topology, options) if method else clm, clm, calibration)

    def steps(self, pyramid: Pyramid, given: np.ndarray | None, pins: Pins) -> Iterator[Callable[[], Fit]]:
        """A fit from the `given` points, or else from a search. All is in the pyramid's coordinates.

        Each step is assessed only when it is called, since a plain fit wants the last alone.
        """
        start: Start
        if given is None:
            found, problem = self.finder.find(pyramid, pins)
            start, first = found, Estimate(found.points, lambda: found.history[0].covariances)
            yield partial(self._assess, first, pins, (), problem)
        else:
            start, problem = Start(self.clm.meet_pins(given, pins), given), None

        estimates = self.fitter.steps(pyramid, start, pins)
        estimate = next(estimates)
        for following in estimates:
            yield partial(self._assess, estimate, pins, (), problem)
            estimate = following

        maps = self.clm.maps_for(pyramid, estimate)
        if given is not None and np.mean([each.scores_at(estimate.points).mean() for each in maps]) < LEAST_REFIT_SCORE:
            problem = NotFound.ABSENT
        yield partial(self._assess, estimate, pins, maps, problem)

    def quick_fit(self, pyramid: Pyramid) -> Fit:
        """The default fitter's result, if the object lies about as it did in training."""
        found, problem = self.finder.find(pyramid, {}, thorough=False)
        best = self.clm.finish(found.readings, {})
        return self._assess(best, {}, best.maps, problem)

    def fit_at(self, pyramid: Pyramid, pose: Pose) -> Fit:
        """The default fitter's result, had the detector found this pose."""
        hypotheses = [self.clm.hypothesis_at(pose(self.clm.prior.mean), {}, DETECTION_SD)]
        for search in COARSE_PASSES:
            hypotheses = self.clm.advance(pyramid, hypotheses, search, {})
        best = self.clm.finish(self.finder.refined(pyramid, hypotheses, {}).readings, {})
        return self._assess(best, {}, best.maps, None)

    def find_all(self, pyramid: Pyramid) -> Iterator[Fit]:
        for instance in find_instances(self.finder, pyramid):
            *_, estimate = self.fitter.steps(instance.view, instance.found, {})
            fit = self._assess(estimate, {}, self.clm.maps_for(instance.view, estimate), None)
            yield _reflected(fit, pyramid) if instance.mirrored else fit

    def _assess(self, estimate: Estimate, pins: Pins, maps: tuple[ResponseMaps, ...], problem: NotFound | None) -> Fit:
        return assess(estimate, self.clm.topology, pins, maps, problem, self.calibration)


def _reflected(fit: Fit, pyramid: Pyramid) -> Fit:
    """A fit to the mirror image, in the image itself."""
    points, covariances = pyramid.reflection(fit.points), MIRROR @ fit.covariances @ MIRROR
    alternatives = tuple(_reflected(other, pyramid) for other in fit.alternatives)
    return replace(fit, points=points, covariances=covariances, alternatives=alternatives, mirrored=True)
