"""The default preset through the public API. Errors are in pixels of the 512-pixel synthetic chests."""

import json
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import toy_cases
from scipy import ndimage
from skimage.transform import SimilarityTransform, resize, warp

import napari_patchaam as pa
from napari_patchaam.core.errors import Cancelled
from napari_patchaam.core.model.self_training import ENOUGH_MARKED, MOST_UNMARKED
from napari_patchaam.core.shape.metrics import point_errors, shape_error
from napari_patchaam.formats.storage import model_file
from napari_patchaam.project.model import FEWEST_TO_LEARN_FROM
from napari_patchaam.project.samples import sample_folder

TEMPLATE = pa.Template.load(sample_folder() / "template.json")
FILES = sorted(sample_folder().glob("*.csv"))
IMAGES = [pa.read_image(file.with_suffix(".png")).pixels for file in FILES]
SHAPES = np.array([pa.read_landmarks(file, TEMPLATE) for file in FILES])
TRAINED = 12
HELD_OUT = range(TRAINED, len(FILES))
IMAGE, TRUE = IMAGES[-1], SHAPES[-1]
LAST = len(IMAGE) - 1
GOOD = 1.8

TOY_IMAGES, TOY_SHAPES = zip(*map(toy_cases.draw, range(4)), strict=True)
TOY_IMAGE, TOY_TRUE = toy_cases.draw(20)
# Three landmarks of the toy cases. To keep it small, the archive is deflated and its filters are rounded.
VERSION_1 = Path(__file__).with_name("version-1.paam")


def build(count, **options):
    return pa.build_model(IMAGES[:count], SHAPES[:count], TEMPLATE, **options)


def build_toy(images=TOY_IMAGES, shapes=TOY_SHAPES, **options):
    return pa.build_model(images, shapes, toy_cases.TEMPLATE, **options)


def error(points, true=TRUE):
    return shape_error(points, true, TEMPLATE.topology)


def held_out_error(model):
    return np.mean([error(model.fit(IMAGES[case]).points, SHAPES[case]) for case in HELD_OUT])


def assert_same(first, second):
    np.testing.assert_equal(asdict(first), asdict(second))


@pytest.fixture(scope="module")
def model():
    return build(TRAINED)


@pytest.fixture(scope="module")
def fit(model):
    return model.fit(IMAGE)


@pytest.fixture(scope="module")
def toy_model():
    return build_toy()


def test_one_image_is_enough_and_more_are_better(model):
    copied = np.mean([error(SHAPES[0], SHAPES[case]) for case in HELD_OUT])
    one, three, twelve = map(held_out_error, (build(1), build(3), model))
    assert twelve < three < one < copied / 2
    assert twelve < GOOD


def test_ordinary_images_are_found_with_honest_ellipses(model):
    inside = []
    for case in HELD_OUT:
        fit = model.fit(IMAGES[case])
        assert (fit.found, fit.problem) == (True, "")
        assert np.linalg.eigvalsh(fit.covariances).min() > 0
        misses = SHAPES[case] - fit.points
        inside.append(np.einsum("ni,nij,nj->n", misses, np.linalg.inv(fit.covariances), misses) < -2 * np.log(0.05))
    assert np.mean(inside) > 0.85


def test_ellipses_and_expected_error_follow_how_well_the_cases_were_marked():
    images, shapes = zip(*map(toy_cases.draw, range(9)), strict=True)
    sloppy = shapes + np.random.default_rng(0).normal(0, 1.5, np.shape(shapes))
    careful, careless = (build_toy(images, each).fit(TOY_IMAGE) for each in (shapes, sloppy))
    assert np.linalg.trace(careless.covariances).mean() > 1.5 * np.linalg.trace(careful.covariances).mean()
    assert careless.expected_error > 3 * careful.expected_error


