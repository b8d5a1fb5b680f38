"""What the docks say when the model did not find its object."""

from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.store.case import Case, Summary


def not_found(case: Case | Summary) -> bool:
    return not case.found and case.status in (Status.PREDICTED, Status.EDITED)


def is_flagged(summary: Summary) -> bool:
    return bool(summary.problem) or not_found(summary)


def short_reason(case: Case | Summary) -> str:
    """For the list of cases."""
    return next((f"{word}?" for word in ("mirrored", "inverted") if word in case.why_not_found), "not found")


def advice(case: Case) -> str:
    remedy = {
        "mirrored?": "Untick Mirrored" if case.mirrored else "Tick Mirrored if it shows the other side",
        "inverted?": "Invert its file, then choose Project > Look for new images",
    }.get(short_reason(case))
    remedy = f"{remedy}. Or re-seat the points (R)" if remedy else "Re-seat them (R), or skip this image (N)"
    reason = case.why_not_found
    return f"{reason[:1].upper()}{reason[1:]}, so these points are a guess. {remedy}."
