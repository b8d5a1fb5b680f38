"""Other programs' files, each with the same four points on a 200 × 120 image."""

import json

import numpy as np
import pydicom
import pytest
import scipy.io
from PIL import Image, ImageDraw

import napari_patchaam as pa
from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.registry import read_file

POINTS = {"tip": (24, 18), "heel": (170, 30), "knee": (60, 102), "hip": (150, 84)}
XY, TEMPLATE = np.array([*POINTS.values()], float), pa.Template(landmarks=[*POINTS])
BACKWARDS = [(name, x, y) for name, (x, y) in reversed(POINTS.items())]
"""For formats with names, which alone must put the points in order."""


def each(pattern, joint=""):
    return joint.join(pattern.format(name=name, x=x, y=y) for name, x, y in BACKWARDS)


def cvat(shapes):
    return f'<annotations><image name="a.png" width="200" height="120">{shapes}</image></annotations>'


def slicer(system, sign):
    points = [{"label": name, "position": [sign * x, sign * y, 0]} for name, x, y in BACKWARDS]
    return {"markups": [{"type": "Fiducial", "coordinateSystem": system, "controlPoints": points}]}


def yolo(flag):
    return "0 0.485 0.5 0.8 0.8" + "".join(f" {x / 200} {y / 120} {flag}" for x, y in XY)


SIZE = {"original_width": 200, "original_height": 120}
VALUES = [{"x": x / 2, "y": y / 1.2, "keypointlabels": [name]} for name, x, y in BACKWARDS]
RESULTS = [{"type": "keypointlabels", "value": value, **SIZE} for value in VALUES]
UPLOADED = {"img": "/data/upload/3/0f1e2d3c-a.png"}
REGIONS = [
    {"shape_attributes": {"name": "point", "cx": x, "cy": y}, "region_attributes": {"sure": "yes", "Bone": name}}
    for name, x, y in BACKWARDS
]
VIA = {"a.png99": {"filename": "a.png", "regions": REGIONS}}
VIA_3 = {
    "project": {},
    "attribute": {"1": {"aname": "bone"}},
    "file": {"1": {"fname": "a.png"}},
    "view": {"1": {"fid_list": ["1"]}},
    "metadata": {name: {"vid": "1", "xy": [1, x, y], "av": {"1": name}} for name, x, y in BACKWARDS},
}
CIRCLES = [
    {"label": name, "shape_type": "circle", "points": [[x + 0.5, y + 0.5], [x + 9, y]]} for name, x, y in BACKWARDS
]
FILES = {
    "Slicer LPS": ("a.mrk.json", slicer("LPS", 1)),
    "Slicer RAS": ("a.mrk.json", slicer("RAS", -1)),
    "Slicer 4.10": ("a.fcsv", "# CoordinateSystem = 0\n" + each("n,-{x},-{y},0,0,0,0,1,1,1,0,{name},,\n")),
    "Slicer 5": ("a.fcsv", "# CoordinateSystem = LPS\n" + each("1,{x},{y},0,0,0,0,1,1,1,0,{name},,,2,0\n")),
    "Slicer table": ("a.csv", "label,r,a,s,defined\n" + each("{name},-{x},-{y},0,1\n")),
    "Slicer table, adorned": ("a.csv", "Study 7\nlabel,l,p,s\n" + each("{name},{x},{y},0\n") + "Total,404,234,0\n"),
    "CVAT points": ("all.xml", cvat(each('<points label="{name}" points="{x},{y}"/>'))),
    "CVAT skeleton": (
        "all.xml",
        cvat("<skeleton>" + each('<points label="{name}" points="{x},{y}"/>') + "</skeleton>"),
    ),
    "CVAT attribute": (
        "all.xml",
        cvat(each('<points label="lm" points="{x},{y}"><attribute name="bone">{name}</attribute></points>')),
    ),
    "Label Studio": ("all.json", [{"data": UPLOADED, "annotations": [{"result": RESULTS}]}]),
    "Label Studio, minimal": ("all.json", [{**UPLOADED, "kp": [value | SIZE for value in VALUES]}]),
    "Label Studio, stored": ("7.json", {"result": RESULTS, "task": {"data": UPLOADED}}),
    "VIA export": ("all.json", VIA),
    "VIA project": ("all.json", {"_via_settings": {}, "_via_img_metadata": VIA}),
    "VIA 3": ("all.json", VIA_3),
    "VIA table": (
        "all.csv",
        "filename,region_shape_attributes,region_attributes\n"
        + each('a.png,"{{""name"":""point"",""cx"":{x},""cy"":{y}}}","{{""bone"":""{name}""}}"\n'),
    ),
    "makesense": ("all.csv", each("{name},{x},{y},a.png,200,120", "\n")),
    "YOLO": ("a.txt", yolo(2)),
    "YOLO without visibility": ("a.txt", yolo("")),
    "dlib": (
        "all.xml",
        "<dataset><images><image file='a.png'><box>"
        + each("<part name='{name}' x='{x}' y='{y}'/>")
        + "</box></image></images></dataset>",
    ),
    "DeepLabCut": (
        "all.csv",
        f"scorer{',K' * 8}\nbodyparts{each(',{name},{name}')}\ncoords{',x,y' * 4}\n"
        f"labeled-data\\v\\a.png{each(',{x},{y}')}\n",
    ),
    "StereoMorph": (
        "a.txt",
        "<shapes type=list>\n<landmarks.pixel type=matrix >\n"
        + each("\t\t{name}\t{x}\t{y}\n")
        + "</landmarks.pixel>\n</shapes>\n",
    ),
    "LabelMe circles": ("a.json", {"shapes": CIRCLES, "imagePath": "a.png"}),
}


