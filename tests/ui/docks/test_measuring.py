"""The measurement, spacing and export panels."""

import numpy as np
import pytest
from form_user import answer_file_dialogs, select, write
from written_tables import read_table

import napari_patchaam as pa

FIRST = "synthetic_01.png"


@pytest.fixture
def dock(user, few):
    user.open(few)
    user.workspace.browser.show(FIRST)
    user.settle()
    return user.docks["Study"]


def shown(panel):
    items = map(panel.table.topLevelItem, range(panel.table.topLevelItemCount()))
    return {item.text(0): item.text(1) for item in items}


def highlight(user, panel, row):
    user.pick(panel.table, panel.table.visualItemRect(panel.table.topLevelItem(row)))


def labels(workspace, state):
    points = state.case.points if state.preview is None else state.preview
    return [label.text for label in workspace.canvas.overlay_sources["measurements"](points).labels]


def test_a_distance_is_defined_by_clicks_and_follows_a_drag(user, workspace, state, dock):
    panel, points, segments = dock.measurements, state.case.points, len(workspace.canvas.lines.data)
    user.push(panel.add)
    user.click(points[21])
    user.click(points[65])
    write(user, panel.editor.name, "=span")
    user.press("Enter")
    assert state.case.id == FIRST and len(workspace.canvas.lines.data) > segments
    assert shown(panel) == {"=span": f"{np.linalg.norm(points[21] - points[65]):.1f} px"}

    before = shown(panel)
    user.hold(points[21], "Shift")
    user.move(points[21] + (0, 40))
    user.until(lambda: shown(panel) != before, timeout=20)
    expected = np.linalg.norm(points[21] + (0, 40) - points[65])
    assert float(shown(panel)["=span"].split()[0]) == pytest.approx(expected, abs=2 * user.pixel)
    assert labels(workspace, state) == [f"=span {shown(panel)['=span']}"]
    user.release(points[21] + (0, 40))
    user.push(panel.on_image)
    assert not labels(workspace, state) and len(workspace.canvas.lines.data) == segments


def test_angles_and_constructions_take_all_their_clicks(user, state, dock):
    panel, points = dock.measurements, state.case.points
    a, b, c, d = points[[0, 21, 44, 65]] @ [1, 1j]

    def define(kind, *clicked):
        user.push(panel.add)
        select(user, panel.editor.kind, kind)
        for point in clicked:
            user.click((point.real, point.imag))
        user.press("Enter")
        return panel.overlay.values[-1].value

    assert define("Angle", a, b, c, d) == pytest.approx(abs(np.angle((d - c) / (b - a), deg=True)))
    assert define("Angle", a, b, d) == pytest.approx(abs(np.angle((d - b) / (a - b), deg=True)))
    define("Point: midpoint", b, d)
    aside = abs((((b + d) / 2 - a) / (b - a)).imag * abs(b - a))
    assert define("Distance from a line", (b + d) / 2, a, b) == pytest.approx(aside)
    assert define("Distance from a line", (b + d) / 2, b, a, d, b) == pytest.approx(-aside)
    assert state.case.id == FIRST and np.array_equal(state.case.points, points)


def test_a_dock_that_is_opened_late_shows_the_values_at_once(user, workspace, few):
    pa.starter_templates()["Chest"].save(few / "template.json")
    workspace.opener.open(few)
    user.settle()
    workspace.browser.show(FIRST)
    user.settle()
    user.show_docks()
    user.reveal(panel := user.docks["Study"].measurements)
    assert shown(panel)["heart width"].endswith(" px")


def test_the_starters_measurements_are_offered_renamed_and_protected(user, workspace, state, dock):
    panel, model = dock.measurements, state.model
    user.push(panel.starter)
    ratio = next(each for each in state.project.template.measurements if each.kind == "ratio")
    columns = state.case.points[:, 1]
    assert float(shown(panel)[ratio.name]) == pytest.approx(np.ptp(columns[94:120]) / np.ptp(columns[:94]), abs=1e-3)
    assert not panel.starter.isVisible() and state.model.id == model.id and state.project.model_is_current

    row = list(shown(panel)).index(ratio.of[0])
    highlight(user, panel, row)
    user.push(panel.remove)
    assert "Remove that first" in workspace.messages.warning
    user.push(panel.edit)
    write(user, panel.editor.name, "heart")
    user.push(panel.editor.save)
    assert ("heart", ratio.of[1]) in [each.of for each in state.project.template.measurements]
    highlight(user, panel, list(shown(panel)).index(ratio.name))
    user.push(panel.remove)
    assert ratio.name not in shown(panel)
    user.press("Ctrl+Z")
    assert ratio.name in shown(panel)


