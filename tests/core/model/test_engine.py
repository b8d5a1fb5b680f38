from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from toy_cases import draw

from napari_patchaam.core.fit import NotFound
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.metrics import point_errors
from napari_patchaam.core.shape.prior import Estimate

IMAGE, TRUE = draw(20)


@dataclass
class Scripted:
    """A fitter that goes through these shapes, and notes its starts."""

    shapes: list
    starts: list = field(default_factory=list)

    def steps(self, pyramid, start, pins):
        self.starts.append(start)
        return (Estimate(shape, np.tile(np.eye(2), (len(shape), 1, 1))) for shape in self.shapes)


def run(engine, fitter, given=None, pins=None, pixels=IMAGE):
    return [step() for step in replace(engine, fitter=fitter).steps(Pyramid(pixels), given, pins or {})]


def test_any_fitter_takes_over_from_the_search_and_each_of_its_steps_is_shown(engine):
    fitter = Scripted([TRUE + 2, TRUE + 1, TRUE])
    fits = run(engine, fitter)
    [start] = fitter.starts
    assert start.given is None
    assert point_errors(start.points, TRUE).mean() < 3
    np.testing.assert_array_equal([fit.points for fit in fits], [start.points, *fitter.shapes])


def test_a_refit_starts_complete_and_on_its_pins(engine):
    fitter, given = Scripted([TRUE]), TRUE.copy()
    given[3] = np.nan
    run(engine, fitter, given, {0: TRUE[0] + 2})
    [start] = fitter.starts
    np.testing.assert_array_equal(start.points[0], TRUE[0] + 2)
    assert point_errors(start.points, TRUE).max() < 4


def test_a_result_is_assessed_by_how_the_image_matches_it(engine):
    right, wrong = (run(engine, Scripted([shape]), TRUE)[-1] for shape in (TRUE, TRUE + 9))
    assert (right.problem, wrong.problem) == ("", NotFound.ABSENT)
    assert wrong.point_doubts.min() > right.point_doubts.max()


@pytest.mark.parametrize("given", [None, TRUE + 1], ids=["search", "refit"])
def test_the_default_fitter_shows_each_fine_pass(engine, given):
    fits = run(engine, engine.fitter, given)
    # The pose from the search or, in a refit of so few landmarks, a wide pass; then two fine passes, and the result.
    assert len({fit.points.tobytes() for fit in fits}) == len(fits) == 4
    assert point_errors(fits[-1].points, TRUE).mean() < point_errors(fits[0].points, TRUE).mean()


def test_the_reason_is_an_enum_that_reads_as_text(engine):
    problem = run(engine, engine.fitter, pixels=255 - IMAGE)[-1].problem
    assert problem is NotFound.INVERTED
    assert problem == f"{problem}" == "the image looks inverted"
