"""The shapes of a project's study groups, compared."""

from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

import numpy as np
from natsort import natsorted

from napari_patchaam.core.compiled import one_blas_thread
from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.statistics.morphometrics import ShapeAnalysis, analyse_shapes
from napari_patchaam.core.statistics.permutation import PERMUTATIONS, GroupTest, Sample, holm, permutation_test
from napari_patchaam.formats.files.text import listed
from napari_patchaam.formats.storage.project_file import Comparison
from napari_patchaam.formats.template import Template
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.snapshot import Snapshot

from .members import LeftOut, Member, gather, patient_of, runs_of

MOST_GROUPS = 8
FEWEST_PATIENTS = 2


@dataclass(frozen=True, eq=False)
class Group:
    name: str
    cases: int
    """Objects, where an image has several."""
    patients: int
    mean: np.ndarray
    """(N, 2) Procrustes coordinates: the mean over its patients, and at the average size if that is allowed for."""


@dataclass(frozen=True)
class Difference:
    first: str
    second: str
    distance: float
    """The Procrustes distance between their mean shapes."""
    p: float
    """By Holm's method, if there are several pairs."""


@dataclass(eq=False)
class ShapeComparison:
    template: Template
    settings: Comparison
    members: list[Member]
    analysis: ShapeAnalysis
    """A row for each of the `members`."""
    left_out: dict[LeftOut, list[str]]
    problems: list[str]
    groups: list[Group] = field(default_factory=list)
    test: GroupTest | None = None
    """Of all groups at once. None unless two of them have two patients each."""
    differences: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def sentences(self) -> list[str]:
        """The findings in words. They name no case and no patient."""
        patients = len({patient_of(member.details) for member in self.members})
        lines = [f"{counted(len(self.members), 'shape')} of {counted(patients, 'patient')}."]
        if self.left_out:
            lines.append(f"Left out: {', '.join(f'{len(ids)} {why}' for why, ids in self.left_out.items())}.")
        if self.groups:
            sizes = ", ".join(f"{group.name} ({group.patients})" for group in self.groups)
            lines.append(f"Patients by {self.settings.by}: {sizes}.")
        if test := self.test:
            allowing = ", allowing for size" if self.settings.size else ""
            figures = f"F = {test.f:.2f}, R² = {test.explained:.3f}, p = {p_text(test.p)}"
            lines.append(f"Difference in mean shape{allowing}: {figures} ({test.permutations:,} permutations).")
        for each in self.differences:
            adjusted = f", p = {p_text(each.p)} (Holm)" if len(self.differences) > 1 else ""
            lines.append(f"{each.first} to {each.second}: Procrustes distance {each.distance:.4f}{adjusted}.")
        return lines + self.notes

    def __str__(self) -> str:
        return "\n".join(self.sentences())


def p_text(p: float) -> str:
    """Never rounded onto the other side of 0.05."""
    return f"{p:.4f}" if p < 0.1 else f"{p:.2f}"


@one_blas_thread()
def compare_shapes(
    project: Project | Snapshot, *, permutations: int = PERMUTATIONS, seed: int = 0, progress: Progress | None = None
) -> ShapeComparison:
    """As the project's `comparison` says. Without study groups there are only scores. In a worker, pass a snapshot."""
    snapshot = project if isinstance(project, Snapshot) else project.snapshot()
    settings, template = snapshot.comparison, snapshot.template
    if permutations < 1:
        raise InputError(f"the test needs at least 1 permutation, not {permutations}")
    if len(template.landmarks) < 3:
        raise InputError(f"a shape needs 3 landmarks, and the template has {len(template.landmarks)}")
    found = gather(snapshot, progress)
    if len(found.members) < 2:
        others = "".join(f"; {len(ids)} {why}" for why, ids in found.left_out.items())
        raise InputError(f"comparing shapes needs 2 cases, and {len(found.members)} can take part{others}")
    runs = runs_of(template) if settings.slide else ()
    analysis = analyse_shapes(np.array([member.shape for member in found.members]), sliding=runs, progress=progress)
    settings = settings.model_copy(update={"slide": bool(runs)})
    comparison = ShapeComparison(template, settings, found.members, analysis, found.left_out, found.problems)
    if snapshot.comparison.slide and not runs:
        comparison.notes.append("Nothing slides, as no contour has landmarks between key points.")
    if respelled := [f"“{value}” as “{name}”" for value, name in snapshot.group_names.items() if value != name]:
        comparison.notes.append(f"Read {listed(respelled, MOST_GROUPS)}.")
    if settings.by is not None:
        _compare_groups(comparison, permutations, seed, progress)
    return comparison


