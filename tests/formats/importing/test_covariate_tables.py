import pytest

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.importing.covariates import read_covariates

EXPECTED = {"diagnosis": {"a.png": "gesund", "007.png": "Hüfte"}, "age": {"a.png": "12"}}
PLAIN = "image,diagnosis,age\na.png,gesund,12\n007.png,Hüfte,\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", images=("a.png", "007.png", "12.png")):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        cases = {name: (tmp_path / name, 0) for name in images}
        cases |= {f"cine.tif [{frame}]": (tmp_path / "cine.tif", frame) for frame in range(2)}
        return read_covariates(tmp_path / "table.csv", cases, tmp_path)

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAIN, "utf-8-sig"),
        (PLAIN.replace(",", ";").replace("\n", "\r\n"), "cp1252"),
        (PLAIN.replace(",", "\t"), "utf-16"),
        ("Hip study,,\nExported:,today,\n,,\n" + PLAIN, "utf-8"),
        ("Who,Clinical,\n" + PLAIN, "utf-8"),
        ("diagnosis, age, File_Name\ngesund, 12, C:\\scans\\A.PNG\nHüfte, NA, 7\n", "utf-8"),
        ('"","image","diagnosis","age"\n"1","a.jpg","gesund",12\n"2","007","Hüfte",NA\n', "utf-8"),
        (PLAIN + "a.png,gesund,\n", "utf-8"),
    ],
    ids=["mark", "German", "Unicode text", "title", "two headers", "loose names", "R", "repeated row"],
)
def test_tables_as_people_save_them_say_the_same(read, text, encoding):
    table = read(text, encoding)
    assert table.covariates == EXPECTED and not table.problems


@pytest.mark.parametrize("above", ["", "Hip study\n", "Who,Clinical,\n"])
@pytest.mark.parametrize("title", ["", "scan"])
def test_the_column_of_images_is_known_by_its_cells(read, above, title):
    assert read(above + PLAIN.replace("image", title), images=("a.png", "007.png")).covariates == EXPECTED


def test_patients_notes_and_exclusions_are_no_covariates(read):
    table = read('image,Patient ID,group,Notes,Excluded\na,P1,none,"brace, at night",No\n007,P1,-,,rotated\n')
    assert table.covariates == {"group": {"a.png": "none", "007.png": "-"}}
    assert table.patients == {"a.png": "P1", "007.png": "P1"} and table.notes == {"a.png": "brace, at night"}
    assert table.exclusions == {"a.png": "", "007.png": "rotated"}


def test_a_row_holds_for_all_frames_unless_it_names_one(read):
    table = read("image,frame,sex,phase\ncine.tif,,F,\ncine.tif,1,,systole\ncine.tif,2,,late\n")
    assert table.covariates == {"sex": {"cine.tif [0]": "F", "cine.tif [1]": "F"}, "phase": {"cine.tif [1]": "systole"}}
    assert "line 4: cine.tif has no frame 2" in table.problems[0]


def test_rows_for_no_image_are_named_and_the_rest_is_read(read):
    table = read(PLAIN.replace("age\n", "age\n,,years\n") + "Total,,12\n")
    assert table.covariates == EXPECTED and table.problems[0].endswith("'' (line 2), 'Total' (line 5)")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN + "a.png,krank,12\n", "lines 2 and 4 give a.png different values of diagnosis"),
        (PLAIN + "12.png,left, mild,9\n", "line 4 has more cells than the header"),
        (PLAIN.replace("image", "scan"), "could be named in any of 'scan', 'age'"),
        (PLAIN.replace("age\n", "Diagnosis\n"), "these columns mean the same"),
        ("a.png,gesund\n007.png,Hüfte\n", "first row must be a header"),
        ("name,age\nb.png,40\n", "no column holds names of the project's images, such as a.png"),
        ("image,age\n", "it needs a header row"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause) as error:
        read(text)
    assert "table.csv" in str(error.value)
