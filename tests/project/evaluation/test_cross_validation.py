import imageio.v3 as iio
import numpy as np
import pytest
from toy_cases import TEMPLATE, contents, draw, write_folder, write_points
from written_tables import read_table

from napari_patchaam.core.errors import Cancelled, InputError
from napari_patchaam.core.image.image import Image
from napari_patchaam.core.shape import metrics
from napari_patchaam.formats.images.reading import read_image
from napari_patchaam.project.evaluation import cross_validation, image_cache
from napari_patchaam.project.evaluation.cross_validation import assign_folds, evaluate, evaluate_project, linked_groups
from napari_patchaam.project.evaluation.report import write_report
from napari_patchaam.project.model import build_model
from napari_patchaam.project.project import Project

PIXELS, SHAPES = zip(*map(draw, range(6)), strict=True)
SPACING = (0.5, 0.6)
IMAGES = [Image(pixels, SPACING) for pixels in PIXELS]
PRESETS = {"asm": {}, "$grey/L": {"preset": "paper-l-aam", "features": "gray"}}


@pytest.fixture(scope="module")
def evaluation():
    names = ["=first", *(f"sub/{n}.png" for n in range(5))]
    return evaluate(IMAGES, SHAPES, TEMPLATE, PRESETS, names=names, folds=3, sizes="auto")


def test_an_outcome_is_the_fit_of_a_model_built_from_the_other_folds(evaluation):
    outcomes = [o for o in evaluation.outcomes if (o.preset, o.size) == ("asm", 4)]
    others = [n for n, outcome in enumerate(outcomes) if outcome.fold != outcomes[0].fold]
    points = build_model([IMAGES[n] for n in others], [SHAPES[n] for n in others], TEMPLATE).fit(IMAGES[0]).points
    assert len(others) == 4
    assert outcomes[0].points == pytest.approx(points, abs=0.02)
    found, true = outcomes[0].points * SPACING, SHAPES[0] * SPACING
    assert outcomes[0].point_errors == pytest.approx(np.hypot(*(found - true).T))
    assert outcomes[0].error == pytest.approx(metrics.shape_error(found, true, TEMPLATE.topology))


def test_tables_have_each_preset_size_case_contour_and_landmark(evaluation):
    summary = evaluation.summary()
    assert [(row["preset"], row["training_cases"]) for row in summary] == [(p, n) for p in PRESETS for n in (1, 2, 4)]
    assert [len(table) for table in (evaluation.cases(), evaluation.contours(), evaluation.landmarks())] == [36, 6, 54]
    errors = [row["error"] for row in evaluation.cases() if (row["preset"], row["training_cases"]) == ("asm", 4)]
    sizes, means, standard_errors = evaluation.curve()
    assert (sizes[-1], means[-1]) == (4, pytest.approx(np.mean(errors)))
    assert standard_errors[-1] == pytest.approx(np.std(errors, ddof=1) / np.sqrt(6))
    assert summary[2]["dice"] > 0.95
    assert summary[2]["within_4"] == 1
    assert f"{means[-1]:.3f}" in str(evaluation).splitlines()[3]


def test_pixels_and_millimetres_are_never_averaged_together():
    result = evaluate([Image(PIXELS[0], (0.1, 0.1)), *PIXELS[1:4]], SHAPES[:4], TEMPLATE, folds=2)
    in_mm, in_pixels = result.summary()
    assert (in_mm["unit"], in_mm["cases"], in_pixels["unit"], in_pixels["cases"]) == ("mm", 1, "px", 3)
    assert result.unit == "px"
    assert np.isnan(in_pixels["within_2"])


def test_missing_landmarks_are_not_scored():
    shapes = np.array(SHAPES[:4])
    shapes[0, 2], shapes[3] = np.nan, np.nan
    result = evaluate(PIXELS[:4], shapes, TEMPLATE)
    assert len(result.outcomes) == 3
    assert np.isnan(result.outcomes[0].point_errors).tolist() == [n == 2 for n in range(9)]
    assert np.isfinite(
        [row["error"] for row in result.cases()] + [row["point_error"] for row in result.landmarks()]
    ).all()


@pytest.mark.parametrize("seed", range(5))
def test_groups_stay_whole_and_folds_even(seed):
    groups = np.array(list("aaaabbccdefg"))
    folds = assign_folds(groups, 3, np.random.default_rng(seed))
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert np.bincount(folds).tolist() == [4, 4, 4]


def test_frames_of_a_file_stay_together_even_if_only_one_is_in_a_group():
    groups = linked_groups([("stack", "Ann"), ("stack", None), ("a", "Ann"), ("b", None), ("c", None), ("Ann", None)])
    assert groups[0] == groups[1] == groups[2]
    assert len(set(groups)) == 4


def test_a_project_is_evaluated_on_its_accepted_cases_with_groups_mirroring_and_spacing(tmp_path):
    folder = write_folder(tmp_path / "images", annotated=4, blank=1)
    iio.imwrite(folder / "3.png", PIXELS[3][:, ::-1])
    write_points(folder / "3.csv", SHAPES[3] * (1, -1) + (0, PIXELS[3].shape[1] - 1))
    with Project.open(folder) as project:
        project.set_patient(["0.png", "2.png"], "Ann")
        project.set_mirrored("3.png", True)
        project.accept("3.png")
        project.configure(spacing=(0.2, 0.2), preset="aam")
        result = evaluate_project(project)
    rows = {row["case"]: row for row in result.cases()}
    assert list(rows) == ["0.png", "1.png", "2.png", "3.png"]
    assert rows["0.png"]["fold"] == rows["2.png"]["fold"] != rows["1.png"]["fold"]
    assert (result.presets, result.unit) == (["aam"], "mm")
    assert max(row["error"] for row in rows.values()) < 0.3


