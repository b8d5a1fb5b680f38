import numpy as np
import pytest
from PIL import Image
from toy_cases import annotation, contents
from written_tables import read_table

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.importing.single_file import read_landmarks, write_landmarks
from napari_patchaam.formats.template import Template
from napari_patchaam.project.export.folder import export_project
from napari_patchaam.project.project import Project

NAMES = ["=a", *"bcdefgh"]
BOXES = Template.checked(
    landmarks=NAMES,
    contours=[
        {"name": "outer", "landmarks": NAMES[:4], "closed": True},
        {"name": "../inner", "landmarks": NAMES[4:], "closed": True},
    ],
    measurements=[{"name": "=width", "kind": "width", "contours": ["outer"]}],
)
POINTS = np.array([[10, 10], [10, 50], [30, 50], [30, 10], [15, 20], [15, 30], [25, 30], [25, 20]]) - 0.5


@pytest.fixture
def study(tmp_path):
    """Two accepted cases, the second stretched; a predicted one; and one without landmarks."""
    folder = tmp_path / "study"
    (folder / "sub").mkdir(parents=True)
    for name in ("=1", "sub/2", "3", "4"):
        Image.fromarray(np.random.default_rng(len(name)).integers(0, 99, (40, 70), np.uint8)).save(
            folder / f"{name}.png"
        )
    write_landmarks(folder / "=1.csv", POINTS, BOXES)
    write_landmarks(folder / "sub" / "2.csv", POINTS * (1, 1.2), BOXES)
    with Project.open(folder, BOXES) as project:
        project.import_landmarks({"3.png": annotation(POINTS + 2, predicted=True)})
        project.set_spacing("=1.png", (0.25, 0.5))
        yield project


def by_image(path):
    return {row["image"]: row for row in read_table(path)}


def test_tables(study, tmp_path):
    out = tmp_path / "out"
    assert not export_project(study, out).problems
    assert np.array_equal(read_landmarks(out / "landmarks.csv", BOXES, image="=1.png"), POINTS)
    assert "'=1.png,'=a," in (out / "landmarks.csv").read_text()
    rows = by_image(out / "measurements.csv")
    assert {id: (row["status"], row["'=width (mm)"], row["'=width (px)"]) for id, row in rows.items()} == {
        "'=1.png": ("accepted", "20", ""),
        "sub/2.png": ("accepted", "", "48"),
        "3.png": ("predicted", "", "40"),
    }
    shape = by_image(out / "shapes.csv")["'=1.png"]
    in_mm = POINTS * (0.25, 0.5)
    assert float(shape["centroid size"]) == pytest.approx(np.linalg.norm(in_mm - in_mm.mean(axis=0)), abs=1e-3)
    assert sum(float(cell) ** 2 for name, cell in shape.items() if name.endswith(("_x", "_y"))) == pytest.approx(1)
    assert shape["unit"] == "mm"


def test_several_threads_write_what_one_does(study, tmp_path):
    for jobs in 1, 3:
        export_project(study, tmp_path / str(jobs), jobs=jobs)
    assert contents(tmp_path / "1") == contents(tmp_path / "3")


def test_overlapping_masks_stay_whole(study, tmp_path):
    export_project(study, tmp_path / "out", ["masks"])
    masks = {path.stem: np.array(Image.open(path)) > 0 for path in (tmp_path / "out/masks/accepted/=1").iterdir()}
    assert {name: mask.sum() for name, mask in masks.items()} == {"outer": 800, "_inner": 100}
    assert masks["outer"][10:30, 10:50].all()


def test_a_smooth_contour_fills_its_curve_and_not_its_polygon(tmp_path):
    Image.fromarray(np.zeros((200, 200), np.uint8)).save(tmp_path / "a.png")
    names, angles = list("abcdef"), np.arange(6) * np.pi / 3
    ring = {"name": "ring", "landmarks": names, "closed": True, "smooth": True}
    with Project.open(tmp_path, Template(landmarks=names, contours=[ring])) as project:
        project.move("a.png", 100 + 80 * np.column_stack([np.sin(angles), np.cos(angles)]), pin=range(6))
        project.accept("a.png")
        export_project(project, tmp_path / "out", ["masks"])
    mask = np.array(Image.open(tmp_path / "out/masks/accepted/a/ring.png")) > 0
    assert mask.sum() == pytest.approx(np.pi * 80**2, rel=0.02)  # the hexagon has 17% less


