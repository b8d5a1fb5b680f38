import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_patchaam.core.shape.topology import Chain
from napari_patchaam.formats.importing.annotations import guess_template, load_annotations
from napari_patchaam.formats.importing.folders import IGNORE_MARKER, scan_folder
from napari_patchaam.formats.importing.matching import check_points
from napari_patchaam.formats.landmarks.conventions import Conventions
from napari_patchaam.formats.template import Template

TEMPLATE = Template(landmarks=[*"abcd"])


def table(mark):
    return f"name,x,y\na,{mark},1\nb,2,30\nc,50,3\nd,55,35\n"


def pts(mark):
    return f"n_points: 4\n{{\n{mark} 1\n2 30\n50 3\n55 35\n}}\n"


@pytest.fixture
def load(tmp_path):
    def load(images, files, conventions=None):
        for name in [*images, *files]:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        for name in images:
            Image.new("L", (60, 40)).save(tmp_path / name)
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        pictures, found, _ = scan_folder(tmp_path)
        loaded = load_annotations(found, pictures, TEMPLATE, conventions or Conventions())
        marks = {
            a.image.relative_to(tmp_path).as_posix() + f"#{a.frame}" * bool(a.frame): a.points[0, 1]
            for a in loaded.found
        }
        return marks, loaded

    return load


def test_files_find_their_images(load):
    files = {"left/1.csv": table(1), "right/1.CSV": table(2), "x.png.csv": table(3), "x.jpg.csv": table(4)}
    files |= {"胸 2_landmarks.csv": table(5), "one/Results.csv": table(6), "landmarks/left/7.csv": table(7)}
    others = {"template.json": '{"landmarks": []}', "README.txt": "Marked in May", "ages.csv": "id,age\n1,50\n"}
    images = ["left/1.png", "right/1.png", "x.png", "x.jpg", "胸 2.png", "one/scan.png", "left/7.png"]
    marks, loaded = load([*images, "right/7.png"], files | others)
    assert (marks, loaded.problems) == (dict(zip(images, range(1, 8), strict=True)), [])


def test_a_file_never_goes_to_a_namesake_elsewhere(load):
    long = "image,name,x,y\n" + "".join(f"left/3.png,{row}\n" for row in table(1).splitlines()[1:])
    files = {"left/1.csv": table(1), "x.csv": table(2), "all.csv": long, "landmarks/left/4.csv": table(4)}
    marks, loaded = load(["left/2.png", "right/1.png", "right/3.png", "right/4.png", "x.png", "x.jpg"], files)
    assert marks == {}
    assert len(loaded.problems) == 4
    assert "could mean" in str(loaded.problems[-1])


def test_one_file_for_many_images_keeps_the_good_records(load):
    def specimen(image, mark):
        return f"LM=4\n{mark} 1\n2 30\n50 3\n55 35\nIMAGE={image}\n"

    text = specimen("D:\\study\\left\\1.TIF", 1) + specimen("right/1.png", 2) + specimen("gone.png", 3)
    marks, loaded = load(["left/1.png", "right/1.png", "far.png"], {"all.tps": text + specimen("far.png", 500)})
    assert marks == {"left/1.png": 1, "right/1.png": 2}
    assert loaded.found[0].points[0, 0] == 38
    assert "no image named gone.png" in str(loaded.problems[0])
    assert "outside the 60 × 40 image, such as 'a' at x = 500" in str(loaded.problems[1])


def test_coincident_points_and_wrong_tables_are_reported(load):
    files = {"1.csv": "name,x,y\n" + "".join(f"{name},5,5\n" for name in "abcd"), "2.csv": "u,v\n1,2\n"}
    marks, loaded = load(["1.png", "2.png"], files)
    assert marks == {}
    assert "1.csv: coincident landmarks" in str(loaded.problems[0])
    assert "2.csv: no landmarks found" in str(loaded.problems[1])


def test_contours_may_touch_but_one_may_not_repeat_a_point():
    points = np.array([[1.0, 1], [5, 5], [5, 5], [9, 2]])
    assert check_points(points, "abcd", None, [Chain((0, 1), False), Chain((2, 3), False)]) == []
    assert check_points(points, "abcd", None, [Chain((0, 1, 2, 3), False)]) == ["coincident landmarks: b, c"]


def test_a_choice_applies_to_the_files_that_leave_it_open(load):
    files = {"1.csv": table(5), "2.pts": pts(5)}
    _, assumed = load(["1.png", "2.png"], files)
    assert [set(annotation.open) for annotation in assumed.found] == [set(), {"origin", "unit"}]
    assert "pixels, counted from 0, y down; the file cannot say, so check --origin, --unit" in assumed.notes[0]
    assert load([], {}, Conventions(origin=1))[0] == {"1.png": 5, "2.png": 4}


def test_rival_files(load):
    files = {"1.csv": table(1), "1.pts": pts(2), "2.csv": table(3), "2_points.csv": table(4)}
    marks, loaded = load(["1.png", "2.png"], files)
    assert marks == {"1.png": 1}
    assert "marked differently" in str(loaded.problems[0])


def test_frames_must_be_named(load, tmp_path):
    tifffile.imwrite(tmp_path / "s.tif", np.zeros((5, 40, 60), np.uint8))
    marks, loaded = load([], {"s_frame2.csv": table(2), "s.csv": table(1), "s_frame9.csv": table(9)})
    assert marks == {"s.tif#2": 2}
    assert "has 5 frames" in str(loaded.problems[0])
    assert "no frame 9" in str(loaded.problems[1])


def test_status_and_our_own_output(load):
    long = "image,name,x,y,status\n" + "".join(f"1.png,{row},predicted\n" for row in table(1).splitlines()[1:])
    marks, loaded = load(["1.png", "out/2.png"], {"all.csv": long, "out/2.csv": table(2), f"out/{IGNORE_MARKER}": ""})
    assert list(marks) == ["1.png"]
    assert loaded.found[0].provenance.status == "predicted"


def test_a_template_is_guessed_from_the_fullest_file(tmp_path):
    for name, text in {"1.csv": table(1).replace("b,2,30\n", ""), "2.csv": table(2)}.items():
        (tmp_path / name).write_text(text)
    assert guess_template(sorted(tmp_path.iterdir())) == TEMPLATE


def test_real_masks_become_corresponding_landmarks(shared):
    images, files, _ = scan_folder(shared / "data" / "cardiac")
    masks = [file for file in files if file.suffix == ".png"][:6]
    assert not any("masks" in image.parts for image in images)
    template = Template.load(shared / "data" / "cardiac" / "template.json")
    contours = [c.model_copy(update={"label": label}) for c, label in zip(template.contours, (3, 2, 1), strict=True)]
    template = template.changed(contours=contours)
    truth = load_annotations([f for f in files if f.suffix == ".csv"][:6], images, template).found
    traced = load_annotations(masks, images, template, reference=truth[0].points).found
    assert [a.image for a in traced] == [a.image for a in truth]
    assert np.median([np.linalg.norm(a.points - b.points, axis=1) for a, b in zip(traced, truth, strict=True)]) < 3
    assert [contour.label for contour in guess_template(masks).contours] == [1, 2, 3]


def test_masks_are_told_from_images_by_name(tmp_path):
    images, masks = ["images/1.png", "images/2.png", "images/lone_mask.png"], ["images/2_mask.png", "masks/1.png"]
    folder = tmp_path / "segmentation"
    for name in images + masks:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    assert scan_folder(folder) == ([folder / name for name in images], [folder / name for name in masks], [])
