"""Copying another copy's hand work into a project. The next scan settles what the two both have."""

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.atomic import write_whole
from napari_patchaam.formats.files.text import listed
from napari_patchaam.formats.storage import project_file

from .home import case_file_name
from .snapshot import Snapshot


def copy_hand_work(theirs: Snapshot, ours: Snapshot) -> int:
    """Returns the number of markings that this project lacked."""
    our_keys = dict(zip(ours.template.landmarks, ours.content.naming.keys, strict=True))
    their_keys = dict(zip(theirs.template.landmarks, theirs.content.naming.keys, strict=True))
    if unknown := [name for name, key in their_keys.items() if name not in our_keys and key not in our_keys.values()]:
        raise InputError(f"its template has landmarks that this project lacks: {listed(unknown)}", theirs.folder)
    keys = {key: our_keys.get(name, key) for name, key in their_keys.items()}
    our_own = ours.summaries.values()
    known = {(each.case, edition) for each in our_own for edition in (each.edition, *each.earlier)}
    first_observer = {each.accepted_by for each in our_own if each.work and not each.observer} - {None}
    count = 0
    for id, summary in theirs.summaries.items():
        seat = summary.seat
        # Someone who never chose a name of their own in the copy is not this project's first observer for that.
        if not seat.observer and first_observer and summary.accepted_by and summary.accepted_by not in first_observer:
            seat = seat._replace(observer=summary.accepted_by)
        if summary.work and (summary.case, summary.edition) not in known:
            record = theirs.record(id)
            landmarks = {keys.get(key, key): landmark for key, landmark in record.landmarks.items()}
            content = project_file.encode(record.changed(observer=seat.observer, landmarks=landmarks))
            write_whole(ours.home.cases / case_file_name(record.image), content)
            count += 1
    return count


def renamed_since(theirs: Snapshot, ours: Snapshot) -> dict[str, str]:
    """Our id for each of their cases that we know by its content alone."""
    cases = {each.case for each in ours.summaries.values()}
    by_content = {(each.fingerprint, each.frame): each.case for each in ours.summaries.values() if each.fingerprint}
    strays = (each for each in theirs.summaries.values() if each.case not in cases)
    return {each.case: case for each in strays if (case := by_content.get((each.fingerprint or "", each.frame)))}


def patients(snapshot: Snapshot) -> dict[str, str]:
    return {each.case: each.group for each in snapshot.summaries.values() if each.group}
