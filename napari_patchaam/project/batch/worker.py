"""What the workers of a batch run do. They read images and write nothing."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.images.pixels import negative
from napari_patchaam.formats.images.reading import read_image
from napari_patchaam.formats.landmarks.provenance import Provenance
from napari_patchaam.formats.landmarks.records import Record
from napari_patchaam.formats.landmarks.registry import FORMATS
from napari_patchaam.formats.storage.journal import JournalEntry, digest
from napari_patchaam.project.store.index import Stamp, stamp

from .plan import Task

if TYPE_CHECKING:
    from napari_patchaam.project.model import Model


def fit_one(model_path: Path, version: Stamp, task: Task) -> tuple[Task, tuple[JournalEntry, bytes] | InputError]:
    from napari_patchaam.project.jobs.fitting import find_objects  # The main process does without the fitter.

    model = worker_model(model_path, version)
    try:
        image_print = task.fingerprint()
        image = read_image(task.image, frame=task.frame)
        fits = find_objects(model, negative(image) if task.inverted else image)
    except (InputError, OSError) as error:
        return task, InputError.of(error, task.image)
    except MemoryError:
        return task, InputError("not enough memory", task.image)
    records = [
        Record.of(fit.points, model.template, provenance=Provenance.of_fit(fit), identity=identity)
        for identity, fit in fits.items()
    ]
    content, fit = FORMATS["csv-single"].encode(records), max(fits.values(), key=lambda fit: fit.doubt)
    entry = JournalEntry(
        file=task.file,
        digest=digest(content),
        image=str(task.image),
        frame=task.frame,
        fingerprint=image_print,
        model=model.id,
        doubt=round(float(fit.doubt), 4),
        problem=fit.problem,
    )
    return task, (entry, content)


def model_id_of(path: Path, version: Stamp) -> str:
    return worker_model(path, version).id


@lru_cache(maxsize=1)
def worker_model(path: Path, version: Stamp) -> Model:
    from napari_patchaam.project.model import load_model

    model = load_model(path)
    if stamp(path) != version:
        raise InputError("the model was replaced during the run", path)
    return model
