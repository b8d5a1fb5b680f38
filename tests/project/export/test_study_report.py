import re
from base64 import b64decode
from html.parser import HTMLParser
from importlib.metadata import version
from xml.etree import ElementTree

import numpy as np
import pytest
from toy_cases import draw

import napari_patchaam as pa
from napari_patchaam.cli import main


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.rows, self.links, self.text, self.in_cell = [], [], "", False
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "tr":
            self.rows.append([])
        if tag == "td":
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag != "td"

    def handle_data(self, data):
        self.text += data
        if self.in_cell:
            self.rows[-1][-1] += data


def test_the_report_counts_measures_and_names_nobody(named, tmp_path):
    markup = named.template.measurements[0].name
    report = pa.write_study_report(named, path := tmp_path / "report.html", jobs=1)
    page = Page(path)
    assert not report.problems and not report.notes
    for row in (
        ["Images", "7"],
        ["excluded: <i>moved</i>", "1"],
        ["not accepted", "1"],
        ["Analysed, of 4 patients", "5"],
    ):
        assert row in page.rows
    lengths = [np.linalg.norm(points[0] - points[4]) / 2 for _, points in map(draw, (0, 2, 4))]
    assert ["well", "3", f"{np.mean(lengths):.1f} ± {np.std(lengths, ddof=1):.1f}"] in [row[:3] for row in page.rows]
    assert all(
        words in page.text for words in ("Held-out accuracy", "permutations", "Wilms", version("napari-patchaam"))
    )

    assert all(link.startswith("data:image/svg+xml;base64,") for link in page.links)
    pictures = [b64decode(link.partition(",")[2]) for link in page.links]
    labels = [each.text for picture in pictures for each in ElementTree.fromstring(picture).iterfind(".//{*}text")]
    assert f"{markup} (mm)" in labels
    assert not re.search("Surname|Wardname|Patientname|Notename", " ".join([page.text, *filter(None, labels)]))

    path.write_text(path.read_text(encoding="utf-8").replace("Study report", "Our results"), encoding="utf-8")
    with pytest.raises(pa.InputError, match="was edited"):
        pa.write_study_report(named, path)


def test_two_observers_bring_their_agreement_on_the_command_line(named, tmp_path):
    named.work_as("B")
    for seed, id in enumerate(named.ids[:4]):
        named.move(id, draw(seed)[1] + np.eye(9, 1) * (0, 2), pin=range(9))
        named.accept(id)
    folder = named.folder
    named.close()
    assert main(["report", str(folder), "-o", str(tmp_path / "report.html"), "--jobs", "1"]) == 0
    page = Page(tmp_path / "report.html")
    assert "Shrout" in page.text and any(
        len(row) == 7 and row[2] == "4" and row[4] in ("1.0", "−1.0") for row in page.rows
    )


def test_predictions_alone_make_no_report(named, tmp_path):
    named.exclude(named.ids[:6], "test")
    with pytest.raises(pa.InputError, match="no case takes part"):
        pa.write_study_report(named, tmp_path / "report.html")