def test_the_expected_error_is_about_the_real_one(model):
    fits = [model.fit(IMAGES[case]) for case in HELD_OUT]
    assert np.mean([fit.expected_error for fit in fits]) == pytest.approx(held_out_error(model), rel=0.4)


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [
        ("u2", 257, 0),
        (">u2", 16, 0),
        ("i2", 8, -1024),
        ("i8", 1, 30_000),
        ("f2", 1, 0),
        ("f4", 1e-6, 0),
        ("f8", 1e9, 0),
    ],
)
def test_the_pixel_type_and_range_make_no_difference(toy_model, dtype, gain, offset):
    *images, image = ((pixels.astype(float) * gain + offset).astype(dtype) for pixels in (*TOY_IMAGES, TOY_IMAGE))
    expected = toy_model.fit(TOY_IMAGE).points
    np.testing.assert_allclose(build_toy(images).fit(TOY_IMAGE).points, expected, atol=0.1)
    np.testing.assert_allclose(toy_model.fit(image).points, expected, atol=0.1)


def test_masks_serve_as_images():
    fit = build_toy([pixels > 120 for pixels in TOY_IMAGES]).fit(TOY_IMAGE > 120)
    assert point_errors(fit.points, TOY_TRUE).mean() < 1


def test_the_inputs_are_left_as_they_were(model):
    image, start = np.asfortranarray(IMAGE, np.float32), TRUE.copy()
    image.flags.writeable = start.flags.writeable = False
    assert error(model.fit(image, start, {0: TRUE[0] + 1}).points) < GOOD
    np.testing.assert_array_equal(image, IMAGE)


def test_a_build_lets_go_of_each_image():
    watched, held = [], []

    def images():
        for pixels in TOY_IMAGES * 3:
            held.append(sum(reference() is not None for reference in watched))
            watched.append(weakref.ref(copy := pixels.copy()))
            yield copy

    model = build_toy(images(), TOY_SHAPES * 3)
    assert max(held) <= 1
    assert model.case_count == len(watched)
    assert all(reference() is None for reference in watched)


def test_a_build_reports_progress_and_can_be_cancelled():
    reports, images = [], iter(TOY_IMAGES)

    def progress(done, total):
        reports.append((done, total))
        if done == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        build_toy(images, progress=progress)
    assert reports == [(1, 4), (2, 4)]
    assert len(list(images)) == 2


def test_a_fit_can_be_abandoned_and_its_steps_end_at_the_fit(model, fit):
    abandoned = model.iterate(IMAGES[0])
    next(abandoned)
    first, *_, last = model.iterate(IMAGE)
    assert_same(last, fit)
    assert error(last.points) < error(first.points)


def test_a_prepared_image_and_threads_give_the_same_fit(model, fit):
    with ThreadPoolExecutor(3) as pool:
        for other in pool.map(model.fit, [model.prepare(IMAGE)] * 3):
            assert_same(other, fit)


@pytest.mark.parametrize("pinned", [[17], [0, 60, 130], list(range(len(TRUE)))], ids=len)
@pytest.mark.parametrize("refit", [False, True])
def test_pins_are_exact_at_every_step_and_beyond_doubt(model, fit, pinned, refit):
    places = TRUE + np.random.default_rng(0).normal(0, 1, TRUE.shape)
    for step in model.iterate(IMAGE, fit.points if refit else None, {index: places[index] for index in pinned}):
        np.testing.assert_array_equal(step.points[pinned], places[pinned])
    assert np.flatnonzero(step.point_doubts == 0).tolist() == pinned
    assert np.flatnonzero(~step.covariances.any(axis=(1, 2))).tolist() == pinned
    assert error(step.points) < GOOD


def test_a_pin_chooses_between_two_objects(model):
    for true in TRUE, TRUE + np.array([0, len(IMAGE)]):
        assert error(model.fit(np.hstack([IMAGE, IMAGE]), pins={0: true[0], 70: true[70]}).points, true) < GOOD


def test_a_refit_comes_back_from_a_rough_start_with_gaps(model):
    start = TRUE + np.array([4, -4])
    start[::3] = np.nan
    assert error(model.fit(IMAGE, start).points) < min(GOOD, error(TRUE + np.array([4, -4])) * 0.7)


def test_an_empty_start_means_a_search(model, fit):
    assert_same(model.fit(IMAGE, np.full_like(TRUE, np.nan)), fit)


