"""Taking a model from elsewhere into a project."""

from dataclasses import dataclass
from pathlib import Path

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.formats.storage.project_file import ModelRecord
from napari_patchaam.project.model import Model, load_model
from napari_patchaam.project.store.naming import renamed
from napari_patchaam.project.store.snapshot import Snapshot

from .staleness import training_digests
from .training import Built


@dataclass(frozen=True, eq=False)
class AdoptJob:
    snapshot: Snapshot
    source: Model | str | Path
    store: bool

    def run(self, progress: Progress | None = None) -> Built:
        model = load_model(self.source) if isinstance(self.source, str | Path) else self.source
        naming, present = self.snapshot.content.naming, self.snapshot.content.model
        if not naming.keys:
            naming = renamed(naming, model.template)
        keys = dict(zip(naming.template.landmarks, naming.keys, strict=True))
        if unknown := [name for name in model.template.landmarks if name not in keys]:
            name = self.source if isinstance(self.source, str | Path) else "the model"
            raise InputError(f"its landmark {unknown[0]!r} is not in the project's template", name)
        if self.store:
            model.save(self.snapshot.home.model(model.id))
        if present and present.id == model.id:  # It must not learn its own cases a second time.
            return Built(model, present, [])
        record = ModelRecord(
            id=model.id,
            keys=tuple(keys[name] for name in model.template.landmarks),
            recipe=None,
            seen=training_digests(self.snapshot),
            built_from=model.case_count,
        )
        return Built(model, record, [])
