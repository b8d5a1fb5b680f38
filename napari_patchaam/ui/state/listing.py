"""What the docks may say of the listed markings, and of whose they are."""

import numpy as np

from napari_patchaam.formats.landmarks.identity import Side
from napari_patchaam.formats.landmarks.provenance import State, Status
from napari_patchaam.formats.storage.project_file import Seat
from napari_patchaam.project.agreement.ratings import rater_name
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.case import Case, Summary
from napari_patchaam.project.store.edits import NO_FIT

from .not_found import not_found, short_reason

_SIGNS = {Status.NEW: "", Status.PREDICTED: "○ ", Status.EDITED: "◐ ", Status.ACCEPTED: "✓ "}


def shown_summary(project: Project, id: str) -> Summary:
    """Where proposals are not allowed, without any trace of one."""
    summary = project.summary(id)
    if project.proposals_allowed or (summary.doubt is None and summary.status is not Status.PREDICTED):
        return summary
    status = Status.NEW if summary.status is Status.PREDICTED else summary.status
    return summary.changed(status=status, **NO_FIT)


def searched_text(project: Project, id: str) -> str:
    """The title and, outside a blind round, all that the user has said of the case."""
    if project.blind:
        return project.title(id)
    exclusion = project.exclusion(id)
    facts = project.summary(id).group, *project.covariates(id).values(), project.note(id), exclusion and "excluded"
    return "\n".join(filter(None, [project.title(id), *facts, exclusion]))


def status_sign(summary: Summary) -> str:
    if summary.problem or not_found(summary):
        return "! "
    return "– " if summary.absent else _SIGNS[summary.status]


def status_text(summary: Summary) -> str:
    if summary.problem:
        word = "check"
    elif not_found(summary):
        word = short_reason(summary)
    else:
        word = "absent" if summary.absent else summary.status
    return status_sign(summary) + word


def seat_name(project: Project, seat: Seat) -> str:
    return rater_name(project.observer_name(seat.observer), seat.round)


def worst_first_order(summaries: dict[str, Summary], doubts: np.ndarray | None = None) -> list[str]:
    """Not found, then by `doubts` or else by each fit's own, and accepted cases last."""
    ids, listed = list(summaries), summaries.values()
    if doubts is None:
        doubts = np.array([summary.doubt for summary in listed], float)  # None becomes NaN, which sorts last
    found = [summary.found for summary in listed]
    accepted = [summary.status is Status.ACCEPTED for summary in listed]
    return [ids[row] for row in np.lexsort(np.array([-doubts, found, accepted])).tolist()]


def objection(project: Project, case: Case) -> str:
    """What speaks against accepting it."""
    if case.status == Status.ACCEPTED:
        return ""
    if unplaced := np.count_nonzero(case.states == State.UNPLACED):
        return f"Not placed: {unplaced} of {len(case.states)} landmarks."
    if (id := project.other_side(case.id)) and (other_side := project.case(id)).placed.any():
        on_the_left = np.nanmean(case.points[:, 1]) < np.nanmean(other_side.points[:, 1])
        if on_the_left != (case.side is Side.RIGHT):
            return "The sides look swapped: the patient's right belongs on the image's left."
    return f"This is only a guess: {case.why_not_found}." if case.status == Status.PREDICTED and not case.found else ""
