import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Points, Shapes
from npe2 import PluginManager
from PIL import Image
from pydicom import Dataset, uid

from napari_patchaam.formats.landmarks.registry import read_file
from napari_patchaam.ui.plugin.reader import get_reader

PLUGIN = "napari-patchaam"
TABLE = "name,x,y\r\nsella,10,20\r\nnasion,,\r\nmenton,30,5\r\n"


@pytest.fixture(autouse=True, scope="module")
def installed_plugins():
    PluginManager.instance().discover()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ages.csv", "id,age\n1,50"),
        ("a.json", "{}"),
        ("a.zip", "PK"),
        ("a.txt", "hello"),
        ("own.csv", "index,axis-0,axis-1\n0,1,2"),
    ],
)
def test_other_files_are_declined(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert get_reader(str(tmp_path / name)) is None


def test_a_table_opens_as_points_and_saves_with_its_missing_one(tmp_path):
    (tmp_path / "a.csv").write_text(TABLE, newline="")
    (layer,) = ViewerModel().open(tmp_path / "a.csv", plugin=PLUGIN)
    assert (layer.data.tolist(), list(layer.features["name"])) == ([[20, 10], [5, 30]], ["sella", "menton"])
    layer.save(str(tmp_path / "b.csv"), plugin=PLUGIN)
    assert (tmp_path / "b.csv").read_bytes() == TABLE.encode()


def test_tps_of_many_images_comes_back_as_it_was(tmp_path):
    text = "".join(f"LM=2\n1 2\n3 4\nIMAGE={k}.png\nID={k}\n" for k in (0, 1))
    (tmp_path / "all.tps").write_text(text)
    for k in (0, 1):
        Image.new("L", (9, 20 + k)).save(tmp_path / f"{k}.png")
    (layer,) = ViewerModel().open(tmp_path / "all.tps", plugin=PLUGIN)
    assert layer.data[::2].tolist() == [[0, 17, 1], [1, 18, 1]]
    layer.save(str(tmp_path / "again.tps"), plugin=PLUGIN)
    assert (tmp_path / "again.tps").read_text() == text


def test_dicom_and_its_points_share_a_scale(tmp_path):
    write_dicom(tmp_path / "a.dcm")
    (tmp_path / "a.csv").write_text(TABLE)
    image, points = ViewerModel().open([tmp_path / "a.dcm", tmp_path / "a.csv"], plugin=PLUGIN)
    assert image.data.min() == 255
    assert image.scale.tolist() == points.scale.tolist() == [0.5, 0.25]
    assert [str(unit) for unit in (*image.units, *points.units)] == ["millimeter"] * 4


@pytest.mark.parametrize("name", ["7", "IM01", "I0000001", "IM-0001-0001", "1.2.840.10008.5", "1.2.84017", "a.001"])
def test_dicom_without_an_ending_finds_its_reader(tmp_path, name):
    (image,) = ViewerModel().open(write_dicom(tmp_path / name), plugin=None)
    assert image.data.min() == 255


def test_shapes_save_as_named_outlines(tmp_path):
    layer = Shapes([[[1, 2], [3, 9], [8, 4]]], shape_type="path", features={"name": ["rib"]})
    layer.save(str(tmp_path / "a.zip"), plugin=PLUGIN)
    (record,) = read_file(tmp_path / "a.zip").records
    assert (record.xy.tolist(), record.parts[0].name) == ([[2, 1], [9, 3], [4, 8]], "rib")


def test_a_plain_save_still_writes_naparis_own_csv(tmp_path):
    Points([[1, 2]], features={"score": [0.5]}).save(str(tmp_path / "a.csv"))
    assert (tmp_path / "a.csv").read_text().startswith("index,axis-0,axis-1,score")


def test_ordinary_pictures_still_open_without_a_choice_of_plugin(tmp_path):
    Image.new("L", (9, 20)).save(tmp_path / "a.png")
    (layer,) = ViewerModel().open(tmp_path / "a.png", plugin=None)
    assert layer.data.shape == (20, 9)


def write_dicom(path):
    dataset = Dataset()
    dataset.SOPClassUID, dataset.PixelSpacing = uid.SecondaryCaptureImageStorage, [0.5, 0.25]
    dataset.set_pixel_data(np.zeros((40, 50), np.uint8), "MONOCHROME1", 8)
    dataset.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("scale", [(1, 1), (0.5, 0.25)])
@pytest.mark.parametrize(("ending", "origin"), [(".pts", 1), (".csv", 0)])
def test_points_over_a_scaled_image_are_saved_in_its_pixels(viewer, tmp_path, scale, ending, origin):
    (image,) = viewer.open(write_dicom(tmp_path / "a.dcm"), plugin=PLUGIN)
    world = np.array([image.data_to_world(pixel) for pixel in [(10, 20), (30, 45)]])
    viewer.add_points(world / scale, scale=scale).save(str(tmp_path / f"b{ending}"), plugin=PLUGIN)
    assert (read_file(tmp_path / f"b{ending}").records[0].xy - origin).tolist() == [[20, 10], [45, 30]]


def test_points_lie_on_a_turned_picture_as_napari_shows_it_and_are_saved_upright(tmp_path):
    stored, exif = np.zeros((40, 60), np.uint8), Image.Exif()
    stored[5, 50], exif[0x0112] = 255, 6
    Image.fromarray(stored).save(tmp_path / "a.png", exif=exif)
    table = "name,x,y\r\nspot,34,50\r\nother,3,4\r\n"
    (tmp_path / "a.csv").write_text(table, newline="")
    viewer = ViewerModel()
    (image,), (points,) = viewer.open(tmp_path / "a.png", plugin=None), viewer.open(tmp_path / "a.csv", plugin=PLUGIN)
    assert image.data[tuple(points.data[0].astype(int))] == 255
    points.save(str(tmp_path / "b.csv"), plugin=PLUGIN)
    assert (tmp_path / "b.csv").read_bytes() == table.encode()


@pytest.mark.parametrize("images", [["a.png"], ["a.png#0"], ["a.png", "b.png"]])
def test_two_sides_of_an_image_share_its_plane_and_are_saved_apart(tmp_path, images):
    points = [("head", 10, "right"), ("neck", 20, "right"), ("head", 90, "left"), ("neck", 80, "left")]
    rows = [f"{image},{name},{x},5,{side}\n" for image in images for name, x, side in points]
    (tmp_path / "all.csv").write_text("image,name,x,y,side\n" + "".join(rows))
    (layer,) = ViewerModel().open(tmp_path / "all.csv", plugin=PLUGIN)
    assert list(layer.features["side"]) == [side for _ in images for *_, side in points]
    assert len(np.unique(layer.data[:, :-1], axis=0)) == len(images)
    layer.data[2, -1] = 95
    layer.save(str(tmp_path / "again.csv"), plugin=PLUGIN)
    right, left, *_ = records = read_file(tmp_path / "again.csv").records
    assert [record.identity.side for record in records] == ["right", "left"] * len(images)
    assert (right.xy[:, 0].tolist(), left.xy[:, 0].tolist()) == ([10, 20], [95, 80])
