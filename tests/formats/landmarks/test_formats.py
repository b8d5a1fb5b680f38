import json

import numpy as np
import pytest
import roifile
from PIL import Image

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.importing.single_file import read_landmarks, write_landmarks
from napari_patchaam.formats.landmarks.conventions import Conventions
from napari_patchaam.formats.landmarks.registry import read_file
from napari_patchaam.formats.template import Contour, Template


def numbered(count):
    return Template(landmarks=[f"p{i}" for i in range(count)])


# The counts and first points were read from the files by other means than ours.
REAL = {
    "coco/test_fly.json": (2, 32, (146, 95)),
    "csv/BC0004_landmarks_LFW.txt": (1, 18, (178.4432, 131.6045)),
    "csv/cells3d_annotations.csv": (1, 15, (113.13223, 156.38668)),
    "csv/csv-example.csv": (58, 12, (290, 108)),
    "imagej/Results.csv": (1, 391, (435, 4.722)),
    "labelme/primitives.json": (1, 11, (195, 84)),
    "ljson/lenna.ljson": (1, 70, (200.534483, 268.62069)),
    "pts/takeo.pts": (1, 68, (32.310345, 99.612347)),
    "tps/Rhinella.TPS": (18, 101, (125, 275)),
    "tps/Sceloporine Maxilla Landmarks.TPS": (62, 11, (155, 757)),
    "tps/Test_tps_file.TPS": (101, 11, (1283, 1424)),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files(shared, name):
    file, (records, count, first) = read_file(shared / "formats" / name), REAL[name]
    assert (len(file.records), len(file.records[0].xy), file.problems) == (records, count, [])
    np.testing.assert_allclose(file.records[0].xy[0], first)


@pytest.mark.parametrize("name", ["multipoint.roi", "polygon.roi", "polyline.roi"])
def test_real_rois(shared, name):
    xy = roifile.roiread(path := shared / "formats" / "imagej" / name).coordinates()
    assert np.array_equal(read_landmarks(path, numbered(len(xy))), xy[:, ::-1] - 0.5 * (name == "polygon.roi"))


def test_real_composite_selections_are_said_to_be_reduced(shared):
    file = read_file(shared / "formats" / "imagej" / "RoiSet.zip")
    assert [part.name for part in file.records[0].parts] == ["VAT", "nonfat", "SAT", "air"]
    assert "only the longest outline" in file.notes[0]


def test_one_study_in_two_real_formats_agrees(shared):
    options = {"image": "63002.jpg", "image_height": 400, "conventions": Conventions(y_up=True)}
    table = read_landmarks(shared / "formats/csv/csv-example.csv", numbered(12), **options)
    assert np.array_equal(table, read_landmarks(shared / "formats/tps/tps-example.tps", numbered(12), **options))
    assert table[0].tolist() == [399 - 76, 284]


def test_a_real_ljson_group_is_found_by_its_size(shared):
    with pytest.warns(UserWarning, match="other 68 points"):
        assert read_landmarks(shared / "formats/ljson/lenna.ljson", numbered(2)).tolist() == [[265, 265], [265, 328]]
    with pytest.warns(UserWarning, match="other 2 points"):
        assert read_landmarks(shared / "formats/ljson/lenna.ljson", numbered(68))[0, 0] == 268.62069


TPS = "lm=2\n10 20\n-1 -1\nCURVES=1\nPOINTS=2\n1,5 2,5\n3 4\nIMAGE=C:\\My Scans\\A.TIF\nID=0\nSCALE=0.05\n"


def test_tps_takes_its_height_from_the_image_beside_it(tmp_path):
    (path := tmp_path / "all.tps").write_text(TPS)
    with pytest.raises(InputError, match=r"all\.tps: y counts up .*A\.TIF .*--image-height"):
        read_landmarks(path, numbered(4))
    Image.new("L", (20, 100)).save(tmp_path / "a.png")
    np.testing.assert_equal(read_landmarks(path, numbered(4)), [[79, 10], [np.nan] * 2, [96.5, 1.5], [95, 3]])
    with pytest.warns(UserWarning, match="other 2 points"):
        assert read_landmarks(path, numbered(2))[0].tolist() == [79, 10]
    assert read_file(path).records[0].scale == 0.05


def test_one_odd_specimen_costs_only_itself(tmp_path):
    (path := tmp_path / "all.tps").write_text(TPS + TPS.replace("10 20\n", "").replace("A.TIF", "B.TIF") + TPS)
    file = read_file(path)
    assert len(file.records) == 2
    assert [*map(str, file.problems)] == [f"{path}: specimen 2 (C:\\My Scans\\B.TIF): LM=2, but 1 points follow"]


def test_a_specimen_cut_off_in_its_image_name_is_reported(tmp_path):
    (path := tmp_path / "all.tps").write_text(TPS + TPS[: TPS.index(".TIF")])
    assert "truncated" in read_file(path).problems[0].cause
    path.write_text(TPS + TPS.strip())
    assert not read_file(path).problems


def test_pts_conventions(tmp_path):
    (path := tmp_path / "a.pts").write_text("version: 1\nn_points: 1\n{\n11 21\n}")
    assert read_file(path).open == {"origin", "unit"}
    for conventions, expected in [
        (Conventions(), [21, 11]),
        (Conventions(origin=1), [20, 10]),
        (Conventions(unit="mm"), [42, 110]),
        (Conventions(origin=1, y_up=True), [79, 10]),
    ]:
        points = read_landmarks(path, numbered(1), conventions=conventions, image_height=100, spacing=(0.5, 0.1))
        assert points.tolist() == [expected]


SQUARE = [[10, 10], [50, 10], [50, 30], [10, 30]]
HEART = Template(landmarks=["apex", *"abcd"], contours=[Contour(name="Heart", landmarks=[*"abcd"], closed=True)])


def labelme(path, *shapes):
    shapes = [{"label": label, "shape_type": kind, "points": points} for label, kind, points in shapes]
    path.write_text(json.dumps({"shapes": shapes, "imagePath": "a.png"}))
    return path


def test_drawn_shapes_match_by_name_not_by_order(tmp_path):
    path = labelme(tmp_path / "a.json", ("heart", "polygon", SQUARE), ("Apex", "point", [[1, 2]]))
    rois = [roifile.ImagejRoi.frompoints(SQUARE, name="heart"), roifile.ImagejRoi.frompoints([[1, 2]], name="apex")]
    roifile.roiwrite(tmp_path / "a.zip", rois)
    for file in (path, tmp_path / "a.zip"):  # Both count from the pixel's corner.
        assert (read_landmarks(file, HEART)[:, ::-1] + 0.5).tolist() == [[1, 2], *SQUARE]


def test_a_free_hand_outline_is_spaced_only_on_request(tmp_path):
    path = labelme(tmp_path / "a.json", ("heart", "polygon", [*SQUARE, [10, 20]]), ("apex", "point", [[1, 2]]))
    with pytest.raises(InputError, match=r"'heart' has 5 points.* 4;.*--match outlines"):
        read_landmarks(path, HEART)
    points = read_landmarks(path, HEART, conventions=Conventions(match="outlines"))
    assert points[0].tolist() == [1.5, 0.5]
    np.testing.assert_allclose(points[1:3] + points[3:], [[39, 59]] * 2)  # Opposite each other on the rectangle.


def test_coco_visibility_and_foreign_names(tmp_path):
    annotations = [{"image_id": 7, "category_id": 1, "keypoints": [1, 2, 1, 9, 9, 0, 5, 6, 2]}]
    images, categories = [{"id": 7, "file_name": "a.png"}], [{"id": 1, "keypoints": [*"uvw"]}]
    (path := tmp_path / "a.json").write_text(
        json.dumps({"images": images, "categories": categories, "annotations": annotations})
    )
    with pytest.raises(InputError, match="--match order"):
        read_landmarks(path, numbered(3))
    points = read_landmarks(path, numbered(3), conventions=Conventions(match="order"))
    np.testing.assert_equal(points, [[2, 1], [np.nan] * 2, [6, 5]])


@pytest.mark.parametrize(
    "content",
    [
        {"version": 1, "groups": [{"label": "all", "landmarks": [{"point": [1, 2]}, {"point": [3, 4]}]}]},
        {"version": 2, "labels": [], "landmarks": {"points": [[1, 2], [3, 4]]}},
    ],
)
def test_older_ljson(tmp_path, content):
    (tmp_path / "a.ljson").write_text(json.dumps(content))
    assert read_landmarks(tmp_path / "a.ljson", numbered(2)).tolist() == [[1, 2], [3, 4]]


def test_a_mask_comes_back_on_its_outline(tmp_path):
    Image.new("L", (120, 80)).save(tmp_path / "a.png")
    turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.c_[np.sin(turn), np.cos(turn)]
    names = [str(i) for i in range(48)]
    contours = [
        Contour(name="disc", landmarks=names[:24], closed=True, label=7),
        Contour(name="dot", landmarks=names[24:], closed=True, label=2),
    ]
    template = Template(landmarks=names, contours=contours)
    points = np.r_[25 * circle + (40, 35), 12 * circle + (30, 90)]
    write_landmarks(tmp_path / "a_mask.png", points, template, image=tmp_path / "a.png")
    back = read_landmarks(tmp_path / "a_mask.png", template)
    np.testing.assert_allclose(np.linalg.norm(back[:24] - (40, 35), axis=1), 25, atol=0.7)
    np.testing.assert_allclose(np.linalg.norm(back[24:] - (30, 90), axis=1), 12, atol=0.7)
    unlabelled = template.changed(contours=[contour.model_copy(update={"label": None}) for contour in contours])
    with pytest.raises(InputError, match='a "label"'):
        read_landmarks(tmp_path / "a_mask.png", unlabelled)


@pytest.mark.parametrize("ending", [".pts", ".tps", ".ljson", ".json", ".roi", ".zip"])
@pytest.mark.parametrize("damage", ["empty", "cut", "foreign"])
def test_damaged_files_are_refused_by_name(tmp_path, ending, damage):
    path = tmp_path / f"a{ending}"
    write_landmarks(path, np.arange(60.0).reshape(30, 2), numbered(30), image_height=99)
    whole = path.read_bytes()
    path.write_bytes({"empty": b"", "cut": whole[: len(whole) // 2], "foreign": b"<html>Not found</html>"}[damage])
    with pytest.raises(InputError, match=rf"a\{ending}: \S"):
        read_landmarks(path, numbered(30), image_height=99)


def test_a_declared_count_over_the_limit_is_refused(tmp_path):
    (tmp_path / "a.pts").write_text("n_points: 99999999999\n{\n}")
    with pytest.raises(InputError, match="over the limit of 5000"):
        read_file(tmp_path / "a.pts")
