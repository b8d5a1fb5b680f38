"""What the docks say when the model did not find its object."""

from napari_patchaam.core.fit import NotFound
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.store.case import Case, Summary

_SHORT_REASONS: dict[str, str] = {NotFound.MIRRORED: "mirrored?", NotFound.INVERTED: "inverted?"}


def not_found(case: Case | Summary) -> bool:
    return not case.found and case.status in (Status.PREDICTED, Status.EDITED)


def is_flagged(summary: Summary) -> bool:
    return bool(summary.problem) or not_found(summary)


def short_reason(case: Case | Summary) -> str:
    """For the list of cases."""
    return _SHORT_REASONS.get(case.why_not_found, "not found")


def advice(case: Case, objects_per_image: str) -> str:
    if objects_per_image != "one" and case.why_not_found != NotFound.INVERTED:
        remedy = "Re-seat them (R), or press Absent if the image does not show it"
    elif case.why_not_found == NotFound.MIRRORED:
        first = "Untick Mirrored" if case.mirrored else "Tick Mirrored if it shows the other side"
        remedy = f"{first}. Or re-seat the points (R)"
    elif case.why_not_found == NotFound.INVERTED:
        remedy = f"{'Untick' if case.inverted else 'Tick'} Inverted. Or re-seat the points (R)"
    else:
        remedy = "Re-seat them (R), or skip this image (N)"
    reason = case.why_not_found
    return f"{reason[:1].upper()}{reason[1:]}, so these points are a guess. {remedy}."
