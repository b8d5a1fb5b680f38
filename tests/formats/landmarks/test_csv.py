import numpy as np
import pytest

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.importing.single_file import read_landmarks
from napari_patchaam.formats.landmarks.registry import read_file
from napari_patchaam.formats.template import Template

TEMPLATE = Template(landmarks=["sella", "nasion", "menton é"])
POINTS = [[993.5, 832], [1032, 1469.25], [20, -3.5]]
CLEAN = "name,x,y\nsella,832,993.5\nnasion,1469.25,1032\nmenton é,-3.5,20\n"
ROWS = CLEAN.partition("\n")[2]


def read(tmp_path, content, **options):
    path = tmp_path / "a.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_landmarks(path, TEMPLATE, **options)


SAME = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "quoted decimal commas": 'name,x,y\nsella,832,"993,5"\nnasion,"1469,25",1032\nmenton é,"-3,5",20',
    "thousands": "name;x;y\nsella;832;993,5\nnasion;1.469,25;1 032\nmenton é;−3,5;20",
    "Excel's first line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "title and empty rows": "Landmarks of 3 May, second reading\n,,\n" + CLEAN.replace("\n", "\r\r") + ",,\n",
    "units row": "name,x,y\n,px,px\n" + ROWS,
    "total": CLEAN + "Total,2297.75,2045.5\n",
    "order and case": " Y , Landmark ,X,note\n20,MENTON_e\u0301,-3.5,\n1032,Nasion,1469.25,hard\n993.5, sella ,832,",
    "unknown word for the names": "Bezeichnung,x,y\nnasion,1469.25,1032\nsella,832,993.5\nmenton é,-3.5,20",
    "counted and labelled": "point,label,x,y\n1,nasion,1469.25,1032\n2,sella,832,993.5\n3,menton é,-3.5,20",
    "numbers for names": "id,x,y\n2,1469.25,1032\n1,832,993.5\n3,-3.5,20",
    "pixels beside mm": "name,x_px,y_px,x_mm,y_mm\n" + ROWS.replace("\n", ",1,2\n"),
    "no header": ROWS,
    "bare, spaces": "  832   993.5\n1469.25  1032\n-3.5 20\n",
    "bare, decimal commas": "832,0 993,5\n1469,25 1032,0\n-3,5 20,0\n",
    "bare, semicolons": "832,0;993,5\n1469,25;1032,0\n-3,5;20,0\n",
    "wide": "id,X1,Y1,X2,Y2,X3,Y3\na.png,832,993.5,1469.25,1032,-3.5,20",
    "wide, named": "file,nasion.x,sella.x,menton é.x,nasion.y,sella.y,menton é.y,sex\n"
    "a,1469.25,832,-3.5,1032,993.5,20,f",
    "napari": "index,axis-0,axis-1\n0.0,993.5,832\n1.0,1032,1469.25\n2.0,20,-3.5",
    "ImageJ": " ,Label,Area,X,Y\n1,a.tif:0001-0002,0,832,993.5\n2,a.tif:0003-0004,0,1469.25,1032\n3,a.tif,0,-3.5,20",
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
}


@pytest.mark.parametrize("variant", SAME)
def test_tables_as_people_save_them(tmp_path, variant):
    assert read(tmp_path, SAME[variant]).tolist() == POINTS


REFUSED = {
    "": "empty",
    "name,x,y\n": "no landmarks",
    "\0\1\2\3\0\xff\0": "not a text file",
    "weight,height\n70,180\n": "none of its columns",
    "832,993,1\n1469,1032,1\n3,20,1": "3 columns and no header",
    "832,993\n1469,1032\n": "2 landmarks, but the template has 3",
    CLEAN.replace("sella", "sela"): "names sela, where the template has sella",
    CLEAN + "sella,1,2\n": "'sella' is given twice",
    CLEAN.replace("832", ""): "'sella' has only one of x and y",
    CLEAN.replace("832", "about 832"): "line 2: 'about 832' is not a number",
    CLEAN.replace("832", "inf"): "line 2: 'inf' is not a finite",
    CLEAN.replace(".", ","): "line 2: it has more numbers than there are columns",
    CLEAN.replace("1032", '"1,032"'): "line 3: the mark in '1,032'",
    "name;x;y\nsella;832;993\nnasion;1.469;1.032\n": "line 3: the mark in '1.469'",
    CLEAN[: CLEAN.index("32\nmenton")]: "truncated: it stops after 2 of 3",
    CLEAN[: CLEAN.index(",1032")]: "line 3: the row is cut short",
    "name,x (cm),y (cm)\n" + ROWS: "coordinates are in cm",
    "name,x (mm),y (mm)\n" + ROWS: "in mm, but the spacing",
    "name,x,y,z\nsella,1,2,3\nnasion,4,5,6\n": "three-dimensional",
    "id,x1,y1,x2,y2,x3\na,1,2,3,4,5": "'3' has a column for only one",
    "x,y\n" + "1,2\n" * 5001: "5001 landmarks is over the limit of 5000",
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.items(), ids=REFUSED.values())
def test_bad_tables_name_the_file_and_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"a\.csv: .*{cause}"):
        read(tmp_path, content)


def test_an_absent_landmark_is_missing_and_said_to_be(tmp_path):
    with pytest.warns(UserWarning, match="2 of 3 landmarks; missing: nasion"):
        points = read(tmp_path, CLEAN.replace("nasion,1469.25,1032\n", ""))
    np.testing.assert_equal(points, [POINTS[0], [np.nan, np.nan], POINTS[2]])


def test_mm_use_each_axis_own_spacing(tmp_path):
    points = read(tmp_path, "name,x,y\n,mm,mm\n" + ROWS, spacing=(0.5, 0.25))
    assert points.tolist() == (np.array(POINTS) * (2, 4)).tolist()


def test_one_odd_image_in_a_long_table_costs_only_itself(tmp_path):
    rows = [f"{image},{row}" for image in ("a.png", "b.png", "c.png") for row in ROWS.splitlines()]
    rows[4] = "b.png,nasion,oops,1"
    content = "\n".join(["image,name,x,y", *rows])
    assert read(tmp_path, content, image="c.png").tolist() == POINTS
    assert len(read_file(tmp_path / "a.csv").records) == 2
    with pytest.raises(InputError, match=r"b\.png: line 6: 'oops'"):
        read(tmp_path, content, image="b.png")


@pytest.mark.parametrize(
    "content",
    [" ,X,Y,Slice\n1,5,6,1\n2,7,8,3\n", "index,axis-0,axis-1,axis-2\n0,0,6,5\n1,2,8,7\n", "frame,x,y\n0,5,6\n2,7,8"],
)
def test_frames_count_from_zero_whatever_the_file_does(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    assert {r.frame: r.xy.tolist() for r in read_file(tmp_path / "a.csv").records} == {0: [[5, 6]], 2: [[7, 8]]}
