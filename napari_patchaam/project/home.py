"""A project's own folder: where it is, who has it open, and its files."""

import errno
import hashlib
import os
import shutil
import tempfile
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import filelock
import platformdirs

from ..core.errors import InputError
from ..formats import project_file
from ..formats.atomic import write_whole
from ..formats.folders import IGNORE_MARKER, file_name
from ..formats.project_file import CaseFile, NewerVersion, ProjectFile
from .case import digest_of

HOME_NAME = "patchaam-project"
PROJECT_FILES = ("project.json", "project.copy.json")


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def cases(self) -> Path:
        return self.path / "cases"

    @property
    def models(self) -> Path:
        return self.path / "models"

    @property
    def index(self) -> Path:
        return self.path / "index.json"

    def model(self, model_id: str) -> Path:
        return self.models / f"{model_id}.paam"

    def lock(self) -> filelock.BaseFileLock:
        lock = claim(self.path / "lock", f"{self.path}: this project is already open in another window")
        for folder in (self.path, self.cases, self.models):
            folder.mkdir(exist_ok=True)
            for draft in folder.glob(".*.tmp"):  # left by a process that was killed while saving
                draft.unlink()
        (self.path / IGNORE_MARKER).touch()
        return lock

    def read(self, problems: list[str]) -> ProjectFile:
        errors = []
        for name in PROJECT_FILES:
            try:
                content = project_file.read(self.path / name, ProjectFile)
            except FileNotFoundError:
                continue
            except NewerVersion:
                raise
            except InputError as error:
                errors.append(error)
                continue
            problems.extend(f"{error}; its copy was used" for error in errors)
            return content
        if errors:
            raise errors[0]
        return ProjectFile(version=ProjectFile.VERSION)

    def write(self, content: ProjectFile) -> None:
        # Every case depends on this one file, so there are two of it.
        for name in PROJECT_FILES:
            write_whole(self.path / name, project_file.encode(content))

    def remove_if_unused(self) -> None:
        """Leave no litter in a folder that was opened by mistake."""
        plumbing = {"lock", IGNORE_MARKER, self.index.name}
        with suppress(OSError):
            if all(path.name in plumbing or path in (self.cases, self.models) for path in self.path.rglob("*")):
                shutil.rmtree(self.path)

    def set_aside(self, file: str) -> Path:
        """Move a case file out of the way, for the user to rescue what they can."""
        (self.path / "set-aside").mkdir(exist_ok=True)
        return (self.cases / file).replace(self.path / "set-aside" / file)


def claim(path: Path, refusal: str) -> filelock.BaseFileLock:
    """A lock that is held. The system lets go of it when the process ends, however it ends."""
    lock = filelock.FileLock(path, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(refusal) from None
    return lock


def find_home(folder: Path, create: bool) -> Home:
    """Beside the images; or among the user's data if the image folder is, or once was, read-only."""
    beside = folder / HOME_NAME
    root = platformdirs.user_data_path("napari-patchaam", appauthor=False) / "projects"
    away = root / f"{file_name(folder.name)}-{digest_of(str(folder))}"
    if away.is_dir():
        return Home(away)
    writable = _can_write(beside) if create else os.access(beside, os.W_OK)
    if writable and (beside / PROJECT_FILES[0]).exists():
        return Home(beside)
    moved = next((home for home in root.glob("*") if _has_moved_to(home, folder)), None)
    if not create:
        return Home(moved or beside)
    if writable:
        if moved:  # a copy of the images; the drive that they came from may yet come back
            _copy_files(moved, beside)
        return Home(beside)
    if not moved:
        root.mkdir(parents=True, exist_ok=True)
        moved = Path(tempfile.mkdtemp(dir=root))  # so that a copy which fails halfway is never taken for the project
        _copy_files(beside, moved)
    moved.rename(away)
    (away / "folder.txt").write_text(str(folder), encoding="utf-8")
    return Home(away)


def case_file_name(image: str) -> str:
    """Recognisable, yet unique even where letter case is ignored, and still valid once the image is renamed."""
    return f"{file_name(PurePosixPath(image).stem[:40])}-{uuid.uuid4().hex[:12]}.json"


def fingerprint(path: Path) -> str:
    """Tells one image file from another, from its size and samples spread through it."""
    size, digest = path.stat().st_size, hashlib.sha256()
    block, blocks = 2**14, 16
    with path.open("rb") as file:
        for offset in range(0, size, max(block, size // blocks)):
            file.seek(offset)
            digest.update(file.read(block))
    return f"{size}-{digest.hexdigest()[:16]}"


def _can_write(folder: Path) -> bool:
    try:
        folder.mkdir(exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            return False
        raise
    return True


def _copy_files(source: Path, target: Path) -> None:
    """Without the source's read-only permissions, and with the project's own files last."""
    for file in sorted(filter(Path.is_file, source.rglob("*")), key=lambda file: file.name in PROJECT_FILES):
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if file.name != "folder.txt":
            shutil.copyfile(file, copy)


def _has_moved_to(home: Path, folder: Path) -> bool:
    """Whether this project's read-only images are now in `folder`, as when a drive gets another letter."""
    try:
        if Path((home / "folder.txt").read_text(encoding="utf-8")).exists():
            return False
        record = project_file.read(next(Home(home).cases.glob("*.json")), CaseFile)
        return fingerprint(folder / record.image) == record.fingerprint
    except (OSError, InputError, StopIteration):
        return False
