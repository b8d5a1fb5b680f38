from form_user import select, unfold


def test_a_training_set_has_predictions_only_on_request(user, few):
    user.open(few)
    user.press("Shift+F")
    panel = user.docks["Study"].export
    for box in panel.parts.values():
        if box.isChecked():
            user.push(box)
    assert not panel.export.isEnabled()
    choices = unfold(user, panel.programs)
    user.push(choices.boxes["yolo"])
    user.push(panel.export)
    labels = few / "export" / "yolo" / "labels"
    assert len([*labels.glob("*/*.txt")]) == 3 and "leave out 3 not accepted" in panel.outcome.text()
    user.push(choices.predictions)
    select(user, choices.validation, "50%")
    user.push(panel.export)
    assert [len([*labels.glob(f"{subset}/*.txt")]) for subset in ("train", "val")] == [3, 3]
