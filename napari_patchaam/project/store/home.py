"""A project's own folder: where it is, who has it open, and its files."""

import errno
import hashlib
import os
import shutil
import stat
import tempfile
import uuid
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath

import filelock
import platformdirs

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.atomic import naming, write_whole
from napari_patchaam.formats.importing.folders import IGNORE_MARKER, file_name
from napari_patchaam.formats.storage import project_file
from napari_patchaam.formats.storage.project_file import CaseFile, NewerVersion, ProjectFile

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

    @property
    def exists(self) -> bool:
        return any((self.path / name).exists() for name in PROJECT_FILES)

    def model(self, model_id: str) -> Path:
        return self.models / f"{model_id}.paam"

    def lock(self) -> filelock.BaseFileLock:
        """PermissionError if this user may not change the project."""
        for folder in (self.path, self.cases, self.models):
            _make_like_parent(folder)
            _try_writing(folder)
        lock = claim(self.path / "lock", "this project is already open in another window")
        with suppress(OSError):
            for folder in (self.path, self.cases, self.models):
                for draft in folder.glob(".*.tmp"):  # left by a process that was killed while saving
                    draft.unlink()
            (self.path / IGNORE_MARKER).touch(exist_ok=False)
        return lock

    def read(self, problems: list[InputError]) -> ProjectFile:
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
            problems.extend(InputError(f"{error.cause}; its copy was used", error.path) for error in errors)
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
        _make_like_parent(folder := self.path / "set-aside")
        names = (folder / f"{Path(file).stem}{f' ({number})' * (number > 1)}.json" for number in count(1))
        return (self.cases / file).replace(next(name for name in names if not name.exists()))


class Busy(InputError):
    """Another process holds the lock."""


def claim(path: Path, refusal: str) -> filelock.BaseFileLock:
    """A lock that is held. The system lets go of it when the process ends, however it ends."""
    # Whoever may write to the folder may take the lock, whoever made it.
    lock = filelock.FileLock(path, timeout=0, mode=path.parent.stat().st_mode & 0o666, thread_local=False)
    try:
        with naming(path):
            lock.acquire()
    except filelock.Timeout:
        raise Busy(refusal, path.parent) from None
    return lock


def find_home(folder: Path, create: bool) -> Home:
    """Beside the images; or among the user's data if the folder has no project and is, or once was, read-only."""
    beside = folder / HOME_NAME
    root = platformdirs.user_data_path("napari-patchaam", appauthor=False) / "projects"
    away = root / f"{file_name(folder.name)}-{digest_of(str(folder))}"
    shared = Home(beside).exists
    private = away if os.path.isdir(away) else None  # noqa: PTH112 (False where it may not be looked at)
    if private is None and not (shared and os.access(beside, os.W_OK)):
        private = next((home for home in root.glob("*") if _has_moved_to(home, folder)), None)
    if shared and not (private and _has_own_work(Home(private), Home(beside))):
        return Home(beside)
    if private == away or not create:
        return Home(private or beside)
    if not shared and _can_write(beside):
        if private:  # a copy of the images; the drive that they came from may yet come back
            _copy_files(private, beside)
        return Home(beside)
    if private:
        private.rename(away)
    away.mkdir(parents=True, exist_ok=True)
    write_whole(away / "folder.txt", str(folder).encode())
    return Home(away)


def project_folder_of(image: Path) -> Path:
    """The nearest folder above it that has a project, or else its own."""
    return next((folder for folder in image.parents if find_home(folder, create=False).exists), image.parent)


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


def is_refusal(error: OSError) -> bool:
    return error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)


def _can_write(folder: Path) -> bool:
    try:
        _make_like_parent(folder)
        _try_writing(folder)
    except OSError as error:
        if is_refusal(error):
            return False
        raise
    return True


def _try_writing(folder: Path) -> None:
    with naming(folder):
        tempfile.TemporaryFile(dir=folder).close()


def _make_like_parent(folder: Path) -> None:
    """Whoever may write to the images' folder may work in its project, whatever its maker's umask."""
    if not folder.is_dir():
        folder.mkdir()
        parent = folder.parent.stat().st_mode
        with suppress(OSError):  # Some network drives have no such permissions.
            folder.chmod(folder.stat().st_mode | (0 if parent & stat.S_ISVTX else parent & 0o077))


def _has_own_work(private: Home, shared: Home) -> bool:
    """Whether a project among the user's data holds hand work that the folder's own lacks."""
    copied = max((file.stat().st_mtime_ns for file in private.path.glob("folder.txt")), default=0)
    for file in private.cases.glob("*.json"):
        twin, changed = shared.cases / file.name, file.stat().st_mtime_ns
        if twin.exists() and (
            twin.read_bytes() == file.read_bytes() or changed <= min(copied, twin.stat().st_mtime_ns)
        ):
            continue
        with suppress(InputError):
            if project_file.read(file, CaseFile).has_own_work:
                return True
    return False


def _copy_files(source: Path, target: Path) -> None:
    """Without the source's read-only permissions, and with the project's own files last."""
    for file in sorted(filter(Path.is_file, source.rglob("*")), key=lambda file: file.name in PROJECT_FILES):
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if file.name != "folder.txt":
            write_whole(copy, file.read_bytes())


def _has_moved_to(home: Path, folder: Path) -> bool:
    """Whether this project's read-only images are now in `folder`, as when a drive gets another letter."""
    try:
        if Path((home / "folder.txt").read_text(encoding="utf-8")).exists():
            return False
        record = project_file.read(next(Home(home).cases.glob("*.json")), CaseFile)
        return fingerprint(folder / record.image) == record.fingerprint
    except OSError, InputError, StopIteration:
        return False
