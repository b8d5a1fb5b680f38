import csv

import numpy as np
import pytest
import roifile
from PIL import Image

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.conventions import Conventions
from napari_patchaam.formats.landmarks.provenance import Provenance, State, Status
from napari_patchaam.formats.landmarks.records import Record
from napari_patchaam.formats.landmarks.registry import FORMATS, read_file
from napari_patchaam.formats.landmarks.signature import is_signed, signed
from napari_patchaam.formats.template import Template
from napari_patchaam.project.export.convert import convert

TEMPLATE = Template(landmarks=[*"abcd"])
POINTS = np.array([(20.3, 30.61), (35.77, 160.2), (100.5, 50.49), (90.12, 140.9)])
STATES = np.array([State.PINNED, *[State.PREDICTED] * 3])


@pytest.fixture
def table(tmp_path):
    Image.new("L", (200, 120)).save(tmp_path / "a.png")
    record = Record.of(POINTS, TEMPLATE, provenance=Provenance(Status.EDITED, STATES, "the image looks mirrored"))
    (tmp_path / "a.csv").write_bytes(FORMATS["csv-single"].encode([record]))
    return tmp_path / "a.csv"


def rewrite(path, change, columns=None):
    rows = list(csv.DictReader(path.read_text().splitlines()))
    for row in rows:
        row |= {axis: change(float(row[axis])) for axis in "xy"}
    path.write_text(
        "\n".join(",".join(str(row[c]) for c in columns or row) for row in [{k: k for k in rows[0]}, *rows])
    )


def provenance(path):
    (record,) = read_file(path).records
    return record.provenance.status, list(record.provenance.states), record.provenance.why_not_found


@pytest.mark.parametrize("key", [key for key, each in FORMATS.items() if each.declares])
@pytest.mark.parametrize("y_up", [False, True])
def test_who_placed_each_point_survives_every_format_that_can_say_it(table, key, y_up):
    target = table.with_name(f"out{FORMATS[key].endings[0]}")
    convert(table, target, format=key, conventions=Conventions(y_up=y_up))
    assert provenance(target) == (Status.EDITED, list(STATES), "the image looks mirrored")


@pytest.mark.parametrize("ending", [".pts", ".txt"])
def test_other_formats_get_predictions_only_on_request(table, ending):
    with pytest.raises(InputError, match="cannot say so; to write them all the same, use --predictions"):
        convert(table, table.with_suffix(ending))
    assert not table.with_suffix(ending).exists()
    convert(table, table.with_suffix(ending), predictions=True)
    assert provenance(table.with_suffix(ending))[:2] == (Status.EDITED, list(STATES))


@pytest.mark.parametrize("change", [round, int, lambda x: round(x, 1), lambda x: round(x, 2), lambda x: f"{x:.4f}"])
def test_rounding_changes_nothing(table, change):
    rewrite(table, change)
    assert provenance(table)[:2] == (Status.EDITED, list(STATES))


def test_a_point_that_is_moved_in_a_rounded_file_is_hand_work(table):
    rewrite(table, lambda x: round(x) + 3 * (x > 150))
    assert provenance(table)[1] == [State.PINNED] * 2 + [State.PREDICTED] * 2


def test_the_signature_serves_where_the_declaration_is_lost(table):
    rewrite(table, float, ["name", "x", "y"])
    assert provenance(table)[:2] == (Status.EDITED, list(STATES))
    roifile.ImagejRoi.frompoints(signed(POINTS)).tofile(table.with_suffix(".roi"))
    assert provenance(table.with_suffix(".roi"))[0] is Status.PREDICTED


def test_the_signature_is_rare_by_chance_in_single_precision_too():
    random = np.random.default_rng(0)
    for side in (500, 4000, 20000):
        assert not any(is_signed(xy.astype(float)).any() for xy in random.random((500, 4, 2), np.float32) * side)


@pytest.mark.parametrize("status", ["new", "edited", "control"])
def test_a_users_own_status_is_not_ours(tmp_path, status):
    (tmp_path / "a.csv").write_text(f"name,x,y,status,state\na,1,2,{status},Ohio\nb,3,4,{status},Ohio\n")
    (tmp_path / "a.tps").write_text(f"LM=2\n1 2\n3 4\nCOMMENT={status}\n")
    assert provenance(tmp_path / "a.csv")[0] is provenance(tmp_path / "a.tps")[0] is Status.ACCEPTED
