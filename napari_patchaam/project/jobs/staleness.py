"""What a project's model has yet to learn."""

import json

from napari_patchaam.core.model.presets import PRESETS
from napari_patchaam.core.model.self_training import sample_unmarked
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.storage.project_file import BaseRecord, ModelRecord
from napari_patchaam.project.model import Model
from napari_patchaam.project.store.case import digest_of
from napari_patchaam.project.store.references import digest_of_reference, training_references
from napari_patchaam.project.store.snapshot import Snapshot


def recipe(snapshot: Snapshot) -> str:
    template, settings = snapshot.template, snapshot.settings
    contours = [(contour.name, contour.landmarks, contour.closed) for contour in template.contours]
    pixel_aspect = settings.spacing[0] / settings.spacing[1] if settings.spacing else 1.0
    options = json.dumps(settings.options, sort_keys=True)
    several = [template.objects_per_image] * (template.objects_per_image != "one")
    keys = snapshot.content.naming.keys
    return digest_of(template.landmarks, keys, contours, settings.preset, options, pixel_aspect, *several)


def training_digests(snapshot: Snapshot) -> dict[str, str]:
    summaries, references = snapshot.summaries, training_references(snapshot.summaries)
    return {first: digest_of_reference([summaries[id].digest for id in ids]) for first, ids in references.items()}


def is_current(snapshot: Snapshot, record: ModelRecord, model: Model) -> bool:
    """With the accepted cases."""
    wanted = training_digests(snapshot)
    if record.recipe is not None:
        return record.recipe == recipe(snapshot) and record.seen == wanted
    if base_of(snapshot, record, model):
        return not wanted
    # A model from elsewhere that cannot be built on gives way only to one that knows at least as many cases.
    return record.seen == wanted or len(wanted) < record.built_from


def base_of(snapshot: Snapshot, record: ModelRecord, model: Model) -> BaseRecord | None:
    """The model from elsewhere to build on. One that does not suit the template lasts while it knows more cases."""
    if PRESETS[snapshot.settings.preset].method or PRESETS[model.preset].method:
        return None
    base, present = record.base, recipe(snapshot)
    if record.recipe is None:
        ours, theirs = snapshot.template, model.template
        suits = set(ours.landmarks) == set(theirs.landmarks) and ours.contours == theirs.contours
        base = BaseRecord(
            id=record.id, keys=record.keys, case_count=model.case_count, recipe=present if suits else None
        )
    if base and (base.recipe == present or len(training_references(snapshot.summaries)) < base.case_count):
        return base
    return None


def can_self_train(snapshot: Snapshot, record: ModelRecord, model: Model) -> bool:
    """Whether a model that is current would gain from the unmarked images."""
    if record.self_trained or PRESETS[model.preset].method:
        return False
    if record.recipe is None and not base_of(snapshot, record, model):
        return False
    return bool(sample_unmarked(len(snapshot.summaries), model.case_count) and unmarked_ids(snapshot))


def unmarked_ids(snapshot: Snapshot) -> list[str]:
    """One marking for each case in which no one has accepted any."""
    summaries = snapshot.summaries
    marked = {summary.case for summary in summaries.values() if summary.status is Status.ACCEPTED}
    first: dict[str, str] = {}
    for id, summary in summaries.items():
        if summary.case not in marked and not summary.problem:
            first.setdefault(summary.case, id)
    return list(first.values())
