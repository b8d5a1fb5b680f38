"""A project as workers may see it: safe to use from any thread, whatever the user does meanwhile."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Calibration, Image
from napari_patchaam.formats.images.pixels import negative
from napari_patchaam.formats.images.reading import image_info, read_image
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.storage import project_file
from napari_patchaam.formats.storage.migration import on_upright_image
from napari_patchaam.formats.storage.project_file import (
    CaseDetails,
    CaseFacts,
    CaseFile,
    Comparison,
    ProjectFile,
    Settings,
)
from napari_patchaam.formats.template import Template

from .case import Case, Summary, Trouble, blank_record
from .facts import NO_FACTS, group_names
from .home import Home, fingerprint
from .references import mean_of, training_references

FIRST_OBSERVER = "first observer"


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

    @property
    def comparison(self) -> Comparison:
        return self.content.comparison

    @property
    def covariate_names(self) -> tuple[str, ...]:
        return self.content.study.covariates

    def case_of(self, id: str) -> str:
        """The id of the image or frame, from that or from the id of one of its markings."""
        return self.summaries[id].case if id in self.summaries else id

    def facts(self, id: str) -> CaseFacts:
        return self.content.study.cases.get(self.case_of(id), NO_FACTS)

    def covariates(self, id: str) -> dict[str, str]:
        """Those that have a value."""
        values = self.facts(id).covariates
        return {name: values[name] for name in self.covariate_names if name in values}

    def note(self, id: str) -> str:
        return self.facts(id).note

    def exclusion(self, id: str) -> str | None:
        """Why the case is excluded, if it is."""
        return self.facts(id).exclusion or None

    def study_group(self, id: str) -> str | None:
        return self.group_names.get(self.facts(id).covariates.get(self.comparison.by or "", ""))

    @cached_property
    def group_names(self) -> dict[str, str]:
        return group_names(self.content.study, self.comparison.by)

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
        if record.image != summary.image:
            record = record.model_copy(update={"image": summary.image})
        return on_upright_image(record, self.folder / record.image)

    def case(self, id: str) -> Case:
        keys, problem = self.content.naming.keys, self.summaries[id].problem
        return Case.from_record(self.record(id), id, self.folder, keys, problem=problem, revision=self.revision)

    def rivals(self, id: str) -> list[Case]:
        """What the case's other files hold."""
        records = (self.record(id, (self.home.cases / file).read_bytes()) for file in self.summaries[id].rivals)
        return [Case.from_record(record, id, self.folder, self.content.naming.keys) for record in records]

    def cases(self, status: Status | None = None) -> Iterator[Case]:
        cases = (self.case(id) for id, summary in self.summaries.items() if status in (None, summary.status))
        return (case for case in cases if status in (None, case.status))

    def training_cases(self) -> list[Case]:
        """The reference of each object."""
        references = (mean_of([*map(self.case, ids)]) for ids in training_references(self.summaries).values())
        return [case for case in references if case.status is Status.ACCEPTED and case.placed.any()]

    def observer_name(self, observer: str) -> str:
        return observer or self.settings.annotator or FIRST_OBSERVER

    def object_name(self, id: str) -> str:
        """Empty where an image has just one."""
        summary = self.summaries[id]
        numbered = self.template.objects_per_image == "many" or summary.object > 1
        return str(summary.side or (summary.object if numbered else ""))

    def title(self, id: str) -> str:
        return ", ".join(filter(None, [self.summaries[id].case, self.object_name(id)]))

    def calibration(self, case: Case) -> Calibration:
        """The one that applies, reading no more than the image's header."""
        in_file = Calibration() if case.spacing or case.problem else image_info(case.path, case.frame).calibration
        return _applying(case, in_file, self.settings)

    def expected_error(self, marking: CaseDetails) -> str:
        """Of its last fit, with the unit. Empty if that says nothing, as for an accepted marking or a mere guess."""
        if marking.expected_error is None or marking.status is Status.ACCEPTED or not marking.found:
            return ""
        try:
            in_file = _stated_calibration(self.folder / marking.image, marking.frame, marking.fingerprint)
        except InputError, OSError:
            return ""
        calibration = _applying(marking, in_file, self.settings)
        return f"{marking.expected_error * min(calibration.pixel):.1f} {calibration.unit}"

    def image(self, case: Case) -> Image:
        return load_image(case, self.settings)

    def oriented(self, case: Case) -> tuple[Image, np.ndarray]:
        """The image and points as a model sees them."""
        check_image(case)
        image = self.image(case)
        mirror = case.mirror(image.pixels.shape[1])
        return mirror.image(image), mirror.points(case.points)


def load_image(case: Case, settings: Settings) -> Image:
    image = read_image(case.path, frame=case.frame)
    image = negative(image) if case.inverted else image
    return Image(image.pixels, _applying(case, image.calibration, settings))


def oriented_points(case: Case) -> np.ndarray:
    """As a model sees them, reading no more than the image's header."""
    return case.mirror(image_info(case.path).shape[1]).points(case.points) if case.mirrored else case.points


def check_image(case: Case) -> None:
    if case.fingerprint not in (None, fingerprint(case.path)):
        raise InputError(Trouble.REPLACED, case.path)


@lru_cache(maxsize=1024)
def _stated_calibration(path: Path, frame: int, fingerprint: str | None) -> Calibration:
    """A list asks at every repaint. The fingerprint tells a replaced image from the one before."""
    return image_info(path, frame).calibration


def _applying(case: CaseDetails, in_file: Calibration, settings: Settings) -> Calibration:
    if case.calibration:
        return case.calibration
    if in_file.spacing or not settings.spacing:
        return in_file
    height, width = settings.spacing
    # One typed size cannot be meant to overrule the shape that a file gives its pixels.
    return Calibration((height * in_file.aspect if height == width else height, width), "mm", settings.spacing_source)
