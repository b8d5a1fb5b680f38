import json
import shutil

import numpy as np
import pydicom
import pytest
import yaml
from PIL import Image
from toy_cases import annotation, contents

import napari_patchaam as pa
from napari_patchaam.cli import main
from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.template import Template
from napari_patchaam.project.export.flips import flip_order
from napari_patchaam.project.export.folder import export_project
from napari_patchaam.project.export.programs import PROGRAMS
from napari_patchaam.project.project import Project

TEMPLATE = Template(landmarks=["apex", "left wing", "right wing", "tail"])
XY = np.array([(100.0, 30), (140, 60.25), (60, 62), (101, 90)])
BURNT_IN = np.s_[:10, :40]


def pixels(seed):
    drawn = np.random.default_rng(seed).integers(1, 99, (120, 200), np.uint8)
    drawn[BURNT_IN] = 255
    return drawn


def write_images(folder, names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels(seed)).save(folder / name)
    return folder


def opened(folder, template=TEMPLATE):
    return Project.open(folder, template, read_only=True, conventions=pa.Conventions(), spacing=(0.5, 0.5))


@pytest.fixture
def study(tmp_path):
    """Two accepted cases, the second without its tail, and a predicted one."""
    project = opened(write_images(tmp_path / "study", ["Smith.png", "Jones.png", "Brown.png"]))
    tailless = np.vstack([XY[:3], (np.nan, np.nan)])
    marked = {"Smith.png": (XY, False), "Jones.png": (tailless, False), "Brown.png": (XY + 2, True)}
    project.import_landmarks({id: annotation(xy[:, ::-1], predicted) for id, (xy, predicted) in marked.items()})
    return project


def test_each_format_has_its_own_conventions(study, tmp_path):
    report = export_project(study, out := tmp_path / "out", PROGRAMS, validation=0)
    assert not report.problems and any("leave out 1 not accepted" in note for note in report.notes)
    files = {name: content.decode() for name, content in contents(out).items() if not name.endswith(".png")}
    assert not any("Brown" in name + text for name, text in files.items())
    specimen = "LM=4\n100 89\n140 58.75\n60 57\n101 29\nIMAGE=Smith.png\nID=Smith\nSCALE=0.5\n"
    assert files["tps/landmarks.tps"].replace("\r", "").endswith(specimen)
    assert "Jones\t50\t15\t70\t30.125\t30\t31\t9999\t9999" in files["morphoj/landmarks.txt"]
    assert "{\n101 31\n" in files["pts/Smith.pts"] and "{\n100 30\n" in files["pts-0/Smith.pts"]
    assert json.loads(files["slicer/Smith.mrk.json"])["markups"][0]["controlPoints"][0]["position"] == [100, 30, 0]
    labelme = json.loads(files["labelme/Smith.json"])
    assert labelme["shapes"][0]["points"] == [[100.5, 30.5]] and (out / "labelme" / labelme["imagePath"]).is_file()

    coco = json.loads(files["coco/annotations/train.json"])
    assert coco["images"][0] == {"id": 1, "file_name": "Jones.png", "height": 120, "width": 200}
    assert coco["annotations"][0]["keypoints"] == [100, 30, 2, 140, 60.25, 2, 60, 62, 2, 0, 0, 0]
    assert coco["categories"][0]["flip_pairs"] == [[1, 2]]
    described = yaml.safe_load(files["yolo/data.yaml"])
    assert (described["kpt_shape"], described["flip_idx"]) == ([4, 3], [0, 2, 1, 3])
    assert (out / "yolo" / described["val"] / "Smith.png").is_file()
    triples = np.array(files["yolo/labels/train/Smith.txt"].split()[5:], float).reshape(4, 3)
    assert triples * (200, 120, 1) == pytest.approx(np.c_[XY, [2] * 4], abs=1e-5)


@pytest.mark.parametrize("part", PROGRAMS)
def test_the_files_come_back_and_predictions_stay_predictions(study, tmp_path, part):
    export_project(study, tmp_path / "out", [part], predictions=True)
    back = tmp_path / "out" / part
    if not any(back.rglob("*.png")):
        shutil.copytree(study.folder, back, dirs_exist_ok=True)
    project = opened(back)
    cases = {case.path.stem: case for case in project.snapshot().cases()}
    assert not project.problems
    assert [cases[name].status for name in ("Smith", "Jones", "Brown")] == ["accepted", "accepted", "predicted"]
    assert cases["Smith"].points[:, ::-1] == pytest.approx(XY, abs=1e-5)
    assert cases["Brown"].points[:, ::-1] == pytest.approx(XY + 2, abs=3e-3)
    assert cases["Jones"].placed.tolist() == [True, True, True, False]


@pytest.mark.parametrize("objects", ["pair", "many"])
@pytest.mark.parametrize("part", ["tps", "slicer", "pts", "labelme", "coco", "yolo"])
def test_several_objects_of_an_image_come_back(tmp_path, part, objects):
    folder, template = write_images(tmp_path / "study", ["a.png"]), TEMPLATE.changed(objects_per_image=objects)
    shapes = XY - (55, 0), (254, 0) + XY * (-1, 1)
    rows = (
        f"{n},{name},{x},{y}"
        for n, xy in enumerate(shapes, 1)
        for name, (x, y) in zip(TEMPLATE.landmarks, xy, strict=True)
    )
    (folder / "a.csv").write_text("\n".join(["object,name,x,y", *rows, ""]))
    export_project(opened(folder, template), tmp_path / "out", [part])
    back = tmp_path / "out" / part
    if not any(back.rglob("*.png")):
        shutil.copy(folder / "a.png", back)
    found = [case.points[:, ::-1] for case in opened(back, template).snapshot().cases(Status.ACCEPTED)]
    assert np.array(found) == pytest.approx(np.array(shapes), abs=1e-5)