def test_a_damaged_image_is_left_out_and_named(tmp_path):
    folder = write_folder(tmp_path / "images", annotated=3, blank=0)
    (folder / "1.png").write_bytes((folder / "1.png").read_bytes()[:3000])
    with Project.open(folder) as project:
        result = evaluate_project(project)
    assert [row["case"] for row in result.cases()] == ["0.png", "2.png"]
    assert ["1.png" in problem for problem in result.problems] == [True]


def test_several_threads_find_what_one_does():
    one, three = (evaluate(PIXELS, SHAPES, TEMPLATE, folds=3, jobs=jobs).outcomes for jobs in (1, 3))
    assert [(o.example.name, o.fold, o.error) for o in one] == [(o.example.name, o.fold, o.error) for o in three]


def test_images_are_read_once_if_there_is_room_and_give_the_same_if_not(tmp_path, monkeypatch):
    paths, reads = [tmp_path / f"{number}.png" for number in range(len(PIXELS))], []
    for path, pixels in zip(paths, PIXELS, strict=True):
        iio.imwrite(path, pixels)
    monkeypatch.setattr(cross_validation, "read_image", lambda path: reads.append(path) or read_image(path))
    kept = evaluate(paths, SHAPES, TEMPLATE, folds=3)
    assert reads == paths
    reads.clear()
    monkeypatch.setattr(image_cache, "MOST_BYTES", 3 * PIXELS[0].size)
    again = evaluate(paths, SHAPES, TEMPLATE, folds=3)
    assert [reads.count(path) for path in paths] == [1, 4, 4, 4, 4, 4]
    assert [each.error for each in again.outcomes] == [each.error for each in kept.outcomes]


def test_a_report_with_the_evaluations_cache_needs_no_image_file(toy, tmp_path):
    cache = image_cache.ImageCache()
    result = evaluate_project(toy, cache=cache)
    write_report(result, tmp_path / "read")
    for image in toy.folder.glob("*.png"):
        image.unlink()
    write_report(result, tmp_path / "kept", cache=cache)
    read, kept = (sorted((tmp_path / name).rglob("*.fit.png")) for name in ("read", "kept"))
    assert read and [path.read_bytes() for path in read] == [path.read_bytes() for path in kept]


def test_a_model_without_calibration_fits_and_doubts_alike():
    usual, quick = (build_model(PIXELS[1:], SHAPES[1:], TEMPLATE, calibrate=on).fit(PIXELS[0]) for on in (True, False))
    assert quick.points == pytest.approx(usual.points, abs=1e-3)
    assert quick.doubt == pytest.approx(usual.doubt, 1e-3) and quick.expected_error != usual.expected_error


def test_progress_counts_to_its_total_and_can_cancel():
    calls = []
    evaluate(PIXELS[:3], SHAPES[:3], TEMPLATE, sizes=[1], progress=lambda *call: calls.append(call))
    assert calls == [(done, len(calls)) for done in range(1, len(calls) + 1)]

    def cancel(done, total):
        raise Cancelled

    with pytest.raises(Cancelled):
        evaluate(PIXELS, SHAPES, TEMPLATE, progress=cancel)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"groups": ["Ann"] * 6}, "at least 2 different images or patients"),
        ({"groups": ["Ann"]}, "6 images but 1 groups"),
        ({"folds": 1}, "at least 2 folds"),
        ({"sizes": [5]}, "cannot train on 5 cases"),
        ({"presets": ["asm", "best"]}, "no preset 'best'"),
        ({"presets": []}, "at least one preset"),
    ],
)
def test_bad_requests_name_their_cause(keywords, message):
    with pytest.raises(InputError, match=message):
        evaluate(PIXELS, SHAPES, TEMPLATE, **keywords)


def test_the_report_has_tables_a_plot_and_pictures_worst_first(evaluation, tmp_path):
    written = write_report(evaluation, tmp_path / "report")
    assert all(path.is_file() for path in written)
    cases = read_table(tmp_path / "report" / "cases.csv")
    assert (cases[0]["case"], float(cases[0]["error"])) == (
        "'=first",
        pytest.approx(evaluation.outcomes[0].error, 1e-4),
    )
    assert iio.imread(tmp_path / "report" / "errors.png").std() > 10
    pictures = sorted(path.name for path in (tmp_path / "report" / "pictures" / "asm").iterdir())
    worst = max((o for o in evaluation.outcomes if (o.preset, o.size) == ("asm", 4)), key=lambda o: o.error)
    assert len(pictures) == 6
    assert pictures[0] == f"1 {worst.example.name.replace('/', '_')}.fit.png"

    again = write_report(evaluation, tmp_path / "report", pictures=False)
    assert again == written[:5]
    assert not list(tmp_path.rglob("*.fit.png"))


def test_the_report_neither_overwrites_nor_adds_cases_to_a_folder_of_images(evaluation, toy_folder):
    (toy_folder / "summary.csv").write_text("mine")
    before = contents(toy_folder)
    assert write_report(evaluation, toy_folder, pictures=False)[0].parent == toy_folder / "evaluation"
    assert before.items() <= contents(toy_folder).items()
    with Project.open(toy_folder, read_only=True) as project:
        assert len(project.ids) == 6
