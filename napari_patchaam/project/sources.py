"""Bringing in the landmark files that lie among the images. They are only ever read."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..formats.annotations import Annotation, guess_template, load_annotations
from ..formats.records import Conventions
from ..formats.template import Template
from . import edits
from .case import Case
from .catalogue import Catalogue, Progress
from .index import Stamp, stamp


def find_template(catalogue: Catalogue) -> Template | None:
    """For a folder that is opened without one."""
    if path := _template_in(catalogue.folder):
        return Template.load(path)
    guess = guess_template(catalogue.landmark_files)
    try:
        above = Template.load(path) if (path := _template_in(catalogue.folder.parent)) else None
    except (InputError, OSError):
        return guess
    # The folder above may hold other studies too.
    return above if above and (guess is None or set(guess.landmarks) <= set(above.landmarks)) else guess


def _template_in(folder: Path) -> Path | None:
    """In any letter case, as on Windows and macOS; lower case first."""
    return max((path for path in folder.glob("[tT]*") if path.name.lower() == "template.json"), default=None)


@dataclass
class Sources:
    catalogue: Catalogue
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    undecided: list[Path] = field(default_factory=list)
    """Files that cannot say how their coordinates are meant, and wait for the user to."""

    def changed_cases(
        self,
        case_of: Callable[[str], Case],
        template: Template,
        conventions: Conventions | None,
        spacing: tuple[float, float] | None,
        progress: Progress | None,
    ) -> Iterator[Case]:
        """The cases that a new or changed file has points for. Work done in the project is never replaced."""
        catalogue, chosen = self.catalogue, conventions not in (None, Conventions())
        versions = {file: self._version(file) for file in catalogue.landmark_files}
        files = [file for file in versions if chosen or not self._is_taken(file, *versions[file])]
        if not files:
            return
        images = list(catalogue.images.values())
        loaded = load_annotations(
            files, images, template, conventions or Conventions(), spacing=spacing, progress=progress
        )
        self.problems, self.notes = list(loaded.problems), list(loaded.notes)
        supplied, undecided = defaultdict(list), []
        for done, found in enumerate(loaded.found):
            if progress:
                progress(done, len(loaded.found))
            case = case_of(catalogue.id_of(catalogue.relative(found.image), found.frame))
            source, digest = catalogue.relative(found.source), versions[found.source][1]
            if found.open and conventions is None:
                if not case.has_hand_work:
                    undecided.append(found.source)
                continue
            supplied[found.source].append(case.id)
            if digest == case.source_digest and not chosen:
                continue
            if case.has_hand_work and (reason := self._reason_to_keep(case, found)):
                if not (found.open or np.allclose(found.points, case.points, atol=1e-3, equal_nan=True)):
                    self.notes.append(f"{found.source}: not brought in, as {case.id} {reason}")
                continue
            # The file cannot know a landmark by a name that it was given later.
            unknown = np.isnan(found.points) & (np.array(case.keys) != template.landmarks)[:, None]
            points = np.where(unknown & case.has_hand_work, case.points, found.points)
            try:
                case = edits.bring_in(case, points, accepted_by=f"file {source}", predicted=found.predicted)
            except InputError as error:
                self.problems.append(str(error))
            else:
                yield case.changed(source=source, source_digest=digest)
        self.undecided = list(dict.fromkeys(undecided))
        # Without the index, a file that came in before its landmarks were renamed looks faulty. It is not.
        came_in = defaultdict(list)
        for id, summary in catalogue.summaries.items():
            came_in[summary.source_digest].append(id)
        settled = {file for file in files if file not in supplied and versions[file][1] in came_in}
        supplied |= {file: came_in[versions[file][1]] for file in settled}
        self.problems = [line for line in self.problems if Path(line.partition(": ")[0]) not in settled]
        if not self.problems:  # the rest hold no landmarks, and need not be read at every opening
            supplied |= {file: [] for file in set(files).difference(supplied, (f.source for f in loaded.found))}
        troubled = {problem.partition(": ")[0] for problem in self.problems}
        for file, ids in supplied.items():
            if str(file) not in troubled:
                catalogue.index.sources[catalogue.relative(file)] = *versions[file], ids

    def _reason_to_keep(self, case: Case, found: Annotation) -> str | None:
        if case.accepted_by != f"file {case.source}":
            return "was worked on in the project"
        source = self.catalogue.folder / str(case.source)
        is_prediction = found.predicted or edits.predicted_points(found.points).any()
        if is_prediction or (source != found.source and source.exists()):
            return f"has accepted landmarks from {case.source}"
        return None

    def _version(self, file: Path) -> tuple[Stamp, str]:
        try:
            now, known = stamp(file), self.catalogue.index.sources.get(self.catalogue.relative(file))
            return now, known[1] if known and known[0] == now else hashlib.sha256(file.read_bytes()).hexdigest()[:16]
        except OSError:  # reading its landmarks will say why
            return (0, 0), ""

    def _is_taken(self, file: Path, now: Stamp, digest: str) -> bool:
        name, sources, summaries = self.catalogue.relative(file), self.catalogue.index.sources, self.catalogue.summaries
        if name not in sources or sources[name][1] != digest:
            return False
        ids = sources[name][2]
        sources[name] = now, digest, ids
        return all(id in summaries and summaries[id].file for id in ids)