def test_overlays_show_the_contour_where_it_is(study, tmp_path):
    export_project(study, tmp_path / "out", ["overlays"], accepted_only=True, whole_image=True)
    picture = np.array(Image.open(tmp_path / "out/overlays/accepted/sub/2.png").convert("RGB")).astype(int)
    rows, columns = np.nonzero(picture[..., 2] > picture[..., 0] + 50)  # the first contour is blue
    np.testing.assert_allclose(np.array([rows.min(), columns.max()]) * 70 / 1000, (10, 59.9), atol=0.3)
    assert sorted(path.name for path in (tmp_path / "out/overlays").iterdir()) == ["accepted", "contact_sheet_1.png"]


def test_exporting_again_tidies_its_own_files_and_spares_edited_ones(study, tmp_path):
    export_project(study, out := tmp_path / "out")
    (out / "shapes.csv").write_text("my notes")
    study.accept("3.png")
    report = export_project(study, out)
    assert not (out / "masks/predicted").exists()
    assert (out / "overlays/accepted/3.png").exists()
    assert (out / "shapes.csv").read_text() == "my notes"
    assert [problem.partition(": ")[0] for problem in report.problems] == [str(out / "shapes.csv")]


def test_a_table_that_is_open_in_a_spreadsheet_stops_nothing_else(study, tmp_path, hold_open):
    written = export_project(study, out := tmp_path / "out").written
    hold_open(out / "landmarks.csv")
    report = export_project(study, out)
    assert set(written) - set(report.written) == {out / "landmarks.csv"}
    assert "open in another program" in report.problems[0]


def test_an_export_inside_the_project_adds_no_cases(study):
    with pytest.raises(InputError, match="new or empty folder"):
        export_project(study, study.folder / "sub")
    export_project(study, study.folder / "results")
    study.rescan()
    assert len(study.ids) == 4


def test_a_lost_image_is_reported_and_the_rest_exported(study, tmp_path):
    (study.folder / "3.png").unlink()
    report = export_project(study, tmp_path / "out")
    assert "3.png" in report.problems[0]
    assert len(by_image(tmp_path / "out/shapes.csv")) == 2


def test_why_a_case_was_not_found_is_kept_and_exported_until_it_is_accepted(trained, tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (120, 150), np.uint8)).save(trained.folder / "3.png")
    result = trained.fit_job("3.png").run()
    trained.apply_fit(result)
    trained.close()
    with Project.open(trained.folder) as project:
        export_project(project, tmp_path / "out", ["measurements"])
        rows = by_image(tmp_path / "out" / "measurements.csv")
        assert rows["3.png"]["why not found"] == project.summary("3.png").why_not_found == result.fit.problem != ""
        project.accept("3.png")
        assert project.case("3.png").why_not_found == rows["0.png"]["why not found"] == ""


def test_pictures_leave_out_a_name_in_the_corner_unless_the_whole_image_is_asked_for(tmp_path):
    (folder := tmp_path / "study").mkdir()
    pixels = np.tile(np.linspace(0, 80, 200), (200, 1)).astype(np.uint8)
    pixels[25:45, 25:45] = 255  # inside the box around the object
    Image.fromarray(pixels).save(folder / "a.png")
    write_landmarks(
        folder / "a.csv", np.array([(20, 100), (100, 180), (180, 100), (100, 20)]), Template(landmarks=[*"abcd"])
    )
    for whole in (False, True):
        export_project(Project.open(folder, read_only=True), tmp_path / "out", ["overlays"], whole_image=whole)
        picture = np.array(Image.open(tmp_path / "out/overlays/accepted/a.png").convert("L"))
        sheet = np.array(Image.open(tmp_path / "out/overlays/contact_sheet_1.png").convert("L"))
        assert (picture[100:200, 100:200].max() > 200, sheet[40:60, 40:60].max() > 200) == (whole, whole)
        assert picture[400:600, 400:600].min() > 0
