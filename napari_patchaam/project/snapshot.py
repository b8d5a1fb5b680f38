"""A project as workers may see it: safe to use from any thread, whatever the user does meanwhile."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.image import Image
from ..formats import project_file
from ..formats.images import image_info, read_image
from ..formats.project_file import CaseFile, ProjectFile, Settings
from ..formats.template import Template
from .case import REPLACED, Case, Status, Summary, blank_record
from .home import Home, fingerprint

Spacing = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Its list, template and settings are fixed. Cases are read on demand, so each is whole but may be newer."""

    folder: Path
    home: Home
    content: ProjectFile
    summaries: Mapping[str, Summary]
    unsaved: Mapping[str, bytes]
    """The content of case files that are yet to be written."""
    revision: int
    """The project's count of changes when this was taken."""

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(self.summaries)

    @property
    def template(self) -> Template:
        return self.content.naming.template

    @property
    def settings(self) -> Settings:
        return self.content.settings

    def summary(self, id: str) -> Summary:
        return self.summaries[id]

    def stored(self, id: str) -> bytes:
        if id in self.unsaved:
            return self.unsaved[id]
        summary = self.summaries[id]
        if summary.file is None:
            return project_file.encode(blank_record(summary))
        return (self.home.cases / summary.file).read_bytes()

    def record(self, id: str, stored: bytes | None = None) -> CaseFile:
        """The case as it is, or as it was `stored` earlier, under its image's present name."""
        summary = self.summaries[id]
        record = project_file.decode(stored or self.stored(id), CaseFile, self.home.cases / str(summary.file))
        return record if record.image == summary.image else record.model_copy(update={"image": summary.image})

    def case(self, id: str) -> Case:
        keys, problem = self.content.naming.keys, self.summaries[id].problem
        return Case.from_record(self.record(id), id, self.folder, keys, problem=problem, revision=self.revision)

    def cases(self, status: Status | None = None) -> Iterator[Case]:
        cases = (self.case(id) for id, summary in self.summaries.items() if status in (None, summary.status))
        return (case for case in cases if status in (None, case.status))

    def training_cases(self) -> list[Case]:
        return [case for case in self.cases(Status.ACCEPTED) if case.problem is None and case.placed.any()]

    def spacing(self, case: Case) -> tuple[Spacing | None, str | None]:
        """The spacing that applies and where it comes from, reading no more than the image's header."""
        if case.spacing or case.problem:
            return _spacing(case, None, None, self.settings)
        header = image_info(case.path)
        return _spacing(case, header.spacing, header.spacing_source, self.settings)

    def image(self, case: Case) -> Image:
        return load_image(case, self.settings)

    def oriented(self, case: Case) -> tuple[Image, np.ndarray]:
        """The image and points as a model sees them."""
        check_image(case)
        image = self.image(case)
        if case.mirrored:
            return mirror_image(image), mirror_points(case.points, image.pixels.shape[1])
        return image, case.points


def load_image(case: Case, settings: Settings) -> Image:
    image = read_image(case.path, frame=case.frame)
    return Image(image.pixels, *_spacing(case, image.spacing, image.spacing_source, settings))


def check_image(case: Case) -> None:
    if case.fingerprint not in (None, fingerprint(case.path)):
        raise InputError(f"{case.path}: {REPLACED}")


def mirror_image(image: Image) -> Image:
    return Image(image.pixels[:, ::-1], image.spacing, image.spacing_source)


def mirror_points(points: np.ndarray, width: int) -> np.ndarray:
    return points * (1, -1) + (0, width - 1)


def _spacing(
    case: Case, in_file: Spacing | None, source: str | None, settings: Settings
) -> tuple[Spacing | None, str | None]:
    if case.spacing:
        return case.spacing, case.spacing_source
    if in_file:
        return in_file, source
    return settings.spacing, "typed" if settings.spacing else None
