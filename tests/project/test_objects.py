import json

import imageio.v3 as iio
import numpy as np
import pytest
from numpy.testing import assert_allclose
from toy_cases import TEMPLATE, draw, draw_pair, write_points
from written_tables import read_table

import napari_patchaam as pa
from napari_patchaam.project.export.convert import convert
from napari_patchaam.project.export.folder import export_project

ACROSS = {"name": "across", "kind": "distance", "landmarks": ["spot", "other:spot"]}
PAIR = TEMPLATE.changed(objects_per_image="pair", measurements=[ACROSS])
MANY = TEMPLATE.changed(objects_per_image="many")


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "images").mkdir()
    for seed in range(4):
        iio.imwrite(folder / f"{seed}.png", draw_pair(seed)[0])
    return folder


def mark(project, id, points):
    project.move(id, points, pin=range(9))
    project.accept(id)


def test_one_side_teaches_both_and_each_is_exported_with_its_side(folder, tmp_path):
    with pa.Project.open(folder, PAIR) as project:
        assert [project.title(id) for id in project.ids[:3]] == ["0.png, right", "0.png, left", "1.png, right"]
        mark(project, project.ids[1], draw_pair(0)[1][1])
        project.mark_absent(project.ids[0])
        project.set_model(project.build_job().run())
        for result in project.fit_all_job().run():
            project.apply_fit(result)
        for index, id in list(enumerate(project.ids))[2:]:
            assert np.abs(project.case(id).points - draw_pair(index // 2)[1][index % 2]).max() < 5
            project.accept(id)
        export_project(project, tmp_path / "out")
        folds = [row["fold"] for row in pa.evaluate_project(project).cases()]
        assert folds[1::2] == folds[2::2] and project.build_job().run().model.case_count == 7
    rows = read_table(tmp_path / "out" / "measurements.csv")
    assert [(row["side"], row["status"], row["across (px)"]) for row in rows[:2]] == [
        ("right", "absent", ""),
        ("left", "accepted", ""),
    ]
    right, left = draw_pair(1)[1]
    assert float(rows[2]["across (px)"]) == pytest.approx(np.linalg.norm(right[8] - left[8]), abs=3)
    assert (tmp_path / "out/masks/accepted/1_left/edge.png").exists()
    assert (tmp_path / "out/overlays/accepted/1_right.png").exists()


def test_markings_get_their_sides_when_a_template_becomes_a_pair(folder):
    write_points(folder / "0.csv", draw_pair(0)[1][1])
    with pa.Project.open(folder, TEMPLATE) as project:
        project.set_template(PAIR)
        assert (project.case("0.png").side, project.case("0.png").mirrored, len(project.ids)) == ("left", True, 8)
        project.undo()
        assert (project.case("0.png").side, project.case("0.png").mirrored, len(project.ids)) == (None, False, 4)


def test_any_number_of_objects_are_found_added_and_removed(folder):
    with pa.Project.open(folder, MANY) as project:
        mark(project, "0.png", draw_pair(0)[1][0])
        project.set_model(project.build_job().run())
        added = project.add_object("0.png")
        project.apply_fit(project.fit_job(added).run())
        assert project.case(added).mirrored and np.abs(project.case(added).points - draw_pair(0)[1][1]).max() < 5
        project.apply_fit(project.fit_job("1.png").run(), undoable=True)
        first, second = project.objects("1.png")
        project.remove_object(second)
        assert project.objects("1.png") == [first]
        project.undo()
    with pa.Project.open(folder) as project:
        assert project.objects("1.png") == [first, second] and len(project.ids) == 6


@pytest.mark.parametrize("key", ["csv", "csv-wide", "coco", "labelme"])
def test_a_batch_writes_both_sides_and_they_survive_conversion(folder, tmp_path, key):
    pa.build_model([draw_pair(0)[0]], [draw_pair(0)[1][0]], PAIR).save(tmp_path / "pair.paam")
    pa.fit_files(tmp_path / "pair.paam", [folder / "1.png"], tmp_path / "fits")
    convert(tmp_path / "fits" / "1.csv", folder / ("1.csv" if "csv" in key else "1.json"), format=key)
    project = pa.Project.open(folder, PAIR, read_only=True, conventions=pa.Conventions())
    for id, truth in zip(project.objects("1.png"), draw_pair(1)[1], strict=True):
        assert project.case(id).status == "predicted" and np.abs(project.case(id).points - truth).max() < 5


def coco(*annotations):
    categories = [{"id": n, "name": "bone", "keypoints": names} for n, (names, _) in enumerate(annotations)]
    found = [
        {"image_id": 1, "category_id": n, "keypoints": np.insert(points[:, ::-1], 2, 2, axis=1).ravel().tolist()}
        for n, (_, points) in enumerate(annotations)
    ]
    return json.dumps({"images": [{"id": 1, "file_name": "0.png"}], "categories": categories, "annotations": found})


def test_mirror_images_in_one_picture_come_in_as_a_pair(folder):
    right, left = draw_pair(0)[1]
    (folder / "all.json").write_text(coco((TEMPLATE.landmarks, left), (TEMPLATE.landmarks, right)))
    for _ in range(2):
        with pa.Project.open(folder) as project:
            cases = [project.case(id) for id in project.objects("0.png")]
            assert [(case.side, case.mirrored) for case in cases] == [("right", False), ("left", True)]
            assert_allclose([case.points for case in cases], [right, left])
        (project.home / "index.json").unlink()


def test_categories_with_keypoints_of_their_own_are_one_object(folder):
    points, names = draw(0)[1], TEMPLATE.landmarks
    (folder / "all.json").write_text(coco((names[:4], points[:4]), (names[4:], points[4:])))
    project = pa.Project.open(folder, read_only=True)
    assert len(project.ids) == 4
    assert_allclose(project.case("0.png").points, points)


def test_a_left_side_whose_image_was_flipped_beforehand_is_not_flipped_again(folder):
    rows = (
        f"{seed}.png,{side},{name},{x},{y}\n"
        for seed, side in enumerate("RL")
        for name, (y, x) in zip(TEMPLATE.landmarks, draw(seed)[1], strict=True)
    )
    (folder / "all.csv").write_text("image,side,name,x,y\n" + "".join(rows))
    case = pa.Project.open(folder, read_only=True).case("1.png")
    assert (case.side, case.mirrored) == ("left", False)


def test_a_side_column_that_describes_landmarks_splits_nothing(folder):
    (folder / "0.csv").write_text("name,side,x,y\norbit_r,R,50,60\norbit_l,L,250,60\nnose,,150,90\n")
    assert pa.Project.open(folder, read_only=True).case("0.png").placed.sum() == 3


def test_redoing_the_change_to_a_pair_case_by_case_lists_each_side_once(folder):
    with pa.Project.open(folder, TEMPLATE) as project:
        for seed in range(2):
            mark(project, f"{seed}.png", draw_pair(seed)[1][0])
        project.set_template(PAIR)
        project.undo()
        while project.redo(limit=1):
            pass
        assert [project.summary(id).side for id in project.ids] == ["right", "left"] * 4


def test_the_gap_between_two_sides_counts_once_in_a_study(folder):
    slant = {"name": "slant", "kind": "distance", "landmarks": ["edge_0", "other:spot"]}
    with pa.Project.open(folder, PAIR.changed(measurements=[ACROSS, slant])) as project:
        for observer, scale in ("", 1), ("B", 1.01):
            project.work_as(observer)
            for index, id in enumerate(project.ids):
                mark(project, id, draw_pair(index // 2)[1][index % 2] * scale)
        assert [row["n"] for row in pa.agreement(project, model=False).measurements()] == [4, 8]
