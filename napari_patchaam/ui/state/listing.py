"""What the docks may say of the listed markings, and of whose they are."""

from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.storage.project_file import Seat
from napari_patchaam.project.agreement.ratings import rater_name
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.case import Summary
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
