"""Random actions, fits, undo and reopening, against a plain dictionary of what the user has set by hand."""

import copy
import random
from collections import Counter

import imageio.v3 as iio
import numpy as np
import pytest
from toy_cases import SHAPE, TEMPLATE, draw, draw_pair, stored

from napari_patchaam.formats.landmarks.provenance import State, Status
from napari_patchaam.project.project import Project

MISSING = "missing"


class Machine:
    def __init__(self, project, seed):
        self.project, self.random = project, random.Random(seed)
        names = project.template.landmarks
        self.hand = {id: {} for id in project.ids}
        for id in project.accepted_ids():
            self.hand[id] = dict(zip(names, map(tuple, draw(int(id[0]))[1]), strict=True))
        self.accepted = set(project.accepted_ids())
        self.past, self.future, self.late = [], [], []

    def pick(self):
        names = self.project.template.landmarks
        index = self.random.randrange(len(names))
        return self.random.choice(self.project.ids), index, names[index]

    def remember(self):
        self.past.append(copy.deepcopy((self.hand, self.accepted)))
        self.future.clear()

    def place(self):
        id, index, name = self.pick()
        self.remember()
        self.hand[id][name] = point = tuple(self.random.uniform(10, size - 10) for size in SHAPE)
        self.accepted.discard(id)
        self.project.place(id, index, point)

    def mark_missing(self):
        id, index, name = self.pick()
        if self.hand[id].get(name) != MISSING:
            self.remember()
            self.hand[id][name] = MISSING
            self.accepted.discard(id)
        self.project.mark_missing(id, index)

    def release(self):
        id, index, name = self.pick()
        if self.hand[id].get(name, MISSING) != MISSING:
            self.remember()
            del self.hand[id][name]
            self.accepted.discard(id)
            self.random.choice([self.project.unpin, self.project.unplace])(id, index)

    def accept(self):
        case = self.project.case(self.pick()[0])
        if case.placed.any() and case.id not in self.accepted:
            self.remember()
            named = zip(self.project.template.landmarks, case.points, strict=True)
            self.hand[case.id] |= {name: tuple(point) for name, point in named if np.isfinite(point).all()}
            self.accepted.add(case.id)
            self.project.accept(case.id)

    def change_template(self):
        """Shuffle the landmarks, rename the lone one, and add one or take one away."""
        self.remember()
        template, tag = self.project.template, self.random.random()
        old, new = next(name for name in template.landmarks if name.startswith("spot")), f"spot {tag}"
        extras = [name for name in template.landmarks if name.startswith("extra")]
        names = [new if name == old else name for name in template.landmarks if name not in extras]
        names += [] if extras else [f"extra {tag}"]
        self.random.shuffle(names)
        for id, hand in self.hand.items():
            self.hand[id] = {new if name == old else name: hand[name] for name in hand if name not in extras}
        self.project.set_template(template.changed(landmarks=tuple(names)), {old: new})

    def start_fit(self):
        if job := self.project.fit_job(self.pick()[0], refit=self.random.random() < 0.5):
            self.late.append(job)

    def finish_fit(self):
        if self.late:
            self.project.apply_fit(self.late.pop().run())

    def fit(self):
        self.start_fit()
        self.finish_fit()

    def undo(self):
        self.travel(self.past, self.future)
        self.project.undo()

    def redo(self):
        self.travel(self.future, self.past)
        self.project.redo()

    def travel(self, source, target):
        if source:
            target.append((self.hand, self.accepted))
            self.hand, self.accepted = source.pop()

    def reopen(self):
        before = [stored(self.project.case(id)) for id in self.project.ids]
        self.project.close()
        if self.random.random() < 0.5:
            (self.project.home / "index.json").unlink()
        self.project = Project.open(self.project.folder)
        assert [stored(self.project.case(id)) for id in self.project.ids] == before
        assert self.project.problems == []
        self.past, self.future, self.late = [], [], []

    def check(self):
        names = self.project.template.landmarks
        for id in self.project.ids:
            case = self.project.case(id)
            found = {names[i]: point for i, point in case.pins.items()}
            found |= {names[i]: MISSING for i in np.flatnonzero(case.states == State.MISSING)}
            assert found == self.hand[id]
            assert (case.status is Status.ACCEPTED) == (id in self.accepted)
            assert self.project.summary(id).status is case.status
        assert (self.project.undo_label is None, self.project.redo_label is None) == (not self.past, not self.future)