def test_an_incomplete_measurement_stays_in_the_editor(user, workspace, dock):
    panel = dock.measurements
    user.push(panel.add)
    select(user, panel.editor.kind, "Area")
    user.push(panel.editor.save)
    assert "contour" in workspace.messages.warning and panel.editor.isVisible()
    select(user, panel.editor.inputs[0], "heart")
    user.push(panel.editor.save)
    assert shown(panel)["area heart"].endswith("px²") and not workspace.messages.warning


def test_spacing_from_a_ruler_and_typed(user, workspace, state, dock):
    panel = dock.spacing
    user.push(panel.ruler)
    assert "in pixels" in panel.source.text() and "length" in workspace.messages.warning
    write(user, panel.length, "100")
    user.push(panel.ruler)
    user.click((460, 50))
    user.click((460, 450))
    assert state.image.spacing == pytest.approx((0.25, 0.25), rel=0.01) and "ruler" in panel.source.text()
    assert state.case.status == "accepted"
    user.push(panel.for_project)
    other = state.project.image("synthetic_02.png").calibration
    assert (other.spacing, other.source) == (state.image.spacing, "project's ruler")

    write(user, panel.across, "0,35")
    write(user, panel.down, "0.7")
    user.push(panel.for_project)
    assert state.project.settings.spacing == (0.7, 0.35) and "ruler" in panel.source.text()
    user.push(panel.clear)
    assert panel.source.text() == "Pixel size: 0.35 wide × 0.7 mm, set for the project."
    write(user, panel.across, "-1")
    user.push(panel.for_image)
    assert "above 0" in workspace.messages.warning and state.case.spacing is None


def test_one_click_exports_and_the_choices_narrow_it(user, workspace, dock, few, tmp_path, monkeypatch):
    panel = dock.export
    user.press("Shift+F")
    user.push(panel.export)
    statuses = {row["image"]: row["status"] for row in read_table(few / "export" / "measurements.csv")}
    assert sorted(statuses.values()) == ["accepted"] * 3 + ["predicted"] * 3
    assert (few / "export" / "masks").is_dir() and not workspace.messages.warning

    user.push(panel.accepted_only)
    for part, box in panel.parts.items():
        if box.isChecked() and part != "landmarks":
            user.push(box)
    answer_file_dialogs(monkeypatch, tmp_path / "paper")
    user.push(panel.choose)
    assert [path.name for path in (tmp_path / "paper").glob("[!.]*")] == ["landmarks.csv"]
    assert len(read_table(tmp_path / "paper" / "landmarks.csv")) == 3 * 166

    user.push(panel.coded)
    user.push(panel.parts["figures"])
    select(user, panel.figure_format, "SVG")
    answer_file_dialogs(monkeypatch, tmp_path / "coded")
    user.push(panel.choose)
    codes = {row["code"] for row in read_table(next(few.rglob("key to the codes.csv")))}
    figures = {path.stem for path in (tmp_path / "coded").rglob("*.svg")}
    assert len(figures) == 3 and figures < codes

    user.push(panel.report)
    assert "Held-out accuracy" in (tmp_path / "coded" / "study report.html").read_text(encoding="utf-8")


def test_a_value_is_written_where_it_hides_the_fewest_handles(user, workspace, state, dock):
    panel, points, canvas = dock.measurements, state.case.points, workspace.canvas
    user.push(panel.add)
    user.click(points[21])
    user.click(points[65])
    user.press("Enter")
    ((label, box),) = canvas.sheet.arranged()
    under_it = canvas.from_screen(np.array([box.center().y(), box.center().x()]))

    canvas.sheet.set_labels([label], under_it[None])
    ((_, moved),) = canvas.sheet.arranged()
    assert not moved.contains(box.center())
