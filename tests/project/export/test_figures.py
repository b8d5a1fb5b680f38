import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader
from toy_cases import TEMPLATE, contents, draw
from written_tables import read_table

import napari_patchaam as pa
from napari_patchaam.formats.images.drawing import MEASURED_COLOUR, Stroke
from napari_patchaam.project.export.figures import drawing_of

PIXELS, POINTS = draw(0)


def test_a_figure_has_its_resolution_and_keeps_text_as_text(named, tmp_path):
    image, template = pa.Image(PIXELS, (0.5, 0.5)), named.template
    for name, dpi in ("a.png", 100), ("b.PNG", 200), ("c.svg", 100), ("d.pdf", 100):
        pa.save_figure(tmp_path / name, image, template, POINTS, dpi=dpi)
    small, large = Image.open(tmp_path / "a.png"), Image.open(tmp_path / "b.PNG")
    assert large.size == pytest.approx(np.multiply(small.size, 2), abs=2)
    assert large.info["dpi"] == pytest.approx((200, 200), abs=0.1)
    label = f"{template.measurements[0].name} {np.linalg.norm(POINTS[0] - POINTS[4]) / 2:.1f} mm"
    texts = [each.text for each in ElementTree.parse(tmp_path / "c.svg").iterfind(".//{*}text")]
    assert sorted(texts) == sorted([label, "edge", "spot", "5 mm"])
    assert label in PdfReader(tmp_path / "d.pdf").pages[0].extract_text()


@pytest.mark.parametrize(("name", "dpi", "cause"), [("a.gif", 100, "png, svg, pdf"), ("a.png", 9000, "9000")])
def test_a_figure_that_cannot_be_made_is_refused(tmp_path, name, dpi, cause):
    with pytest.raises(pa.InputError, match=cause):
        pa.save_figure(tmp_path / name, PIXELS, TEMPLATE, POINTS, dpi=dpi)


def test_the_scale_bar_is_true_along_both_axes_of_non_square_pixels():
    spans = [{"name": str(n), "kind": "distance", "landmarks": [f"edge_{n}", f"edge_{n + 4}"]} for n in (0, 2)]
    drawing, values = drawing_of(pa.Image(PIXELS, (0.9, 0.3)), TEMPLATE.changed(measurements=spans), POINTS)
    lengths = [np.linalg.norm(np.diff(each.xy, axis=0)) for each in drawing.marks if isinstance(each, Stroke)]
    measured = [length for length, each in zip(lengths, drawing.marks, strict=True) if each.colour == MEASURED_COLOUR]
    per_unit = float(drawing.texts[-1].text.removesuffix(" mm")) / lengths[-1]
    assert np.multiply(sorted(measured)[-2:], per_unit) == pytest.approx(sorted(value.value for value in values))


def test_no_text_covers_another():
    template = pa.starter_templates()["Full cephalogram"]
    points = np.array([note.at[::-1] for note in template.landmark_notes])
    drawing, _ = drawing_of(pa.Image(np.zeros((300, 300))), template, points - points.min(axis=0) + 50)
    left, top, right, bottom = np.array([text.box for text in drawing.texts]).T
    overlapping = (left[:, None] < right) & (left < right[:, None]) & (top[:, None] < bottom) & (top < bottom[:, None])
    assert overlapping.sum() == len(left) > 30


def test_a_sheet_is_one_page_with_status_values_and_ranges(named, tmp_path):
    assert not pa.export_project(named, tmp_path / "out", ["sheets"], jobs=1).problems
    pages = {path.stem[-1]: PdfReader(path).pages for path in tmp_path.glob("out/sheets/*/*/*.pdf")}
    texts = {number: page.extract_text() for number, [page] in pages.items()}
    length = np.linalg.norm(POINTS[0] - POINTS[4]) / 2
    verdict = "high" if length > 32 else "low"
    assert not 30 <= length <= 32 and re.search(rf"{length:.1f} mm +{verdict} 30 to 32 mm", texts["0"])
    assert "Accepted by" in texts["0"] and "Notename" in texts["0"] and "<b>a&b</b> $x_$" in texts["0"]
    assert "Excluded: <i>moved</i>" in texts["5"] and "Predicted, not checked" in texts["6"]


def test_codes_leave_no_name_anywhere_and_last(named, tmp_path):
    out, key = tmp_path / "out", tmp_path / "key.csv"
    pa.export_project(named, out, ["landmarks", "measurements", "shapes", "masks", "overlays"], key=key)
    codes = {row["name"]: row["code"] for row in read_table(key)}
    pa.export_project(named, out, ["figures", "sheets"], key=key, figure_format="svg", dpi=50, jobs=1)
    assert codes == {row["name"]: row["code"] for row in read_table(key)}
    files = contents(out)
    sheets = [PdfReader(out / name).pages[0].extract_text().encode() for name in files if name.endswith(".pdf")]
    everything = b" ".join([*map(str.encode, files), *files.values(), *sheets])
    assert len(sheets) == 7 and not re.search(b"Surname|Wardname|Patientname|Notename", everything)
    row = next(row for row in read_table(out / "measurements.csv") if row["image"] == codes["Wardname/Surname0.png"])
    assert row["group"] == codes["Patientname"]


def test_codes_never_share_a_folder_with_names_or_with_their_key(named, tmp_path):
    pa.export_project(named, tmp_path / "plain", ["landmarks"])
    pa.export_project(named, tmp_path / "coded", ["landmarks"], key=tmp_path / "key.csv")
    (tmp_path / "mine.csv").write_text("a,b\n1,2\n")
    for folder, key, cause in [
        ("plain", "key.csv", "may name the cases"),
        ("coded", None, "with codes"),
        ("new", "new/key.csv", "outside the export"),
        ("new", "mine.csv", "not a key"),
    ]:
        with pytest.raises(pa.InputError, match=cause):
            pa.export_project(named, tmp_path / folder, ["landmarks"], key=key and tmp_path / key)
