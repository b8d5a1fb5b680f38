import json

import numpy as np
import pytest
import roifile
import tifffile
from numpy.testing import assert_allclose
from PIL import Image

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.images.reading import read_image
from napari_patchaam.formats.importing.annotations import load_annotations
from napari_patchaam.formats.importing.folders import scan_folder
from napari_patchaam.formats.importing.single_file import read_landmarks, write_landmarks
from napari_patchaam.formats.landmarks.conventions import Conventions
from napari_patchaam.formats.landmarks.registry import read_file
from napari_patchaam.formats.template import Contour, Template
from napari_patchaam.project.export.convert import convert

TEMPLATE = Template(landmarks=[*"abc"])
SIZE = np.array([600, 400])
XY = np.array([(90.0, 61), (451, 122), (303, 350)])
WIDE = "image,x1,y1,x2,y2,x3,y3"


def named(xy, header="name,x,y"):
    return "\n".join([header, *(f"{name},{x},{y}" for name, (x, y) in zip("abc", xy, strict=True)), ""])


def flat(xy):
    return ",".join(f"{value:g}" for value in np.ravel(xy))


def bare(xy):
    return "".join(f"{flat(point)}\n" for point in xy)


@pytest.fixture
def load(tmp_path):
    """Each image's x, y, and the problems."""

    def load(files, images=("a.png",), spacing=None, **conventions):
        for name in images:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", tuple(SIZE)).save(tmp_path / name)
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        pictures, found, _ = scan_folder(tmp_path)
        loaded = load_annotations(found, pictures, TEMPLATE, Conventions(**conventions), spacing=spacing)
        points = {each.image.relative_to(tmp_path).as_posix(): each.points[:, ::-1] for each in loaded.found}
        return points, "\n".join(map(str, loaded.problems))

    return load


ONE_MEANING = {
    "fractions": named(XY / SIZE),
    "per cent, by the header": named(100 * XY / SIZE, "name,x (%),y (%)"),
    "fractions, by the header": named(XY / SIZE, "name,x_norm,y_norm"),
    "pandas' column numbers": "0,1\n" + bare(XY),
    "and its index": ",0,1\n" + "".join(f"{row},{flat(point)}\n" for row, point in enumerate(XY)),
    "a count and the axes": "3,2\n" + bare(XY),
    "columns about the image": f"{WIDE},width,height\na.png,{flat(XY)},600,400\n",
    "pairs about the image": "image,spacing_x,spacing_y,a_x,a_y,b_x,b_y,c_x,c_y\n" + f"a.png,0.1,0.1,{flat(XY)}\n",
    "statistics at the foot": f"{WIDE}\na.png,{flat(XY)}\nMean,{flat(XY)}\nMax,{flat(XY)}\n",
}


@pytest.mark.parametrize("kind", ONE_MEANING)
def test_what_has_one_meaning_is_read(load, tmp_path, kind):
    points, problems = load({"a.csv": ONE_MEANING[kind]})
    assert problems == ""
    assert_allclose(points["a.png"], XY)
    assert_allclose(read_landmarks(tmp_path / "a.csv", TEMPLATE)[:, ::-1], XY)


GAPS = [named([XY[0], (value, value), XY[2]]) for value in (0, -1, -999, 9999, -3.4e38)] + [
    "name,x,y,visible\na,90,61,1\nb,451,122,0\nc,303,350,2\n",
    "image,x1,y1,v1,x2,y2,v2,x3,y3,v3\na.png,90,61,2,451,122,0,303,350,2\n",
]


@pytest.mark.parametrize("text", GAPS)
def test_placeholders_and_unseen_points_are_missing(load, text):
    assert_allclose(load({"a.csv": text})[0]["a.png"], [XY[0], (np.nan, np.nan), XY[2]])


def test_a_point_at_the_origin_is_not_written_as_a_placeholder(tmp_path):
    write_landmarks(tmp_path / "a.csv", XY - XY[0], TEMPLATE)
    assert_allclose(read_landmarks(tmp_path / "a.csv", TEMPLATE), XY - XY[0], atol=1e-5)


TWO_MEANINGS = {
    "per cent": (named(100 * XY / SIZE), None, "--unit px, mm or percent", {"unit": "percent"}),
    "mm": (named(XY * 0.35), (0.35, 0.35), "--unit px, mm or percent", {"unit": "mm"}),
    "large mm": (bare(XY * 0.75), (0.75, 0.75), "--unit px or mm", {"unit": "mm"}),
    "another size": (
        f"{WIDE},image_width,image_height\na.png,{flat(XY / 2)},300,200\n",
        None,
        "--stated-size scale or ignore",
        {"stated_size": "scale"},
    ),
}


@pytest.mark.parametrize("kind", TWO_MEANINGS)
def test_what_has_two_meanings_stops_and_names_the_flag_that_settles_it(load, kind):
    text, spacing, flag, choice = TWO_MEANINGS[kind]
    points, problems = load({"a.csv": text}, spacing=spacing)
    assert points == {} and "a.csv" in problems and flag in problems
    assert_allclose(load({}, spacing=spacing, **choice)[0]["a.png"], XY)


def test_a_shape_in_the_corner_is_in_pixels_if_it_is_like_the_others(load):
    files = {"a.csv": named(XY / 3), "b.csv": named(XY / 3 + 150), "c.csv": named(XY / 10)}
    points, problems = load(files, ["a.png", "b.png", "c.png"])
    assert list(points) == ["a.png", "b.png"] and "c.csv" in problems


