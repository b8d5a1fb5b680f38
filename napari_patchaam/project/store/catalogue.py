"""Matching a folder's images with a project's case files, through renames, removals and damage."""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.formats.images.pixels import NotAnImage
from napari_patchaam.formats.images.reading import frame_count
from napari_patchaam.formats.importing.folders import scan_folder
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.storage import project_file
from napari_patchaam.formats.storage.project_file import CaseFile, NewerVersion

from .case import Summary, Trouble, case_id, marking_id
from .file_names import name_fault
from .home import Home, fingerprint
from .index import Index, Stamp, stamp


@dataclass
class Catalogue:
    folder: Path
    home: Home
    read_only: bool
    index: Index
    cases: dict[str, Summary] = field(default_factory=dict)
    """A blank marking of each image or frame, in natural order."""
    summaries: dict[str, Summary] = field(default_factory=dict)
    """The markings that have a file."""
    images: dict[str, Path] = field(default_factory=dict)
    landmark_files: list[Path] = field(default_factory=list)
    renamed: list[str] = field(default_factory=list)
    """Cases whose files still hold their image's former name."""
    new_ids: dict[str, str] = field(default_factory=dict)
    """The id that each of those cases has now, by its former one."""
    problems: list[InputError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def scan(self, progress: Progress | None = None) -> None:
        contents = scan_folder(self.folder, skip=[self.home.path])
        self.problems += contents.problems
        self.images = self._by_name(contents.images)
        self.landmark_files = list(self._by_name(contents.landmark_files).values())
        files = [e for e in os.scandir(self.home.cases) if _is_case_file(e.name)] if self.home.cases.is_dir() else []
        known, self.index = self.index, Index.empty()
        self.index.sources = dict(known.sources)
        total = len(self.images) + len(files)
        for done, (name, path) in enumerate(list(self.images.items())):
            if progress and done % 64 == 0:
                progress(done, total)
            self._list_image(name, path, known)
        for done, entry in enumerate(files, len(self.images)):
            if progress and done % 64 == 0:
                progress(done, total)
            self._list_case_file(entry, known)
        self._match()

    def relative(self, path: Path) -> str:
        # Path.relative_to would take most of the time that a large project needs to open.
        return str(path).removeprefix(str(self.folder)).lstrip(os.sep).replace(os.sep, "/")

    def id_of(self, image: str, frame: int) -> str:
        return case_id(image, frame, self.index.images[image][1] if image in self.index.images else 1)

    def _by_name(self, paths: list[Path]) -> dict[str, Path]:
        named = {self.relative(path): path for path in paths}
        faults = {name: fault for name in named if (fault := name_fault(name))}
        self.problems += faults.values()
        return {name: path for name, path in named.items() if name not in faults}

    def _list_image(self, name: str, path: Path, known: Index) -> None:
        try:
            now, before = stamp(path), known.images.get(name)
            self.index.images[name] = before if before and before[0] == now else (now, frame_count(path), None)
        except NotAnImage as error:
            self.notes.append(str(error))
            del self.images[name]
            return
        except (InputError, OSError) as error:
            problem = InputError.of(error, path)
            self.problems.append(problem)
            self.cases[name] = Summary(case=name, image=name, status=Status.NEW, problem=problem.cause)
            return
        frames = self.index.images[name][1]
        for frame in range(frames):
            id = case_id(name, frame, frames)
            self.cases[id] = Summary(case=id, image=name, frame=frame, status=Status.NEW)

    def _list_case_file(self, entry: os.DirEntry, known: Index) -> None:
        now, before = stamp(entry), known.cases.get(entry.name)
        if before and before[0] == now:
            self.index.cases[entry.name] = before
            return
        try:
            self.index.cases[entry.name] = now, Summary.of(project_file.read(Path(entry), CaseFile), entry.name)
        except NewerVersion:
            raise
        except InputError as error:
            self._set_aside(entry.name, error)

    def _set_aside(self, file: str, damage: InputError) -> None:
        kept = "" if self.read_only else f"; it is kept as {self.home.set_aside(file)}"
        self.problems.append(InputError(damage.cause + kept, damage.path))

    def _fingerprint(self, image: str) -> str | None:
        if image not in self.index.images:
            return None
        now, frames, known = self.index.images[image]
        if known is None:
            with suppress(OSError):
                known = fingerprint(self.images[image])
            self.index.images[image] = now, frames, known
        return known

    def _match(self) -> None:
        """Give each case file its image: the one it names, or else the one with the content it was made on."""
        strays = []
        for _, summary in sorted(self.index.cases.values(), key=_precedence, reverse=True):
            now = self._fingerprint(summary.image)
            if now is not None and summary.fingerprint in (None, now):
                self._attach(summary)
            else:
                strays.append(summary)
        if not strays:
            return
        by_size = defaultdict(list)
        for image, ((size, _), _, _) in self.index.images.items():
            by_size[str(size)].append(image)
        by_content = defaultdict(list)
        for wanted in {(stray.fingerprint or "").partition("-")[0] for stray in strays}:
            for image in by_size[wanted]:
                by_content[self._fingerprint(image)].append(image)
        lost, marked = [], {summary.case for summary in self.summaries.values()}
        for stray in strays:
            places = (self.cases.get(self.id_of(image, stray.frame)) for image in by_content[stray.fingerprint])
            unmarked = (place for place in places if place and place.case not in marked)
            if free := next((place for place in unmarked if marking_id(place.case, stray) not in self.summaries), None):
                self.renamed.append(self._attach(stray.changed(image=free.image)))
                self.new_ids[stray.image + free.case.removeprefix(free.image)] = free.case
            else:
                lost.append(stray)
        for stray in lost:
            self._keep(stray)

    def _attach(self, summary: Summary, case: str | None = None) -> str:
        summary = summary.changed(case=case or self.id_of(summary.image, summary.frame))
        id = marking_id(summary.case, summary)
        first = self.summaries.setdefault(id, summary)
        if first is summary:
            return id
        if _supersedes(summary, first):
            self.summaries[id] = summary.changed(rivals=first.rivals, problem=first.problem)
            self._retire(first)
        elif self._adds_work(summary, first):
            self.summaries[id] = first.changed(rivals=(*first.rivals, summary.file), problem=Trouble.CONTESTED)
            self.problems.append(
                InputError(f"{Trouble.CONTESTED}; choose one in the viewer", self.folder / first.image)
            )
        else:
            self._retire(summary)
        return id

    def _adds_work(self, summary: Summary, first: Summary) -> bool:
        known = [first, *(self.index.cases[file][1] for file in first.rivals)]
        return summary.has_own_work and not any(
            each.work == summary.work or _supersedes(each, summary) for each in known
        )

    def _retire(self, summary: Summary) -> None:
        self.index.cases.pop(str(summary.file))
        if not self.read_only:
            kept = self.home.set_aside(str(summary.file))
            self.notes.append(f"{kept}: a second file for {summary.case}, with no other hand work, was set aside")

    def _keep(self, stray: Summary) -> None:
        """List a case whose image is not there, so that its points are still in view and return with the image."""
        case = self.id_of(stray.image, stray.frame)
        place = self.cases.get(case)
        if marking_id(case, stray) in self.summaries:  # another case's image was renamed to this name
            case, place = f"{case} ({stray.fingerprint})", None
        if place is None and not stray.has_hand_work:
            return
        problem = Trouble.GONE if place is None else place.problem or Trouble.REPLACED
        self.cases.setdefault(case, Summary(case=case, image=stray.image, status=Status.NEW, problem=problem))
        self._attach(stray.changed(problem=None if stray.status is Status.NEW else problem), case)
        if stray.has_hand_work:
            self.problems.append(
                InputError(f"{problem}; its landmarks are kept but do not train", self.folder / stray.image)
            )


def _supersedes(later: Summary, earlier: Summary) -> bool:
    """Whether one is the other's work, carried on by the same person."""
    names = {later.accepted_by, earlier.accepted_by} - {None}
    return earlier.edition in later.earlier and len(names) < 2


def _precedence(entry: tuple[Stamp, Summary]) -> tuple[bool, int, int]:
    """Among several files for one case, as when two copies of a project are merged. The newest breaks a tie."""
    (_, modified), summary = entry
    return summary.has_own_work, {Status.EDITED: 1, Status.ACCEPTED: 2}.get(summary.status, 0), modified


def _is_case_file(name: str) -> bool:
    return name.endswith(".json") and not name.startswith(".")