WEIGHTS = {"place": 6, "mark_missing": 1, "release": 2, "accept": 2, "change_template": 1, "fit": 2, "start_fit": 1}
WEIGHTS |= {"finish_fit": 1, "undo": 6, "redo": 4, "reopen": 1}


@pytest.mark.parametrize("seed", range(4))
def test_hand_work_is_always_exactly_what_the_user_left(trained, seed):
    machine = Machine(trained, seed)
    try:
        for action in machine.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=200):
            getattr(machine, action)()
            machine.check()
    finally:
        machine.project.close()


class Study:
    """Observers on two copies of a project with both sides, against a dictionary of each one's pinned points."""

    def __init__(self, folders, seed):
        self.random, self.projects = random.Random(seed), [Project.open(folder) for folder in folders]
        self.hand = [{}, {}]
        # Each observer has one copy, so no merge is a matter for a choice.
        self.observers = [["", "Al"], ["Bo", "Cy"]]
        self.projects[1].work_as("Bo")

    def pick(self):
        copy = self.random.randrange(2)
        project = self.projects[copy]
        id = self.random.choice(project.ids)
        summary = project.summary(id)
        return project, id, self.hand[copy], (summary.case, summary.side, summary.observer)

    def place(self):
        project, id, hand, key = self.pick()
        index, point = self.random.randrange(9), (self.random.uniform(10, 100), self.random.uniform(10, 290))
        hand[key] = ({} if hand.get(key) == "absent" else hand.get(key, {})) | {index: point}
        project.place(id, index, point)

    def mark_absent(self):
        project, id, hand, key = self.pick()
        hand[key] = "absent"
        project.mark_absent(id)

    def place_and_undo(self):
        project, id, _, _ = self.pick()
        project.place(id, 0, (5.5, 6.5))
        project.undo()

    def switch(self):
        copy = self.random.randrange(2)
        self.projects[copy].work_as(self.random.choice(self.observers[copy]))

    def reopen(self, copy=None):
        copy = self.random.randrange(2) if copy is None else copy
        project = self.projects[copy]
        project.close()
        self.projects[copy] = Project.open(project.folder)
        self.projects[copy].work_as(project.seat.observer)

    def merge(self):
        ours = self.random.randrange(2)
        theirs = 1 - ours
        self.projects[ours].merge(self.projects[theirs].folder)
        self.hand[ours] |= {key: work for key, work in self.hand[theirs].items() if key[2] in self.observers[theirs]}
        self.reopen(theirs)

    def check(self):
        for project, hand in zip(self.projects, self.hand, strict=True):
            found = {
                (summary.case, summary.side, summary.observer): "absent" if summary.absent else project.case(id).pins
                for id, summary in project.snapshot().summaries.items()
                if summary.has_hand_work
            }
            assert found == hand and project.problems == []
            assert [project.summary(id).side for id in project.ids] == ["right", "left"] * 2
            assert {project.summary(id).seat for id in project.ids} == {project.seat}
            assert project.counts() == Counter(project.summary(id).status for id in project.ids)


@pytest.mark.parametrize("seed", range(4))
def test_each_observers_work_on_each_side_survives_switching_and_merging(tmp_path, seed):
    folders = [tmp_path / "here", tmp_path / "there"]
    for folder in folders:
        folder.mkdir()
        TEMPLATE.changed(objects_per_image="pair").save(folder / "template.json")
        for number in range(2):
            iio.imwrite(folder / f"{number}.png", draw_pair(number)[0])
    study = Study(folders, seed)
    weights = {"place": 8, "mark_absent": 1, "place_and_undo": 1, "switch": 2, "reopen": 1, "merge": 2}
    try:
        for action in study.random.choices(list(weights), list(weights.values()), k=120):
            getattr(study, action)()
            study.check()
    finally:
        for project in study.projects:
            project.close()