def test_neighbours_follow_a_drag_and_pins_stay(model):
    dragged, pinned, step = 10, [14, 100], np.array([6.0, -8.0])
    move = model.follow(TRUE, dragged, [dragged, *pinned])
    np.testing.assert_array_equal(move(TRUE[dragged]), TRUE)
    after = move(tuple(TRUE[dragged] + step))
    np.testing.assert_array_equal(after[dragged], TRUE[dragged] + step)
    np.testing.assert_array_equal(after[pinned], TRUE[pinned])
    share = (after - TRUE) @ step / (step @ step)
    assert 0.2 < share[dragged - 1] < 1
    assert np.abs(share[np.linalg.norm(TRUE - TRUE[dragged], axis=1) > 150]).max() < 0.1


def test_unplaced_points_stay_unplaced_in_a_drag(model):
    points = TRUE.copy()
    points[20:] = np.nan
    np.testing.assert_array_equal(np.isnan(model.follow(points, 3, [5])(TRUE[3] + 2)), np.isnan(points))


def test_missing_points_cost_little(model):
    shapes = SHAPES[:TRAINED].copy()
    shapes[np.random.default_rng(0).random(shapes.shape[:2]) < 0.2] = np.nan
    shapes[:, 30] = shapes[0, :44] = shapes[1] = np.nan
    gappy = pa.build_model(IMAGES[:TRAINED], shapes, TEMPLATE)
    assert gappy.case_count == TRAINED - 1
    assert held_out_error(gappy) < 1.3 * held_out_error(model)


def test_learning_case_by_case_is_close_to_a_full_build(model):
    learned = first = build(FEWEST_TO_LEARN_FROM)
    before = first.fit(IMAGE)
    for case in range(FEWEST_TO_LEARN_FROM, TRAINED):
        learned = learned.learn(IMAGES[case], SHAPES[case])
    assert (first.case_count, learned.case_count) == (FEWEST_TO_LEARN_FROM, TRAINED)
    assert_same(first.fit(IMAGE), before)
    full = model.fit(IMAGE).points
    assert point_errors(learned.fit(IMAGE).points, full).mean() < point_errors(before.points, full).mean() / 2
    assert held_out_error(learned) == pytest.approx(held_out_error(model), rel=0.05)


def test_learning_leaves_a_model_as_it_was(model):
    assert model.learn(IMAGE, TRUE).id == model.learn(IMAGE, TRUE).id != model.id


def test_a_model_that_cannot_learn_says_so(toy_model):
    assert not toy_model.can_learn
    with pytest.raises(pa.InputError, match="build it anew"):
        toy_model.learn(TOY_IMAGE, TOY_TRUE)


class Folder:
    """So many toy images, drawn when they are asked for."""

    def __init__(self, count):
        self.count, self.asked = count, set()

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.asked.add(index)
        if index == 0:
            raise pa.InputError("it cannot be read")
        return toy_cases.draw(100 + index)[0]


def test_unmarked_images_improve_a_model_of_one_case():
    taught = build(1, unmarked=IMAGES[1:TRAINED])
    assert taught.case_count == 1
    assert held_out_error(taught) < 0.95 * held_out_error(build(1))


def test_a_bounded_sample_of_the_unmarked_images_is_read_and_always_the_same():
    folder = Folder(5000)
    first, second = (build_toy(TOY_IMAGES[:1], TOY_SHAPES[:1], unmarked=folder) for _ in range(2))
    assert len(folder.asked) == MOST_UNMARKED
    assert first.id == second.id


def test_with_enough_cases_no_unmarked_image_is_read():
    build(ENOUGH_MARKED, unmarked=(folder := Folder(9)))
    assert not folder.asked


def test_unmarked_images_without_the_object_teach_nothing():
    useless = [np.zeros((99, 99)), np.zeros((9, 9, 3)), IMAGE, 255 - TOY_IMAGE]
    assert (
        build_toy(TOY_IMAGES[:1], TOY_SHAPES[:1], unmarked=useless).id == build_toy(TOY_IMAGES[:1], TOY_SHAPES[:1]).id
    )


def test_learning_from_unmarked_images_reports_progress_and_can_be_cancelled():
    reports, folder = [], Folder(5)
    build_toy(unmarked=Folder(5), progress=lambda *report: reports.append(report))
    assert reports == [(done, len(reports)) for done in range(1, len(reports) + 1)]

    def cancel(done, total):
        if done == len(TOY_IMAGES) + 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        build_toy(unmarked=folder, progress=cancel)
    assert len(folder.asked) == 2


