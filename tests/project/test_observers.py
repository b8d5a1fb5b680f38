import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from toy_cases import TEMPLATE, annotation, draw, write_folder, write_points
from written_tables import read_table

import napari_patchaam as pa
from napari_patchaam.cli import main
from napari_patchaam.project.agreement.disagreements import disagreements
from napari_patchaam.project.export.folder import export_project

MEASURED = TEMPLATE.changed(measurements=[{"name": "span", "kind": "distance", "landmarks": ["edge_0", "edge_4"]}])


def mark(project, seeds, shift=0):
    for id in project.ids:
        if (seed := int(id[0])) in seeds:
            project.move(id, draw(seed)[1] + shift, pin=range(9))
            project.accept(id)


def test_a_second_observer_neither_sees_nor_changes_the_firsts_work(toy):
    toy.work_as("Bo")
    assert len(toy.ids) == 6 and not any(toy.case(id).placed.any() for id in toy.ids)
    with pytest.raises(pa.InputError, match="only first observer can change"):
        toy.place("0.png", 0, (1, 2))
    mark(toy, [0], shift=2)
    toy.work_as("")
    assert toy.undo_label is None and toy.has_others_work("any")
    assert_allclose(toy.case("0.png").points, draw(0)[1])
    toy.work_as("bo")
    assert_allclose(toy.case(toy.ids[0]).points, draw(0)[1] + 2)


@pytest.mark.parametrize("proposals", [False, True])
def test_a_repeat_round_is_a_blind_shuffled_sample(tmp_path, proposals):
    with pa.Project.open(write_folder(tmp_path, annotated=8)) as project:
        project.set_model(project.build_job().run())
        round = project.start_round(6, proposals, seed=1)
    with pa.Project.open(tmp_path) as project:
        project.work_as("", round)
        seeds = [int(id[0]) for id in project.ids]
        assert len(set(seeds)) == 6 and max(seeds) < 8 and seeds != sorted(seeds)
        assert not any(project.case(id).placed.any() for id in project.ids)
        assert project.can_fit == proposals


def test_the_reference_is_the_first_a_chosen_one_or_the_mean(toy, tmp_path):
    toy.work_as("Bo")
    mark(toy, [0], shift=4)
    for chosen, shift, who in ([], 0, "first observer"), ([toy.ids[0]], 4, "Bo"), (["0.png", toy.ids[0]], 2, "mean of"):
        toy.choose_reference(chosen)
        assert not toy.model_is_current
        toy.set_model(toy.build_job().run())
        assert toy.model.case_count == 3 and toy.model_is_current
        assert_allclose(toy.snapshot().training_cases()[0].points, draw(0)[1] + shift)
        export_project(toy, tmp_path / "out", ["measurements"])
        assert read_table(tmp_path / "out" / "measurements.csv")[0]["observer"].startswith(who)
    markings = read_table(tmp_path / "out" / "markings.csv")
    assert [(row["image"], row["observer"]) for row in markings[:2]] == [("0.png", "first observer"), ("0.png", "Bo")]
    assert all(row["accepted at"] for row in markings)


def test_copies_merge_without_replacing_anyones_work(toy, tmp_path):
    toy.configure(annotator="Al")
    mark(toy, [3, 4, 5])
    toy.close()
    copy = shutil.copytree(toy.folder, tmp_path / "copy")
    with pa.Project.open(copy) as theirs:
        mark(theirs, [3], shift=1)  # Al carries on at home.
        theirs.configure(annotator="Cy")
        mark(theirs, [5], shift=3)  # Someone else types their name over Al's.
        theirs.work_as("Bo")
        mark(theirs, [0], shift=2)
    with pa.Project.open(toy.folder) as ours:
        mark(ours, [4], shift=1)
    assert main(["merge", str(toy.folder), str(copy)]) == 0
    with pa.Project.open(toy.folder) as ours:
        assert ours.merge(copy) == 0 and ours.problems == []
        for observer, seed, shift in ("Al", 3, 1), ("Al", 4, 1), ("Al", 5, 0), ("Cy", 5, 3), ("Bo", 0, 2), ("Al", 0, 0):
            ours.work_as(observer)
            assert_allclose(ours.case(ours.ids[seed]).points, draw(seed)[1] + shift)


def write_observers(folder, layout):
    shapes = {(name, seed): draw(seed)[1] + shift for name, shift in (("jun", 0), ("sen", 2)) for seed in range(3)}
    if layout == "folders":
        for (name, seed), points in shapes.items():
            (folder / name).mkdir(exist_ok=True)
            write_points(folder / name / f"{seed}.csv", points)
    elif layout == "column":
        rows = (
            f"{seed}.png,{name},{landmark},{x},{y}\n"
            for (name, seed), points in shapes.items()
            for landmark, (y, x) in zip(TEMPLATE.landmarks, points, strict=True)
        )
        (folder / "all.csv").write_text("image,Rater,name,x,y\n" + "".join(rows))
    else:
        lines = (
            "LM=9\n" + "".join(f"{x} {119 - y}\n" for y, x in p) + f"IMAGE={s}.png\n" for (_, s), p in shapes.items()
        )
        (folder / "all.tps").write_text("".join(lines))


