import warnings

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from written_tables import read_table

from napari_patchaam.formats.files.tables import split_rows, write_table
from napari_patchaam.formats.importing.single_file import read_landmarks, write_landmarks
from napari_patchaam.formats.landmarks.registry import FORMATS
from napari_patchaam.formats.template import Contour, Template

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)
NAMES = ["sella", "=1+1", "-x", "'=a", "Öhr 2", "鼻根", 'a, "b"; c', "N", "n", "@home", "7", "x", "Sd"]


@st.composite
def cases(draw):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=3, max_size=9, unique=True))
    height, width = draw(st.lists(st.integers(50, 4000), min_size=2, max_size=2, unique=True))
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    points = (random.random((len(names), 2)) * (height - 1, width - 1)).round(draw(st.sampled_from([0, 2, 6])))
    missing = draw(st.lists(st.integers(0, len(names) - 1), max_size=2))
    contours = [Contour(name="edge", landmarks=names[-3:], closed=draw(st.booleans()))] * draw(st.booleans())
    return Template(landmarks=names, contours=contours), points, missing, height


@pytest.mark.parametrize("key", [key for key in FORMATS if key not in ("mask", "slicer", "yolo")])
@quick
@given(case=cases())
def test_every_format_gives_back_what_it_was_given(tmp_path_factory, key, case):
    template, points, missing, height = case
    points[missing if key != "roi" else []] = np.nan
    path = tmp_path_factory.getbasetemp() / f"round trip{FORMATS[key].endings[0]}"
    write_landmarks(path, points, template, format=key, image="=a b.png", image_height=height)
    with warnings.catch_warnings(action="ignore"):  # Some formats can only leave a missing point out.
        back = read_landmarks(path, template, image_height=height)
    np.testing.assert_allclose(back, points, atol=3e-4 if key.startswith("roi") else 1e-7)

    if FORMATS[key].named:
        with warnings.catch_warnings(action="ignore"):
            back = read_landmarks(path, Template(landmarks=template.landmarks[::-1]))
        np.testing.assert_allclose(back, points[::-1], atol=3e-4)


@quick
@given(st.text("=+-@' \tab,;\"é", min_size=1).map(str.strip).filter(bool))
@example("=cmd|' /C calc'!A0")
def test_text_stays_text_in_a_spreadsheet_and_comes_back(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    write_table(path, ["name", "value", "empty"], [[text, -1.5, np.nan], ["b", 2, None]])
    assert read_table(path)[0]["name"][0] not in "=+-@\t"
    assert split_rows(path.read_text("utf-8-sig"))[1].cells == [text, "-1.5", ""]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_name_of_two_numbers_does_not_pass_for_a_torn_decimal(separator):
    rows = [["image", "name", "x", "y"], ["1 1", "a", "10", "20"], ["1 2", "a", "30", "25"]]
    assert [row.cells for row in split_rows("\n".join(map(separator.join, rows)))] == rows