def test_a_loaded_model_goes_on_learning(tmp_path):
    build(1).save(tmp_path / "base.paam")
    base = pa.load_model(tmp_path / "base.paam")
    grown = pa.build_model(IMAGES[1:6], SHAPES[1:6], TEMPLATE, base=base)
    assert grown.case_count == 6
    assert held_out_error(grown) < min(0.9 * held_out_error(base), 1.1 * held_out_error(build(6)))
    alone = pa.build_model([], [], TEMPLATE, base=base, unmarked=IMAGES[1:TRAINED])
    assert held_out_error(alone) < held_out_error(base)


def test_a_base_is_not_forgotten(model):
    assert pa.build_model([], [], TEMPLATE, base=model).id == model.id
    partial = SHAPES[0].copy()
    partial[40:] = np.nan
    assert held_out_error(pa.build_model(IMAGES[:1], [partial], TEMPLATE, base=model)) < 1.1 * held_out_error(model)


@pytest.mark.parametrize("name", ["version-1", "version-1-aam"])
def test_a_version_1_file_serves_as_a_base(name):
    base = pa.load_model(VERSION_1.with_stem(name))
    grown = pa.build_model(TOY_IMAGES[:1], [TOY_SHAPES[0][[0, 3, 8]]], base.template, base=base)
    assert (grown.preset, grown.case_count) == ("asm", 5)
    assert point_errors(grown.fit(TOY_IMAGE).points, TOY_TRUE[[0, 3, 8]]).max() < 1.5


def test_a_base_must_suit_the_template_and_the_preset(model, toy_model):
    with pytest.raises(pa.InputError, match="other landmarks"):
        build_toy(base=model)
    with pytest.raises(pa.InputError, match="only the default preset"):
        build_toy(preset="aam", base=toy_model)


def squashed(pixels, points, factors):
    small = resize(pixels, np.divide(pixels.shape, factors))
    return pa.Image(small, tuple(0.7 * np.array(factors))), (points + 0.5) / factors - 0.5


def test_non_square_pixels_are_fitted_in_their_own_coordinates(model, fit):
    image, true = squashed(IMAGE, TRUE, (2, 1))
    other = model.fit(image)
    assert error((other.points + 0.5) * (2, 1) - 0.5) < 1.3 * error(fit.points)
    ratios = np.median(other.covariances / fit.covariances, axis=0)
    assert ratios[1, 1] / ratios[0, 0] == pytest.approx(4, rel=0.3)
    np.testing.assert_array_equal(model.fit(image, other.points, {5: true[5]}).points[5], true[5])


def test_training_images_may_differ_in_pixel_shape(model):
    factors = [(2, 1), (1, 2), (1, 1)] * (TRAINED // 3)
    images, shapes = zip(*map(squashed, IMAGES, SHAPES, factors, strict=False), strict=False)
    assert held_out_error(pa.build_model(images, shapes, TEMPLATE)) < 1.3 * held_out_error(model)


@pytest.mark.parametrize(
    ("zoom", "degrees", "centre", "size"),
    [
        pytest.param(1, 0, (480, 270), (760, 700), id="moved"),
        pytest.param(0.5, 0, (128, 128), (256, 256), id="smaller"),
        pytest.param(2.5, 0, (640, 640), (1280, 1280), id="larger"),
        pytest.param(1, 18, (290, 290), (580, 580), id="tilted"),
        pytest.param(0.8, -12, (250, 420), (520, 680), id="all three"),
        pytest.param(0.7, 5, (1050, 400), (1400, 1600), id="small in a large image"),
    ],
)
def test_the_object_is_found_wherever_it_is(model, zoom, degrees, centre, size):
    turn = SimilarityTransform(translation=(-LAST / 2,) * 2) + SimilarityTransform(
        scale=zoom, rotation=np.radians(degrees), translation=centre[::-1]
    )
    pixels = warp(IMAGE, turn.inverse, output_shape=size, mode="edge")
    fit = model.fit((pixels + np.random.default_rng(0).normal(0, 0.002, size)).clip(0) ** 1.3)
    assert fit.found, fit.problem
    assert error(turn.inverse(fit.points[:, ::-1])[:, ::-1]) < GOOD


CHANGES = {
    "mirrored": (np.fliplr, lambda points: points * (1, -1) + (0, LAST)),
    "inverted": (np.invert, lambda points: points),
    "quarter-turned": (np.rot90, lambda points: points[:, ::-1] * (-1, 1) + (LAST, 0)),
    "upside down": (lambda pixels: np.rot90(pixels, 2), lambda points: LAST - points),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("case", HELD_OUT[-2:])
def test_a_changed_image_is_fitted_rightly_or_flagged(model, change, case):
    change_image, change_points = CHANGES[change]
    fit = model.fit(change_image(IMAGES[case]))
    if fit.found:
        assert error(fit.points, change_points(SHAPES[case])) < GOOD
    else:
        assert fit.problem


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((300, 300)),
        np.full((300, 300), 4095),
        np.random.default_rng(0).random((400, 400)),
        TOY_IMAGE,
        np.eye(2),
    ],
    ids=["black", "white", "noise", "another object", "tiny"],
)
def test_an_image_without_the_object_is_flagged(model, fit, pixels):
    guess = model.fit(pixels)
    assert not guess.found
    assert guess.problem
    assert guess.doubt > fit.doubt
    assert (guess.point_doubts > 1).all()
    assert np.isfinite(guess.points).all()
    assert np.isfinite(guess.covariances).all()