@pytest.fixture
def write(tmp_path):
    Image.new("L", (200, 120)).save(tmp_path / "a.png")

    def beside_the_image(name, content):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return beside_the_image


def cases_in(folder, **conventions):
    project = pa.Project.open(folder, read_only=True, conventions=pa.Conventions(**conventions))
    assert not project.problems
    return [case for case in project.snapshot().cases() if case.placed.any()]


@pytest.mark.parametrize("kind", FILES)
def test_the_points_of_each_program(write, kind):
    path = write(*FILES[kind])
    assert pa.read_landmarks(path, TEMPLATE)[:, ::-1] == pytest.approx(XY)
    assert read_file(path).records[0].provenance.accepted


@pytest.mark.parametrize(
    "file",
    [
        ("a.txt", yolo(0.93)),
        ("all.json", [{"data": UPLOADED, "annotations": [], "predictions": [{"result": RESULTS}]}]),
        ("all.xml", cvat(each('<points label="{name}" source="auto" points="{x},{y}"/>'))),
        ("all.csv", "scorer,K,K,K\nbodyparts,tip,tip,tip\ncoords,x,y,likelihood\na.png,24,18,0.9\n"),
    ],
)
def test_other_programs_predictions_are_not_hand_work(write, file):
    assert read_file(write(*file)).records[0].provenance.status == "predicted"


# Where 3D Slicer 5.13 puts the pixel x = 170, y = 30 of each.
@pytest.mark.parametrize(
    ("kind", "tags", "position"),
    [
        ("1", {"ImagerPixelSpacing": [0.2, 0.2]}, (34, 6, 0)),
        ("1", {"PixelSpacing": [0.2, 0.2]}, (170, 30, 0)),
        ("7", {"NominalScannedPixelSpacing": [0.2, 0.3]}, (51, 6, 0)),
        (
            "4",
            {
                "PixelSpacing": [0.5, 0.7],
                "ImagePositionPatient": [5, -80, 33],
                "ImageOrientationPatient": [0, 1, 0, 0, 0, -1],
            },
            (5, 39, 18),
        ),
    ],
)
def test_slicer_files_are_in_the_space_of_their_dicom_image(tmp_path, kind, tags, position):
    image, path, dataset = tmp_path / "a.dcm", tmp_path / "a.mrk.json", pydicom.Dataset()
    dataset.update({"SOPClassUID": f"1.2.840.10008.5.1.4.1.1.{kind}", **tags})
    dataset.set_pixel_data(np.zeros((120, 200), np.uint8), "MONOCHROME2", 8)
    dataset.save_as(image, enforce_file_format=True)
    pa.write_landmarks(path, XY[:, ::-1], TEMPLATE, image=image)
    assert json.loads(path.read_text())["markups"][0]["controlPoints"][1]["position"] == pytest.approx(position)
    assert pa.read_landmarks(path, TEMPLATE)[:, ::-1] == pytest.approx(XY)