def _compare_groups(comparison: ShapeComparison, permutations: int, seed: int, progress: Progress | None) -> None:
    by, notes = comparison.settings.by, comparison.notes
    rows = [row for row, member in enumerate(comparison.members) if member.group is not None]
    members = [comparison.members[row] for row in rows]
    names = natsorted({str(member.group) for member in members})
    if len(names) > MOST_GROUPS:
        raise InputError(f"{by} has {len(names)} different values, and at most {MOST_GROUPS} groups can be compared")
    if ungrouped := len(comparison.members) - len(members):
        notes.append(f"In no group, for lack of a value of {by}: {counted(ungrouped, 'shape')}.")
    if not members:
        return

    groups = np.array([names.index(str(member.group)) for member in members])
    patients = np.unique([patient_of(member.details) for member in members], axis=0, return_inverse=True)[1]
    sizes = _log_sizes(comparison, rows) if comparison.settings.size else None
    sample = Sample.of(comparison.analysis.coordinates[rows], groups, patients, sizes)
    if sizes is not None and not sample.nuisance.size:
        notes.append("Size is not allowed for, as it does not vary within the groups.")
        comparison.settings = comparison.settings.model_copy(update={"size": False})
    counts = zip(names, np.bincount(groups).tolist(), np.bincount(sample.groups).tolist(), strict=True)
    comparison.groups = [Group(*each, mean) for each, mean in zip(counts, sample.group_means(), strict=True)]
    if repeated := int(np.sum(np.bincount(sample.patients) > 1)):
        notes.append(f"In several groups, and so compared with themselves: {counted(repeated, 'patient')}.")
    _test(comparison, sample, partial(permutation_test, permutations=permutations, seed=seed, progress=progress))


def _log_sizes(comparison: ShapeComparison, rows: list[int]) -> np.ndarray:
    units = sorted({comparison.members[row].unit for row in rows})
    if len(units) > 1:
        raise InputError(f"size cannot be allowed for, as some cases are in {' and some in '.join(units)}")
    if units == ["px"]:
        comparison.notes.append("Sizes are in pixels, so they compare only if all images have the same scale.")
    return np.log(comparison.analysis.sizes[rows])


def _test(comparison: ShapeComparison, sample: Sample, test: partial[GroupTest]) -> None:
    groups = comparison.groups
    tested = [number for number, group in enumerate(groups) if group.patients >= FEWEST_PATIENTS]
    if len(tested) < 2:
        comparison.notes.append(f"There is no test, as that needs two groups of {FEWEST_PATIENTS} patients or more.")
        return
    if small := [group.name for group in groups if group.patients < FEWEST_PATIENTS]:
        comparison.notes.append(f"Not tested, with a single patient: {listed(small, MOST_GROUPS)}.")
    comparison.test = test(sample.only(tested))
    pairs = list(combinations(tested, 2))
    p_values = [comparison.test.p] if len(pairs) == 1 else [test(sample.only(list(pair))).p for pair in pairs]
    for (first, second), p in zip(pairs, holm(p_values), strict=True):
        distance = float(np.linalg.norm(groups[first].mean - groups[second].mean))
        comparison.differences.append(Difference(groups[first].name, groups[second].name, distance, p))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