@pytest.mark.parametrize("layout", ["folders", "column", "tps"])
def test_observers_and_rounds_come_in_go_out_and_are_compared(tmp_path, layout):
    write_observers(folder := write_folder(tmp_path / "images", annotated=0), layout)
    seats = [("", 1), ("", 2)] if layout == "tps" else [("jun", 1), ("sen", 1)]
    again = write_folder(tmp_path / "again", annotated=0)
    for each in (folder, folder, again):
        with pa.Project.open(each, MEASURED) as project:
            assert project.problems == [] and len(project.accepted_ids()) == 6
            for seat, shift in zip(seats, (0, 2), strict=True):
                project.work_as(*seat)
                assert_allclose(project.case(project.ids[1]).points, draw(1)[1] + shift)
            export_project(project, tmp_path / "out", ["landmarks"])
            shutil.copy(tmp_path / "out" / "landmarks.csv", again)
    study = pa.agreement(pa.Project.open(folder, read_only=True))
    between, *with_model = study.summary()
    assert between["mean_distance"] == pytest.approx(8**0.5) and len(with_model) == 2
    assert 0 < with_model[0]["mean_distance"] < 3
    row = study.landmarks()[0]
    assert (row["bias_x"], row["bias_y"], row["sd_x"]) == pytest.approx((-2, -2, 0), abs=1e-6)
    assert study.measurements()[0]["icc"] == pytest.approx(1)
    names = [path.name for path in pa.write_agreement(study, tmp_path / "report")]
    assert {"measurements.csv", "landmarks.csv", "1 span.png"} < set(names)


def test_a_folder_that_gets_a_sibling_keeps_its_markings(tmp_path):
    write_observers(folder := write_folder(tmp_path / "images", annotated=0), "folders")
    (folder / "sen").rename(tmp_path / "sen")
    pa.Project.open(folder).close()
    (tmp_path / "sen").rename(folder / "sen")
    write_points(folder / "jun" / "0.csv", draw(0)[1] + 1)
    with pa.Project.open(folder) as project:
        assert list(project.observers) == ["", "sen"] and len(project.accepted_ids()) == 6


def test_evaluation_reports_the_error_of_each_measurement(toy):
    toy.set_template(MEASURED)
    evaluation = pa.evaluate_project(toy)
    spans = [[np.linalg.norm(p[0] - p[4]) for p in (each.points, each.example.shape)] for each in evaluation.outcomes]
    (row,), errors = evaluation.measurements(), np.subtract(*np.transpose(spans))
    assert (row["error"], row["bias"]) == pytest.approx((np.abs(errors).mean(), errors.mean()))


def test_the_two_observers_of_the_cephalograms(shared, tmp_path):
    data = shared / "data" / "cephalograms"
    files = [str(data / "observers" / f"{name}.csv") for name in ("junior", "senior")]
    assert (
        main(["agreement", *files, "--template", str(data / "template.json"), "--spacing", "0.1", "-o", str(tmp_path)])
        == 0
    )
    sna = read_table(tmp_path / "measurements.csv")[0]
    assert [float(sna[key]) for key in ("icc", "bias", "dahlberg")] == pytest.approx([0.469, -2.66, 3.43], rel=0.002)
    distances = [float(row["mean_distance"]) for row in read_table(tmp_path / "landmarks.csv")]
    assert np.mean(distances) == pytest.approx(2.36, abs=0.005)


def test_the_first_observer_cannot_be_renamed_by_or_after_another(toy):
    toy.work_as("Bo")
    mark(toy, [0])
    with pytest.raises(pa.InputError, match="only first observer"):
        toy.name_first_observer("Cy")
    toy.work_as("")
    with pytest.raises(pa.InputError, match="another observer"):
        toy.name_first_observer("bo")


def test_an_unnamed_first_observer_is_known_by_their_signature(toy, monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: "al")
    toy.import_landmarks({"3.png": annotation(draw(3)[1])})
    assert not toy.has_others_work("any")
    monkeypatch.setattr("getpass.getuser", lambda: "bo")
    assert toy.has_others_work("any") and (toy.observer_called("Al"), toy.observer_called("Bo")) == ("", "Bo")


def test_only_the_first_observers_own_accounts_go_unasked(tmp_path):
    with pa.Project.open(write_folder(tmp_path, annotated=0, blank=2)) as project:
        project.remember_account("a visitor's")
        assert not project.has_others_work("Ada's")
        project.remember_account("Ada's")
        project.configure(annotator="Ada")
        project.place("0.png", 0, (5, 5))
        project.work_as("Bo")
        project.remember_account("Bo's")
    with pa.Project.open(tmp_path) as project:
        assert [*map(project.has_others_work, ["Ada's", "Bo's", "a visitor's"])] == [False, True, True]
        project.remember_account("Ada's laptop")
        assert not any(map(project.has_others_work, ["Ada's", "Ada's laptop"]))


def test_a_dispute_over_absence_is_the_worst_disagreement_and_has_no_mean(toy):
    toy.work_as("Bo")
    mark(toy, [0], shift=(3, 4))
    toy.mark_absent(toy.ids[2])
    found = [(each.ids[0], each.distance, each.has_mean) for each in disagreements(toy.snapshot())]
    assert found == [("2.png", np.inf, False), ("0.png", pytest.approx(5), True)]