def test_an_image_with_an_object_that_is_left_out_does_not_train(tmp_path):
    folder, template = write_images(tmp_path / "study", ["a.png", "b.png"]), TEMPLATE.changed(objects_per_image="many")
    marked = [("a", 1, "", -50), ("a", 2, "predicted", 50), ("b", 1, "", 0)]
    rows = (
        f"{image},{number},{status},{name},{x + shift},{y}\n"
        for image, number, status, shift in marked
        for name, (x, y) in zip(TEMPLATE.landmarks, XY, strict=True)
    )
    (folder / "all.csv").write_text("image,object,status,name,x,y\n" + "".join(rows))
    export_project(opened(folder, template), out := tmp_path / "out", ["yolo", "pts"])
    assert sorted(path.name for path in (out / "yolo").rglob("?.*")) == ["b.png", "b.txt"]
    assert (out / "pts" / "a_object1.pts").exists()


def test_copies_show_only_the_object_unless_the_whole_image_is_asked_for(study, tmp_path):
    export_project(study, tmp_path / "out", ["labelme", "coco", "yolo"])
    copies = [np.asarray(Image.open(path)) for path in (tmp_path / "out").rglob("Smith.png")]
    assert len(copies) == 3
    for copy in copies:
        assert not copy[BURNT_IN].any() and np.array_equal(copy[50:70, 70:130], pixels(0)[50:70, 70:130])
    export_project(study, tmp_path / "out", ["labelme"], whole_image=True)
    assert np.array_equal(Image.open(tmp_path / "out" / "labelme" / "Smith.png"), pixels(0))


def test_no_name_or_tag_reaches_an_export_with_codes(tmp_path):
    (folder := tmp_path / "Smithson" / "Smithy").mkdir(parents=True)
    tags = pydicom.Dataset()
    tags.SOPClassUID, tags.PatientName, tags.PatientID = pydicom.uid.SecondaryCaptureImageStorage, "Smith^Ann", "Smith7"
    tags.set_pixel_data(np.array([pixels(0), pixels(1)], np.uint16), "MONOCHROME2", 12)
    tags.save_as(folder / "Smith.dcm", enforce_file_format=True)
    project = opened(folder.parent)
    project.import_landmarks({id: annotation(XY[:, ::-1]) for id in project.ids})
    project.set_patient(project.ids[0], "Ann Smith")
    assert not export_project(project, tmp_path / "out", PROGRAMS, key=tmp_path / "key.csv").problems
    written = contents(tmp_path / "out")
    assert sum(name.endswith("_frame1.png") for name in written) == 3
    assert not [name for name, content in written.items() if "Smith" in name or b"Smith" in content]


def test_patients_and_copies_of_an_image_stay_on_one_side(tmp_path):
    names = [f"images/{patient}/{visit}.png" for patient in "abcdefghi" for visit in (1, 2)]
    folder = write_images(tmp_path / "study", [*names, "other/images/1.png"])
    shutil.copy(folder / names[0], folder / "copy.png")
    project = opened(folder)
    project.import_landmarks({id: annotation(XY[:, ::-1]) for id in project.ids})
    for name in names:
        project.set_patient(name, name.split("/")[1])
    for share in (0.2, 0.5, 0.8):
        export_project(project, tmp_path / "out", ["yolo"], validation=share)
        copies = [*(tmp_path / "out" / "yolo" / "images").glob("*/*")]
        sides = {path.stem: path.parent.name for path in copies}
        assert len(copies) == len(sides) == 20 and abs([*sides.values()].count("val") - 20 * share) <= 1
        assert all(sides[f"images_{patient}_1"] == sides[f"images_{patient}_2"] for patient in "abcdefghi")
        assert sides["copy"] == sides["images_a_1"]
    with pytest.raises(InputError, match="not 20"):
        export_project(project, tmp_path / "out", ["yolo"], validation=20)


def test_the_command_line_says_when_nothing_is_accepted(tmp_path, capsys):
    folder = write_images(tmp_path / "study", ["a.png"])
    rows = (f"{name},{x},{y},predicted\n" for name, (x, y) in zip(TEMPLATE.landmarks, XY, strict=True))
    (folder / "a.csv").write_text("name,x,y,status\n" + "".join(rows))
    command = ["export", str(folder), "-o", str(tmp_path / "out"), "--only", "tps", "coco"]
    assert main(command) == 1 and "unless predictions are asked for" in capsys.readouterr().err
    assert main([*command, "--predictions"]) == 0 and (tmp_path / "out" / "coco/annotations/train.json").exists()


def lungs(right, left):
    names = [[f"{side}_lung_{i}" for i in range(len(ring))] for side, ring in (("right", right), ("left", left))]
    contours = [{"name": each[0], "landmarks": each, "closed": True} for each in names]
    return Template.checked(landmarks=names[0] + names[1], contours=contours), [np.vstack([right, left])]


def test_flips_follow_the_shapes_where_names_could_mislead():
    right = np.array([(0.0, -20), (50, -10), (90, -15), (100, -70), (40, -60)])
    mirrored = right * (1, -1)
    assert flip_order(*lungs(right, mirrored)) == [5, 6, 7, 8, 9, 0, 1, 2, 3, 4]
    assert flip_order(*lungs(right, mirrored[::-1])) == [9, 8, 7, 6, 5, 4, 3, 2, 1, 0]
    assert flip_order(*lungs(right, mirrored[:4])) is None
    profile = np.array([(0.0, 0), (5, 90), (40, 100), (60, 95), (100, 70), (70, 60)])
    assert flip_order(Template(landmarks=[*"abcdef"]), [profile]) == [0, 1, 2, 3, 4, 5]
