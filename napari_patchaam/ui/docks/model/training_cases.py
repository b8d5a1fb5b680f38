"""The cases that a model learns from, whether a project's or the layers', for the panels that examine them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from napari_patchaam.core.image.image import Image
from napari_patchaam.formats.template import Template
from napari_patchaam.project.agreement.ratings import rater_name
from napari_patchaam.project.drawings import TrainingSet
from napari_patchaam.project.evaluation.cross_validation import evaluate, evaluate_project
from napari_patchaam.project.evaluation.results import Evaluation
from napari_patchaam.project.jobs.training import training_digests
from napari_patchaam.project.project import Project


@dataclass(frozen=True, eq=False)
class TrainingCases:
    """Both functions are for a worker."""

    version: object
    """Compares unequal once the cases have changed."""
    count: int
    template: Template
    shapes: Callable[[], dict[str, np.ndarray]]
    """By case, with mirrored ones flipped."""
    evaluate: Callable[..., Evaluation]
    """Takes the presets and keywords of `evaluate`."""
    title: Callable[[str], str] = str
    """Of one of the keys of `shapes`, for the user."""

    @classmethod
    def of_project(cls, project: Project) -> TrainingCases:
        snapshot, seat = project.snapshot(), project.seat
        version = training_digests(snapshot)

        def shapes() -> dict[str, np.ndarray]:
            return {case.id: case.mirror().points(case.points) for case in snapshot.training_cases()}

        def title(id: str) -> str:
            whose = snapshot.summary(id).seat
            owner = "" if whose == seat else f" ({rater_name(snapshot.observer_name(whose.observer), whose.round)})"
            return snapshot.title(id) + owner

        run = partial(evaluate_project, snapshot)
        return cls((version, snapshot.template.topology), len(version), snapshot.template, shapes, run, title)

    @classmethod
    def of_layers(cls, training: TrainingSet) -> TrainingCases:
        shapes = {drawing.name: shape for drawing, shape in zip(training.drawings, training.shapes, strict=True)}
        run = partial(evaluate, _LazyImages(training), training.shapes, training.template, names=list(shapes))
        return cls(training, len(shapes), training.template, lambda: shapes, run)


class _LazyImages(Sequence[Image]):
    """Each is loaded when it is asked for, as a stack may be larger than memory."""

    def __init__(self, training: TrainingSet) -> None:
        self._drawings = training.drawings

    def __len__(self) -> int:
        return len(self._drawings)

    def __getitem__(self, index: Any) -> Any:
        return self._drawings[index].load()