def test_a_part_far_from_its_usual_place_is_found(model):
    # The image is squeezed between two heights, which lifts the whole diaphragm by half a radius.
    top, lift = np.quantile(TRUE[:, 0], 0.45), 0.5 * np.sqrt(TRUE.var(axis=0).sum())
    bottom = TRUE[:, 0].max()
    before, after = [0, top, bottom, LAST + lift], [0, top, bottom - lift, LAST]
    pixels = IMAGE[np.interp(np.arange(LAST + 1), after, before).clip(0, LAST).round().astype(int)]
    true = np.column_stack([np.interp(TRUE[:, 0], before, after), TRUE[:, 1]])
    lowest = true[:, 0] > np.quantile(true[:, 0], 0.85)
    assert np.median(np.abs(model.fit(pixels).points - true)[lowest, 0]) < lift / 10


@pytest.mark.parametrize("cropped", [False, True])
def test_a_blanked_or_cropped_part_is_doubtful_and_spares_the_rest(model, cropped):
    errors = []
    for axis, (points, pixels) in product((0, 1), zip(SHAPES[TRAINED:], IMAGES[TRAINED:], strict=True)):
        edge = int(np.quantile(points[:, axis], 0.8))
        covered = pixels.take(range(edge), axis) if cropped else pixels * (np.indices(pixels.shape)[axis] < edge)
        whole, partial = model.fit(pixels), model.fit(covered)
        hidden, visible = points[:, axis] > edge + 10, points[:, axis] < edge - 10
        assert partial.found
        assert partial.doubt > whole.doubt
        assert (partial.point_doubts[hidden] > 1).mean() > 0.8
        assert (partial.point_doubts[visible] > 1).mean() < 0.2
        errors.append([error(np.where(visible[:, None], each.points, points), points) for each in (whole, partial)])
    before, after = np.mean(errors, axis=0)
    assert after < 1.15 * before


@pytest.mark.parametrize("kept", [[0, 3], [0, 3, 8], [0, 2, 3, 5, 8]], ids=len)
@pytest.mark.parametrize("cases", [1, 4])
def test_a_handful_of_landmarks_is_enough(kept, cases):
    template = pa.Template(landmarks=[toy_cases.TEMPLATE.landmarks[index] for index in kept])
    fit = pa.build_model(TOY_IMAGES[:cases], np.array(TOY_SHAPES)[:cases, kept], template).fit(TOY_IMAGE)
    assert fit.found, fit.problem
    assert point_errors(fit.points, TOY_TRUE[kept]).mean() < 1.5


def test_a_saved_or_pickled_model_fits_identically(model, fit, tmp_path):
    model.save(tmp_path / "chest.paam")
    for copy in pa.load_model(tmp_path / "chest.paam"), pickle.loads(pickle.dumps(model)):
        assert_same(copy.fit(IMAGE), fit)
        assert (copy.id, copy.template, copy.options, copy.case_count) == (model.id, TEMPLATE, model.options, TRAINED)


