import numpy as np
import pytest
from PIL import Image
from written_tables import read_table

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.registry import read_file
from napari_patchaam.project.export.convert import convert

TPS = "LM=2\n10 20\n-1 -1\nCURVES=1\nPOINTS=2\n1 2\n3 4\nIMAGE=a.png\nID=0\nSCALE=0.05\n"


@pytest.fixture
def study(tmp_path):
    (tmp_path / "in.tps").write_text(TPS + TPS.replace("a.png", "b.png").replace("ID=0", "ID=1"))
    return tmp_path / "in.tps"


def test_tps_needs_a_height_and_says_what_it_used(study, tmp_path):
    with pytest.raises(InputError, match=r"in\.tps: .*--image-height"):
        convert(study, tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()
    report = convert(study, tmp_path / "out.csv", image_height=100)
    assert "read as TPS: pixels, counted from 0, y up" in report.notes[0]
    assert read_table(tmp_path / "out.csv")[:2] == [
        {"image": "a.png", "name": "1", "x": "10", "y": "79"},
        {"image": "a.png", "name": "2", "x": "", "y": ""},
    ]


def test_each_image_gives_its_own_height(study, tmp_path):
    Image.new("L", (30, 50)).save(tmp_path / "a.png")
    report = convert(study, tmp_path / "out.csv")
    assert [row["y"] for row in read_table(tmp_path / "out.csv")] == ["29", "", "47", "45"]
    assert "b.png" in report.problems[0]


def test_tps_keeps_scale_curves_and_missing_points(study, tmp_path):
    convert(study, tmp_path / "out.tps", image_height=100)
    assert (tmp_path / "out.tps").read_text() == study.read_text()


def test_many_images_go_into_a_folder_when_a_file_holds_one(study, tmp_path):
    report = convert(study, tmp_path / "out.pts", image_height=100)
    assert report.written == [tmp_path / "out" / "a.pts", tmp_path / "out" / "b.pts"]


def test_names_in_differing_orders_still_correspond_without_names(tmp_path):
    (tmp_path / "in.csv").write_text("image,name,x,y\na,p,1,2\na,q,3,4\na,r,5,6\nb,r,5,6\nb,p,1,2\n")
    convert(tmp_path / "in.csv", tmp_path / "out.tps", image_height=10)
    np.testing.assert_equal(read_file(tmp_path / "out.tps").records[1].xy, [[1, 7], [np.nan] * 2, [5, 3]])


@pytest.mark.parametrize("key", ["csv", "csv-wide", "tps", "coco", "labelme"])
def test_a_prediction_stays_one(tmp_path, key):
    (tmp_path / "in.csv").write_text("image,name,x,y,status\ns.tif#3,p,1,2,predicted\ns.tif#3,q,3,4,predicted\n")
    target = tmp_path / {"tps": "out.tps", "coco": "out.json", "labelme": "out.json"}.get(key, "out.csv")
    convert(tmp_path / "in.csv", target, image_height=10, format=key)
    (record,) = read_file(target).records
    assert (record.provenance.status, record.image, record.frame) == ("predicted", "s.tif", 3)


def test_the_source_and_unknown_endings_are_refused(study, tmp_path):
    with pytest.raises(InputError, match="would replace the source"):
        convert(study, study, image_height=100)
    with pytest.raises(InputError, match=r"out\.xyz: .*choose from \.csv"):
        convert(study, tmp_path / "out.xyz")


def test_every_real_file_converts(shared, tmp_path):
    for path in (shared / "formats").glob("*/*"):
        if path.suffix != ".dcm":
            report = convert(path, tmp_path / "out.csv", image_height=4000)
            assert not report.problems
            assert len(read_table(tmp_path / "out.csv")) == sum(len(record.xy) for record in read_file(path).records)


def test_odd_records_and_a_wrong_height_are_remarked_on(study, tmp_path):
    study.write_text(study.read_text() + "LM=1\n5 500\nIMAGE=c.png\n")
    notes = "\n".join(convert(study, tmp_path / "out.csv", image_height=100).notes)
    assert "most records have 4 landmarks, but c.png has 1" in notes
    assert "c.png: some landmarks lie above an image that is 100 high" in notes


def test_what_an_output_held_is_kept(study, tmp_path):
    for marks in "first", "second":
        (tmp_path / "out.csv").write_text(marks)
        convert(study, tmp_path / "out.csv", image_height=100)
    convert(study, tmp_path / "out.csv", image_height=100)
    kept = {path.name: path.read_text() for path in tmp_path.glob("*.bak")}
    assert kept == {"out.csv.1.bak": "first", "out.csv.2.bak": "second"}