def test_slicer_points_off_the_plane_are_refused(write):
    path = write("a.csv", "label,l,p,s\n" + each("{name},{x},{y},{x}\n"))
    with pytest.raises(InputError, match="three-dimensional"):
        pa.read_landmarks(path, TEMPLATE)


@pytest.mark.parametrize(("platform", "origin"), [(b"posix", 0), (b"PCWIN", 1)])
@pytest.mark.parametrize("array", [XY, XY.T])
def test_matlab_counts_from_one(tmp_path, array, platform, origin):
    scipy.io.savemat(path := tmp_path / "a.mat", {"p2": array + origin, "size": [120, 200]})
    path.write_bytes((b"MATLAB 5.0 MAT-file Platform: " + platform).ljust(116) + path.read_bytes()[116:])
    assert pa.read_landmarks(path, TEMPLATE)[:, ::-1] == pytest.approx(XY)


def ring(count):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return (100, 60) + 40 * np.c_[np.cos(angles), np.sin(angles)]


def assert_on_the_ring(case, within):
    assert case.status == "accepted"
    assert np.linalg.norm(case.points - (60, 100), axis=1) == pytest.approx(40, abs=within)


def test_coco_polygons(write):
    annotations = [{"image_id": 1, "category_id": 1, "segmentation": [ring(40).ravel().tolist()]}]
    images, categories = [{"id": 1, "file_name": "a.png"}], [{"id": 1, "name": "lung"}]
    path = write("all.json", {"images": images, "annotations": annotations, "categories": categories})
    assert_on_the_ring(*cases_in(path.parent), within=0.2)


def test_bare_outlines_of_differing_lengths(write, tmp_path):
    Image.new("L", (200, 120)).save(tmp_path / "b.png")
    np.savetxt(tmp_path / "a.txt", ring(31))
    write("b.txt", "0 " + " ".join(map(str, (ring(57) / (200, 120)).ravel())))  # a YOLO segmentation
    first, second = cases_in(tmp_path, match="outlines")
    assert_on_the_ring(first, within=0.3)
    assert second.points == pytest.approx(first.points, abs=1)


def test_a_table_with_an_outline_in_each_row(write, tmp_path):
    Image.new("L", (200, 120)).save(tmp_path / "b.png")
    write("all.csv", "".join(f"{name},{','.join(map(str, ring(n).ravel()))}\n" for name, n in (("a", 31), ("b", 57))))
    first, second = cases_in(tmp_path, match="outlines")
    assert_on_the_ring(first, within=0.3)
    assert_on_the_ring(second, within=0.3)


@pytest.mark.parametrize("background", ["black", "white"])
def test_colours_of_one_brightness_are_different_labels(write, tmp_path, background):
    mask = Image.new("RGB", (200, 120), background)
    ImageDraw.Draw(mask).rectangle((20, 20, 79, 99), (255, 0, 0))
    ImageDraw.Draw(mask).rectangle((80, 30, 169, 89), (0, 130, 0))
    mask.save(tmp_path / "a_mask.png")
    (record,) = read_file(tmp_path / "a_mask.png").records
    extents = [np.ptp(record.xy[list(part.indices)], axis=0) for part in record.parts]
    assert np.array(extents) == pytest.approx(np.array([(90, 60), (60, 80)]), abs=0.1)


def test_an_outline_that_bears_the_signature_by_chance_is_no_prediction(write):
    annotations = [
        {"image_id": 1, "category_id": 1, "segmentation": [[9.000417, 9.000417, 90.000417, 9.000417, 50, 80]]}
    ]
    path = write("all.json", {"images": [{"id": 1, "file_name": "a.png"}], "annotations": annotations})
    assert read_file(path).records[0].provenance.accepted


SHARED_PROGRAMS = (
    "cvat_xml",
    "dlc",
    "dlib_xml",
    "label_studio",
    "makesense",
    "slicer_csv",
    "slicer_mrk",
    "stereomorph",
)


@pytest.mark.parametrize("name", [*SHARED_PROGRAMS, "via_json", "yolo_pose", "tuples_row", "wide_no_header"])
def test_shared_samples(shared, name):
    case, *_ = cases_in(shared / "awkward" / name)
    assert case.points[:, ::-1] == pytest.approx(np.array([(30, 20), (160, 35), (50, 100), (140, 90)]), abs=0.01)