def test_the_id_follows_cases_and_options(toy_model):
    assert build_toy().id == toy_model.id
    assert len({toy_model.id, build_toy(flexibility=2).id, build_toy(TOY_IMAGES[1:], TOY_SHAPES[1:]).id}) == 3


@pytest.mark.parametrize("preset", ["asm", "aam", "paper-asm"])
def test_a_version_1_file_loads_and_fits(preset):
    model = pa.load_model(VERSION_1 if preset == "asm" else VERSION_1.with_stem(f"version-1-{preset}"))
    assert (model.template.landmarks, model.preset, model.case_count) == (("edge_0", "edge_3", "spot"), preset, 4)
    assert point_errors(model.fit(TOY_IMAGE).points, TOY_TRUE[[0, 3, 8]]).max() < 1.5


def test_a_version_2_file_loads_and_fits():
    model = pa.load_model(VERSION_1.with_stem("version-2"))
    fit = model.fit(TOY_IMAGE)
    assert point_errors(fit.points, TOY_TRUE[[0, 3, 8]]).max() < 1.5
    assert fit.found
    assert 0 < fit.expected_error < 1.5


def test_a_version_3_file_loads_and_measures():
    model = pa.load_model(VERSION_1.with_stem("version-3"))
    [span] = pa.measure(model.template, model.fit(TOY_IMAGE).points, (1, 1))
    assert span.value == pytest.approx(np.linalg.norm(TOY_TRUE[[0, 3]].mean(axis=0) - TOY_TRUE[8]), abs=2)
    assert span.normal_range.high == 5


def test_an_older_model_is_saved_in_todays_version(tmp_path):
    (older := pa.load_model(VERSION_1)).save(tmp_path / "again.paam")
    assert model_file.read_model(tmp_path / "again.paam")[0].version == model_file.VERSION
    assert_same(pa.load_model(tmp_path / "again.paam").fit(TOY_IMAGE), older.fit(TOY_IMAGE))


def rewritten(source, target, header=None, **changes):
    with np.load(source) as archive, target.open("wb") as file:
        fields = json.loads(archive["header"].tobytes()) | (header or {})
        arrays = {**archive, "header": np.frombuffer(json.dumps(fields).encode(), np.uint8), **changes}
        np.savez(file, **{name: array for name, array in arrays.items() if array is not None})


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: b"name,x,y\n", lambda data: data[:-200], lambda data: data[:900] + data[999:]]
    + [lambda data, at=at: data[:at] + bytes(40) + data[at + 40 :] for at in (60, 50_000)],
    ids=["empty", "text", "cut short", "a piece lost", "header overwritten", "array overwritten"],
)
@pytest.mark.parametrize("deflated", [False, True])
def test_a_damaged_file_is_refused_by_name(toy_model, tmp_path, damage, deflated):
    toy_model.save(path := tmp_path / "broken.paam")
    path.write_bytes(damage((VERSION_1 if deflated else path).read_bytes()))
    with pytest.raises(pa.InputError, match=r"broken\.paam.*damaged"):
        pa.load_model(path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"header": {"version": model_file.VERSION + 1, "template": "of a new kind"}}, "newer"),
        ({"header": {"format": "another"}}, "not a model"),
        ({"header": {"preset": "unheard-of"}}, "unheard-of"),
        ({"modes": None}, "damaged"),
    ],
)
def test_a_file_that_this_release_cannot_use_is_refused_by_name(tmp_path, changes, cause):
    rewritten(VERSION_1, tmp_path / "odd.paam", **changes)
    with pytest.raises(pa.InputError, match=rf"odd\.paam.*{cause}"):
        pa.load_model(tmp_path / "odd.paam")


