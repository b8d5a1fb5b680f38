"""Bringing in the landmark files that lie among the images. They are only ever read."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.image.image import Spacing
from napari_patchaam.formats.importing.annotations import (
    Annotation,
    Annotations,
    file_digest,
    guess_template,
    load_annotations,
    objects_per_image,
)
from napari_patchaam.formats.importing.markings import observers_by_folder
from napari_patchaam.formats.landmarks.conventions import AS_THE_FORMAT_HAS_IT, Conventions, Unsettled
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.landmarks.records import NotLandmarks
from napari_patchaam.formats.landmarks.registry import read_file
from napari_patchaam.formats.template import Template

from . import edits
from .case import Case
from .catalogue import Catalogue
from .index import Stamp, stamp
from .roster import Roster


def find_template(catalogue: Catalogue, conventions: Conventions | None) -> Template | None:
    """For a folder that is opened without one."""
    if path := _template_in(catalogue.folder):
        return Template.load(path)
    guess = guess_template(catalogue.landmark_files, conventions or AS_THE_FORMAT_HAS_IT)
    try:
        above = Template.load(path) if (path := _template_in(catalogue.folder.parent)) else None
    except InputError, OSError:
        return guess
    # The folder above may hold other studies too.
    return above if above and (guess is None or set(guess.landmarks) <= set(above.landmarks)) else guess


def _template_in(folder: Path) -> Path | None:
    """In any letter case, as on Windows and macOS; lower case first."""
    return max((path for path in folder.glob("[tT]*") if path.name.lower() == "template.json"), default=None)


@dataclass
class Sources:
    catalogue: Catalogue
    roster: Roster
    case_of: Callable[[str], Case]
    first_observer: str
    objects_per_image: str = "one"
    """As far as the files show."""
    problems: list[InputError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    others: list[InputError] = field(default_factory=list)
    """Files that seem to hold no landmarks, and why."""
    undecided: dict[Path, None] = field(default_factory=dict)
    """Files that cannot say how their coordinates are meant, and wait for the user to."""

    def explain_lack_of_template(self) -> None:
        for path in self.catalogue.landmark_files:
            try:
                read_file(path)
            except NotLandmarks as error:
                self.others.append(error)
            except InputError as error:
                self.problems.append(error)
            else:
                self.problems.append(InputError("its landmarks' names make no template; give one", path))
            self.undecided[path] = None

    def changed_cases(
        self, template: Template, conventions: Conventions | None, spacing: Spacing | None, progress: Progress | None
    ) -> Iterator[Case]:
        """The cases whose file is new or has changed. Work done in the project is never replaced."""
        catalogue, chosen = self.catalogue, conventions not in (None, AS_THE_FORMAT_HAS_IT)
        versions = {file: self._version(file) for file in catalogue.landmark_files}
        files = [file for file in versions if chosen or not self._is_taken(file, *versions[file])]
        if not files:
            return
        followers, remembered = self._followers(files), {}
        for file, ids in followers.items():
            recorded = (self.case_of(id).source_conventions for id in ids)
            if known := next(filter(None, recorded), None):
                remembered[file] = known
        loaded = load_annotations(
            files,
            catalogue.images.values(),
            template,
            conventions or AS_THE_FORMAT_HAS_IT,
            root=catalogue.folder,
            remembered=remembered,
            observers=self._observers(),
            spacing=spacing,
            progress=progress,
        )
        self.problems, self.notes, self.others = list(loaded.problems), list(loaded.notes), loaded.others
        supplied, self.objects_per_image = defaultdict(list), objects_per_image(loaded.found)
        for done, found in enumerate(loaded.found):
            if progress:
                progress(done, len(loaded.found))
            case = self.case_of(self._id(found))
            if found.open and conventions is None and found.source not in remembered:
                if not case.has_hand_work or (case.as_imported and self._has_changed(case, found)):
                    self.undecided[found.source] = None
                continue
            supplied[found.source].append(case.id)
            try:
                if chosen or found.digest != case.source_digest or (case.as_imported and not case.source_conventions):
                    yield from self._following(case, found, template, chosen)
            except InputError as error:
                self.problems.append(error.within(found.source))
        yield from self._withdrawn(followers, loaded, versions)
        self._settle(files, supplied, versions, loaded)

    def _following(self, case: Case, found: Annotation, template: Template, chosen: bool) -> Iterator[Case]:
        source, accepted = self.catalogue.relative(found.source), found.provenance.accepted
        differs = not np.allclose(found.points, case.points, rtol=0, atol=1e-3, equal_nan=True)
        if case.has_hand_work and (reason := self._reason_to_keep(case, found)):
            if differs and not found.open:
                self.notes.append(f"{found.source}: not brought in, as {self._name(case.id)} {reason}")
            return
        # Where the conventions were not recorded, only a point that has stayed shows that they were the usual ones.
        unrecorded = case.has_hand_work and case.source_conventions is None and not chosen
        if unrecorded and not edits.shares_a_point(case, found.points):
            if self._has_changed(case, found):
                self.undecided[found.source] = None
                name = self._name(case.id)
                raise InputError(f"it has changed, but how it was read is not recorded; import it again for {name}")
            return
        # The file cannot know a landmark by a name that it was given later.
        unknown = np.isnan(found.points[:, 0]) & (np.array(case.keys) != template.landmarks) & case.has_hand_work
        states = np.where(unknown, case.states, found.provenance.states)
        points = np.where(unknown[:, None], case.points, found.points)
        whole = replace(found, points=points, provenance=replace(found.provenance, states=states))
        followed = edits.bring_in(case, whole, source, f"file {source}")
        if accepted and not differs and case.accepted_at:
            followed = followed.changed(accepted_by=case.accepted_by, accepted_at=case.accepted_at)
        yield followed

    def _name(self, id: str) -> str:
        return self.roster.summaries[id].case

    def _reason_to_keep(self, case: Case, found: Annotation) -> str | None:
        if not case.as_imported:
            return "was worked on in the project"
        source, status = self.catalogue.folder / str(case.source), found.provenance.status
        demoted = status is Status.PREDICTED or (case.status is Status.ACCEPTED and status is not Status.ACCEPTED)
        if demoted or (source != found.source and source.exists()):
            return f"has {case.status} landmarks from {case.source}"
        return None

    def _withdrawn(
        self, followers: dict[Path, list[str]], loaded: Annotations, versions: dict[Path, tuple[Stamp, str]]
    ) -> Iterator[Case]:
        """Cases that their file has dropped. They keep their points, and are accepted again if it takes them back."""
        marked = {(each.source, self._id(each)) for each in (*loaded.found, *loaded.outranked)}
        sound = {source for source, _ in marked}
        for file, ids in followers.items():
            for id in ids if file in sound else ():
                summary, digest = self.roster.summaries[id], versions[file][1]
                if (
                    (file, id) not in marked
                    and summary.as_imported
                    and summary.trains
                    and summary.source_digest != digest
                ):
                    self.notes.append(f"{file}: it no longer marks {self._name(id)}, so that is no longer accepted")
                    yield edits.unaccept(self.case_of(id)).changed(as_imported=True, source_digest=digest)

    def _settle(
        self,
        files: list[Path],
        supplied: dict[Path, list[str]],
        versions: dict[Path, tuple[Stamp, str]],
        loaded: Annotations,
    ) -> None:
        """Note the files that need not be read again, and those that wait for a choice."""
        came_in = defaultdict(list)
        for id, summary in self.roster.summaries.items():
            came_in[summary.source_digest].append(id)
        unsettled = [each for each in self.problems if isinstance(each, Unsettled) and each.setting != "match"]
        waiting = {Path(str(problem.path)): None for problem in unsettled}
        # Without the index, a file that came in before its landmarks were renamed looks faulty. It is not.
        for file in set(files).difference(supplied, waiting):
            if versions[file][1] in came_in:
                supplied[file] = came_in[versions[file][1]]
        renamed = set(supplied).difference(found.source for found in loaded.found)
        self.problems = [problem for problem in self.problems if Path(str(problem.path)) not in renamed]
        self.undecided |= waiting
        if not self.problems and supplied:  # The rest hold no landmarks.
            supplied |= {file: [] for file in set(files).difference(supplied, (f.source for f in loaded.found))}
        troubled = {Path(str(problem.path)) for problem in self.problems}
        for file in set(supplied).difference(troubled):
            self.catalogue.index.sources[self.catalogue.relative(file)] = *versions[file], supplied[file]

    def _followers(self, files: list[Path]) -> dict[Path, list[str]]:
        """The cases that came from each of these files."""
        by_name, followers = {self.catalogue.relative(file): file for file in files}, defaultdict(list)
        for id, summary in self.roster.summaries.items():
            if summary.source in by_name:
                followers[by_name[summary.source]].append(id)
        return followers

    def _has_changed(self, case: Case, found: Annotation) -> bool:
        return case.source == self.catalogue.relative(found.source) and case.source_digest != found.digest

    def _id(self, found: Annotation) -> str:
        case = self.catalogue.id_of(self.catalogue.relative(found.image), found.frame)
        return self.roster.marking_for(case, found.identity, self.first_observer)

    def _observers(self) -> dict[Path, str]:
        """A folder whose files came in before it had a sibling stays the first observer's."""
        observers = observers_by_folder(self.catalogue.landmark_files, self.catalogue.images.values())
        sources = {each.source for each in self.roster.summaries.values() if not each.observer and each.has_hand_work}
        firsts = {file.parent for file in observers if self.catalogue.relative(file) in sources}
        return {file: name for file, name in observers.items() if file.parent not in firsts}

    def _version(self, file: Path) -> tuple[Stamp, str]:
        try:
            now, known = stamp(file), self.catalogue.index.sources.get(self.catalogue.relative(file))
            return now, known[1] if known and known[0] == now else file_digest(file)
        except OSError:  # reading its landmarks will say why
            return (0, 0), ""

    def _is_taken(self, file: Path, now: Stamp, digest: str) -> bool:
        name, sources, summaries = self.catalogue.relative(file), self.catalogue.index.sources, self.roster.summaries
        if name not in sources or sources[name][1] != digest:
            return False
        ids = sources[name][2]
        sources[name] = now, digest, ids
        return all(id in summaries and summaries[id].file for id in ids)