def test_a_shape_that_is_absurd_for_its_image_never_comes_in(load):
    points, problems = load({"a.csv": named(XY / SIZE)}, unit="px")
    assert points == {} and "within 0.72 pixels" in problems


@pytest.mark.parametrize("name", ["Max", "Min", "Mean", "Sd"])
def test_a_specimen_may_be_named_like_a_statistic(tmp_path, name):
    (tmp_path / "a.csv").write_text(f"{WIDE}\nRex,{flat(XY)}\nBella,{flat(XY + 4)}\n{name},{flat(XY + 1)}\n")
    assert [record.image for record in read_file(tmp_path / "a.csv").records] == ["Rex", "Bella", name]


@pytest.mark.parametrize(("first_id", "first_image"), [(0, 1), (1, 0), (1, 2)])
def test_row_numbers_never_shift_records_to_other_images(load, first_id, first_image):
    images = [f"{first_image + k:03}.png" for k in range(3)]
    text = "".join(f"LM=3\n{bare(XY + k)}ID={first_id + k}\n" for k in range(3))
    points, problems = load({"all.tps": text}, images)
    assert points == {} and "--pair order or name" in problems
    assert [load({}, images, pair="order")[0][image][0, 0] for image in images] == [90, 91, 92]


@pytest.mark.parametrize("stated", ["B/s1/1.png", "D:\\study\\B\\s1\\1.png"])
def test_a_path_never_leads_to_another_patients_image(load, stated):
    points, problems = load({"all.csv": f"{WIDE}\n{stated},{flat(XY)}\n"}, ["A/s1/1.png"])
    assert points == {} and "--pair name" in problems
    assert list(load({}, [], pair="name")[0]) == ["A/s1/1.png"]


def test_a_path_from_another_computer_finds_the_folder_of_images(load):
    assert load({"all.csv": f"{WIDE}\nD:\\study\\a.png,{flat(XY)}\n"}, ["images/a.png"])[1] == ""


@pytest.mark.parametrize("orientation", range(2, 9))
def test_points_land_on_the_anatomy_of_a_turned_picture(tmp_path, orientation):
    stored, exif, spots = np.zeros((40, 60), np.uint8), Image.Exif(), [(5, 50), (30, 12), (22, 41)]
    stored[tuple(np.transpose(spots))], exif[0x0112] = (100, 150, 200), orientation
    Image.fromarray(stored).save(image := tmp_path / "a.png", exif=exif)
    (tmp_path / "a.csv").write_text("axis-0,axis-1\n" + bare(spots))
    (tmp_path / "a.txt").write_text(bare(np.fliplr(spots)))
    upright = read_landmarks(tmp_path / "a.csv", TEMPLATE)
    assert list(read_image(image).pixels[tuple(upright.T.astype(int))]) == [100, 150, 200]
    with pytest.raises(InputError, match="--orientation upright or stored"):
        read_landmarks(tmp_path / "a.txt", TEMPLATE)
    assert_allclose(
        read_landmarks(tmp_path / "a.txt", TEMPLATE, conventions=Conventions(orientation="stored")), upright
    )
    write_landmarks(tmp_path / "a.tps", upright, TEMPLATE, image=image)
    assert read_file(tmp_path / "a.tps").records[0].xy.tolist() == [[x, 39 - y] for y, x in spots]


def test_a_selection_in_a_hyperstack_is_on_its_channels_page(tmp_path):
    pages = np.arange(24, dtype=np.uint8).reshape(2, 4, 3, 1, 1) * np.ones(SIZE[::-1], np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pages, imagej=True, metadata={"axes": "TZCYX"})
    roifile.ImagejRoi.frompoints(XY, t=1, z=2, c=1).tofile(tmp_path / "a.roi")
    (found,) = load_annotations([tmp_path / "a.roi"], [tmp_path / "a.tif"], TEMPLATE).found
    assert read_image(found.image, found.frame).pixels[0, 0] == pages[1, 2, 1, 0, 0]
    convert(tmp_path / "a.roi", tmp_path / "b.roi")
    written = roifile.roiread(tmp_path / "b.roi")
    assert (written.t_position, written.z_position, written.c_position) == (2, 3, 2)


def test_areas_and_labelme_are_written_from_the_pixels_corner(tmp_path):
    for closed in (False, True):
        template = TEMPLATE.changed(contours=[Contour(name="edge", landmarks=[*"abc"], closed=closed)])
        write_landmarks(tmp_path / "a.roi", XY[:, ::-1], template)
        assert_allclose(roifile.roiread(tmp_path / "a.roi").coordinates(), XY + 0.5 * closed)
    write_landmarks(tmp_path / "a.json", XY[:, ::-1], TEMPLATE, format="labelme")
    assert json.loads((tmp_path / "a.json").read_text())["shapes"][0]["points"] == [[90.5, 61.5]]


def test_tps_keeps_its_other_lines_and_gets_a_scale_where_one_is_known(tmp_path):
    text = "LM=1\n1 2\nIMAGE=a.png\nID=M-7\nVARIABLES=sex=F\nCOMMENT=new\nLM=1\n3 4\nID=M-9\n"
    (tmp_path / "a.tps").write_text(text)
    convert(tmp_path / "a.tps", tmp_path / "b.tps", image_height=10)
    assert (tmp_path / "b.tps").read_text() == text
    convert(tmp_path / "a.tps", tmp_path / "c.tps", image_height=10, spacing=(0.25, 0.25))
    assert (tmp_path / "c.tps").read_text().count("SCALE=0.25") == 2