def test_a_pickle_in_a_file_is_never_run(tmp_path):
    class Trace:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    rewritten(VERSION_1, tmp_path / "inside.paam", mean=np.array([Trace()]))
    (tmp_path / "bare.paam").write_bytes(pickle.dumps(Trace()))
    for name in "inside.paam", "bare.paam":
        with pytest.raises(pa.InputError, match=name):
            pa.load_model(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_file_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", VERSION_1.stat().st_size)
    with pytest.raises(pa.InputError, match=r"version-1\.paam.*limit"):
        pa.load_model(VERSION_1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"images": [], "shapes": []}, "two landmarks"),
        ({"shapes": np.full_like(TOY_SHAPES, np.nan)}, "two landmarks"),
        ({"images": TOY_IMAGES[:3]}, "fewer images"),
        ({"shapes": TOY_SHAPES[:3]}, "more images"),
        ({"shapes": [*TOY_SHAPES[:3], TOY_TRUE[1:]]}, r"shape 4 .*\(9, 2\)"),
        ({"shapes": [*TOY_SHAPES[:3], np.ones((9, 2))]}, "shape 4 coincide"),
        ({"images": [*TOY_IMAGES[:3], np.zeros((9, 9, 3))]}, "2D"),
        ({"preset": "best"}, "'best'"),
        ({"flexibilty": 2}, "'flexibilty'"),
        ({"flexibility": -1}, "flexibility"),
    ],
)
def test_a_bad_build_names_the_cause(arguments, cause):
    with pytest.raises(pa.InputError, match=cause):
        build_toy(**arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"image": "case.png"}, "2D"),
        ({"image": np.where(TOY_IMAGE > 100, np.nan, 0)}, "NaN"),
        ({"start": TOY_TRUE.T}, "start"),
        ({"pins": {9: (1, 2)}}, "landmark 9"),
        ({"pins": {-1: (1, 2)}}, "landmark -1"),
        ({"pins": {"spot": (1, 2)}}, "'spot'"),
        ({"pins": {2: (1, np.nan)}}, "landmark 2"),
        ({"pins": {2: (1, 2, 3)}}, "landmark 2"),
    ],
)
def test_a_bad_fit_names_the_cause(toy_model, arguments, cause):
    with pytest.raises(pa.InputError, match=cause):
        toy_model.fit(**{"image": TOY_IMAGE, **arguments})


@pytest.mark.parametrize(("dataset", "millimetres"), [("chest", 1.9), ("cephalograms", 1.5)])
def test_fifteen_real_radiographs_are_enough(shared, dataset, millimetres):
    command = [sys.executable, shared / "score.py", dataset, "--train", "15", "--draws", "1"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert json.loads(printed.splitlines()[-1])["error"] <= millimetres


def test_real_chests_that_fit_poorly_either_way_are_flagged_only_when_mirrored(shared):
    folder = shared / "data" / "chest"
    template = pa.Template.load(folder / "template.json")
    train = [folder / "cases" / name for name in json.loads((folder / "dataset.json").read_text())["train"][:15]]
    shapes = [pa.read_landmarks(path.with_suffix(".csv"), template) for path in train]
    model = pa.build_model(map(pa.read_image, train), shapes, template)
    for name in "JPCLN061", "JPCLN137", "JPCNN007":
        pixels = pa.read_image(folder / "cases" / f"{name}.png").pixels
        assert (model.fit(pixels).problem, model.fit(np.fliplr(pixels)).problem) == ("", "the image looks mirrored")


def test_symmetric_anatomy_is_not_called_mirrored(shared):
    folder = shared / "awkward" / "symmetric"
    files = sorted((folder / "train").glob("*.csv"))
    shapes = [np.loadtxt(file, delimiter=",", skiprows=1, usecols=(2, 1)) for file in files]
    template = pa.Template(landmarks=[f"p{index}" for index in range(len(shapes[0]))])
    model = pa.build_model([pa.read_image(file.with_suffix(".png")) for file in files], shapes, template)
    assert model.fit(pa.read_image(folder / "new.png")).found


def test_a_tiny_object_is_found_by_its_surroundings():
    scene = ndimage.gaussian_filter(np.random.default_rng(0).random((1600, 1600), np.float32), 3)
    scene += 4 * ndimage.zoom(np.random.default_rng(1).random((40, 40), np.float32), 40, order=1) * scene.std()
    shape = np.array([[700.0, 700], [700, 724], [722, 712]])
    model = pa.build_model([scene], [shape], pa.Template(landmarks=["a", "b", "c"]))
    moved = np.roll(scene, (90, -60), axis=(0, 1))
    np.testing.assert_allclose(model.fit(moved).points, shape + np.array([90, -60]), atol=1)
