"""Tables as R, pandas, NumPy, MorphoJ and spreadsheets write them, and the user's word on any other."""

import zipfile

import numpy as np
import pytest
from PIL import Image

import napari_patchaam as pa
from napari_patchaam.cli import main
from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.csv.mapping import ColumnMapping
from napari_patchaam.formats.landmarks.registry import read_file

XY = np.array([(24, 18), (170, 30), (60, 102), (150, 84)])
ROW, TITLES = ",".join(map(str, XY.ravel())), "x1,y1,x2,y2,x3,y3,x4,y4"


def points(pattern, start=0):
    return "".join(pattern.format(i=i, x=x, y=y) + "\n" for i, (x, y) in enumerate(XY, start))


def images(pattern, start=0):
    return "".join(pattern.format(i=i, name=name, row=ROW) + "\n" for i, name in enumerate(("101", "205"), start))


ONE_IMAGE = {
    "write.table": '"V1" "V2"\n' + points('"{i}" {x} {y}', 1),
    "write.table, unquoted": "x\ty\n" + points("{i}\t{x}\t{y}", 1),
    "write.csv2": '"";"x";"y"\n' + points('"{i}";{x},0;{y},0', 1),
    "pandas": ",0,1\n" + points("{i},{x},{y}"),
    "pandas, printed": "     x    y\n" + points("{i}  {x}  {y}"),
    "savetxt": "# x y\n" + points("{x:e} {y:e}"),
    "pairs": points("({x}, {y})"),
    "pairs in a row": ",".join(f'"({x}, {y})"' for x, y in XY),
    "NumPy's pairs": "point\n" + points('"(np.float64({x}.0), np.int64({y}))"'),
    "ISBI": points("{x},{y}") + "3\n2\n1\n1\n3\n2\n1\n4\n",
}
TWO_IMAGES = {
    "no header": images("{name},{row}"),
    "no header, and a class": images("{name}.png,{row},female"),
    "write.table": '"V1" "V2" "V3" "V4" "V5" "V6" "V7" "V8"\n' + images('"{name}" {row}').replace(",", " "),
    "write.table, no header": images('"{i}","{name}.png",{row}', 1),
    "write.table, unquoted": f"{TITLES}\n" + images("{name}.png,{row}"),
    "pandas": ",0,1,2,3,4,5,6,7\n" + images("{name},{row}"),
    "pandas, formatted in a spreadsheet": ",0.0,1.0,2.0,3.0,4.0,5.0,6.0,7.0\n" + images("{name},{row}"),
    "pandas, with its index": ",0,1,2,3,4,5,6,7,8\n" + images("{i},{name},{row}"),
    "pandas, index reset": ",index,0,1,2,3,4,5,6,7\n" + images("{i},{name}.png,{row}"),
    "pandas, titled": f",radiograph,{TITLES}\n" + images("{i},{name},{row}"),
    "pandas, two levels": ",a,a,b,b,c,c,d,d\n,x,y,x,y,x,y,x,y\n" + images("{name},{row}"),
    "y before x": "id,y,x,y,x,y,x,y,x\n" + images("{name}," + ",".join(map(str, XY[:, ::-1].ravel()))),
    "a list in a cell": "file,landmarks\n" + images(f'{{name}},"{XY.tolist()}"'),
    "a count above": f"2\n{TITLES}\n{images('{name}.png,{row}')}".replace(",", " "),
    "MorphoJ": "Id,Centroid Size," + ",".join(f"RawCoord{i}" for i in range(1, 9)) + "\n" + images("{name},55.2,{row}"),
}
UNKNOWN = "Studie 7\nBild;Alter;hoch;quer\n" + "".join(f"101;54;{y};{x}\n" for x, y in XY)


def read(path, columns=None):
    file = read_file(path, pa.Conventions(columns=columns))
    assert not file.problems
    for record in file.records:
        assert record.xy == pytest.approx(XY)
    return [record.image and record.image.removesuffix(".png") for record in file.records]


@pytest.mark.parametrize("kind", ONE_IMAGE)
def test_tables_of_one_image(tmp_path, kind):
    (tmp_path / "a.txt").write_text(ONE_IMAGE[kind])
    assert read(tmp_path / "a.txt") == [None]


@pytest.mark.parametrize("kind", TWO_IMAGES)
def test_tables_with_a_row_for_each_image(tmp_path, kind):
    (tmp_path / "all.csv").write_text(TWO_IMAGES[kind])
    assert read(tmp_path / "all.csv") == ["101", "205"]


def write_workbook(path, sheets):
    """As OpenDocument, which takes the fewest lines."""

    def cell(text):
        if text.isdecimal():
            return f'<table:table-cell office:value-type="float" office:value="{text}"/>'
        return f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'

    tables = ""
    for name, text in sheets.items():
        rows = (f"<table:table-row>{''.join(map(cell, row.split(',')))}</table:table-row>" for row in text.splitlines())
        tables += f'<table:table table:name="{name}">{"".join(rows)}</table:table>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{tables}</office:spreadsheet>")
    return path


def test_a_workbook_has_one_sheet_of_landmarks_or_one_for_each_image(tmp_path):
    path, wide, long = tmp_path / "all.ods", f"id,{TITLES}\n" + images("{name},{row}"), "x,y\n" + points("{x},{y}")
    assert read(write_workbook(path, {"read me": "Marked in May", "data": wide})) == ["101", "205"]
    assert read(write_workbook(path, {"a": long, "b": long})) == ["a", "b"]
    with pytest.raises(InputError, match="--columns sheet=first or sheet=second"):
        read(write_workbook(path, {"first": wide, "second": wide.replace("205", "307")}))
    assert read(path, "sheet=second") == ["101", "307"]


def test_all_x_before_all_y_is_not_read_as_pairs(tmp_path):
    row = "10,12,11,13,12,14,11,13,20,22,50,51,80,82,110,111"
    (path := tmp_path / "all.csv").write_text(f"a,{row}\nb,{row}\n")
    with pytest.raises(InputError, match="all the x before all the y"):
        read_file(path)
    assert read_file(path, pa.Conventions(columns="image=1,x=2-9,y=10-")).records[1].xy[2].tolist() == [11, 50]


def test_the_command_line_takes_a_mapping(tmp_path, capsys):
    Image.new("L", (200, 120)).save(tmp_path / "101.png")
    (tmp_path / "all.csv").write_text(UNKNOWN)
    command = ["export", str(tmp_path), "-o", str(tmp_path / "out"), "--only", "landmarks"]
    assert main(command) == 1 and "--columns" in capsys.readouterr().err
    assert main([*command, "--columns", "image=Bild,x=4,y=hoch"]) == 0
    assert read(tmp_path / "out" / "landmarks.csv") == ["101"]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("x=4", "one for y"),
        ("x=4,y=9", "they are 1 to 4"),
        ("x=4,y=4", "two roles"),
        ("x=4,y=tief", "no column 'tief'"),
        ("z=4", "the roles are"),
    ],
)
def test_a_faulty_mapping_is_explained(tmp_path, columns, cause):
    (tmp_path / "all.csv").write_text(UNKNOWN)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "all.csv", columns)


def test_a_mapping_does_not_make_hand_work_of_predictions(tmp_path):
    (tmp_path / "a.csv").write_text("u,w,status\n" + points("{x},{y},predicted"))
    assert not read_file(tmp_path / "a.csv", pa.Conventions(columns="xy=1-2")).records[0].provenance.accepted


def test_runs_of_columns_are_written_as_ranges():
    assert str(ColumnMapping.of(dict(enumerate(["image", *"xyxyxy"])), "a,b")) == "sheet=a%2Cb,image=1,xy=2-7"
