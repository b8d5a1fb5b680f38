"""Finding images and landmark files in folders, and which image a landmark file means."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from natsort import natsorted, ns

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.text import listed
from napari_patchaam.formats.images.reading import IMAGE_ENDINGS, UNREAD_ENDINGS, is_image
from napari_patchaam.formats.landmarks.conventions import Unsettled
from napari_patchaam.formats.landmarks.identity import Identity, Side
from napari_patchaam.formats.landmarks.label_masks import MASK_ENDINGS
from napari_patchaam.formats.landmarks.records import UPLOAD_PREFIX
from napari_patchaam.formats.landmarks.registry import LANDMARK_ENDINGS, ending_of

MASK_FOLDERS = frozenset({"mask", "masks", "label", "labels", "segmentation", "segmentations"})
MASK_SUFFIX = re.compile(r"[ _.-](masks?|labels?|seg|segmentation|gt)$", re.IGNORECASE)
# What people add to an image's stem. It may be all of the name in a folder with one image.
SUFFIX = re.compile(r"(^|[ _.-])(landmarks?(_\w+)?|points|keypoints|lms?|annotations?|roi|roiset|results)$", re.I)
FRAME_SUFFIX = re.compile(r"(.*)_frame(\d+)")
OBJECT_SUFFIX = re.compile(r"_(?:(right|left)|object(\d+))$")
SYSTEM_FOLDERS = frozenset({"__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN"})
IMAGE_FOLDER = re.compile(r"(raw[ _-]?)?(images?|imgs?|photos?|pictures?|pics|scans|data|raw|png|jpe?g|tiff?|dicom)")
"""Names that say nothing about whose images a folder holds."""
IGNORE_MARKER = ".patchaam-ignore"
"""A subfolder with a file of this name holds our own output, not cases."""

Key = tuple[str, ...]


class Contents(NamedTuple):
    images: list[Path]
    landmark_files: list[Path]
    problems: list[InputError]
    """What may be part of the study, but cannot be read."""


def scan_folder(folder: str | Path, skip: Iterable[Path] = ()) -> Contents:
    """What is in and below a folder, in natural order and judged by name."""
    root, problems = Path(folder).resolve(), list[InputError]()
    seen = {root, *root.parents, *(Path(path).resolve() for path in skip)}

    def walk(parent: Path) -> Iterator[Path]:
        try:
            entries = natsorted(os.scandir(parent), key=lambda entry: entry.name, alg=ns.IGNORECASE)
        except OSError as error:
            problems.append(InputError.of(error, parent))
            return
        if parent != Path(folder) and any(entry.name == IGNORE_MARKER for entry in entries):
            return
        for entry in entries:
            if entry.name.startswith((".", "~$")) or entry.name in SYSTEM_FOLDERS:
                continue
            path = parent / entry.name
            if not entry.is_dir():
                yield path
            # A link is followed if it leads out of the root, to a folder that would not be listed anyway.
            elif (real := path.resolve()) not in seen and not (entry.is_symlink() and real.is_relative_to(root)):
                seen.add(real)
                yield from walk(path)

    paths = list(walk(Path(folder)))
    images, files = sort_out(paths)
    read = {*images, *files}
    stems = {path.with_suffix("") for path in images}
    for path in paths:
        # A camera's raw file beside its JPEG is not a case of its own.
        if path not in read and path.name.lower().endswith(tuple(UNREAD_ENDINGS)) and path.with_suffix("") not in stems:
            problems.append(InputError("images of this kind cannot be read; save it as DICOM, PNG or TIFF", path))
    return Contents(images, files, problems)


def sort_out(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Images and landmark files. A picture is a label mask if it is named as one and has an image to go with."""
    files, pictures = [], []
    for path in paths:
        ending = path.suffix.lower()
        if ending in LANDMARK_ENDINGS:
            files.append(path)
        elif (ending in IMAGE_ENDINGS and not path.name.startswith(".")) or is_image(path):
            pictures.append((path, _mask_hints(path) if ending in MASK_ENDINGS else 0))
    fewest: dict[str, int] = {}
    for path, hints in pictures if any(hints for _, hints in pictures) else ():
        stem = _plain(_stem(path))
        fewest[stem] = min(hints, fewest.get(stem, hints))
    images: list[Path] = []
    for path, hints in pictures:
        is_mask = hints and hints > fewest.get(_plain(MASK_SUFFIX.sub("", path.stem)), hints)
        (files if is_mask else images).append(path)
    return images, files


def images_near(file: Path, names: Iterable[str] = ()) -> list[Path]:
    """The images beside a landmark file, one folder down, and wherever the names that it holds lead."""
    paths = [*file.parent.glob("*"), *file.parent.glob("*/*")]
    if "labels" in (parts := list(file.absolute().parent.parts))[-2:]:  # YOLO keeps them in a parallel folder.
        parts[-1 if parts[-1] == "labels" else -2] = "images"
        paths += Path(*parts).glob("*")
    paths += [path for name in set(names) if os.path.isfile(path := file.parent / name.replace("\\", "/"))]  # noqa: PTH113
    unique = {os.path.normpath(path) for path in paths if path != file}
    return sort_out(sorted(map(Path, unique)))[0]


def namesakes(file: Path) -> list[Path]:
    """The images that a landmark file lies beside and is named after, found without listing a large folder."""
    stem = file.with_name(file.name.removesuffix(ending_of(file)))
    endings = [spelling for ending in IMAGE_ENDINGS for spelling in (ending, ending.upper())]
    paths = [str(stem), *(f"{stem}{ending}" for ending in endings)]
    found = {path.lower(): Path(path) for path in paths if os.path.isfile(path)}  # noqa: PTH113
    return [path for path in found.values() if path != file and is_image(path)]


def sidecar_stems(images: Iterable[Path]) -> dict[Path, str]:
    """What to call each image's landmark file: its stem or, where that is not its own, its whole name."""
    keys = {image: (image.parent, _plain(_stem(image))) for image in images}
    counts = Counter(keys.values())
    return {image: _stem(image) if counts[key] == 1 else image.name for image, key in keys.items()}


def object_suffix(identity: Identity) -> str:
    """For the name of a file that holds one of an image's objects."""
    return f"_{identity.side}" if identity.side else f"_object{identity.object}" if identity.object else ""


def object_in_name(file: Path, image: Path) -> Identity:
    """The inverse, unless the image's own name ends so."""
    stem = _plain(file.name.removesuffix(ending_of(file)))
    match = None if stem == _plain(_stem(image)) else OBJECT_SUFFIX.search(stem)
    if match is None or not stem.startswith(_plain(_stem(image))):
        return Identity()
    return Identity(match[2], Side(match[1]) if match[1] else None)


def file_name(text: str) -> str:
    """A user's text as one file name that is valid on every system."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", text).encode()[:200].decode(errors="ignore").strip(". ")
    return f"_{name}" if re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|", name, re.IGNORECASE) else name


class ImageIndex:
    def __init__(self, images: Iterable[Path], root: Path | None = None) -> None:
        """`root` is the folder in which the user has said that the images are, so its name proves nothing."""
        self._root_depth = len(root.absolute().parts) if root else 0
        self._by_folder: dict[Key, list[Path]] = defaultdict(list)
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_tail: dict[str, dict[Key, list[Path]]] = {}
        self._folders: dict[str, Key] = {}
        for image in images:
            self._by_folder[self._folder(image)].append(image)
            stem = _plain(_stem(image))
            for name in {_plain(image.name), stem, stem.strip(), _as_number(stem), _as_uploaded(_plain(image.name))}:
                self._by_name[name].append(image)
        self._folder_names = {name for folder in self._by_folder for name in folder[-1:]}

    def knows(self, name: str) -> bool:
        return _plain(name) in self._by_name or _as_number(name) in self._by_name

    def near(self, file: Path) -> list[Path]:
        """The images in a file's folder or, if it has none, all; in natural order."""
        images = self._by_folder.get(self._folder(file)) or [i for each in self._by_folder.values() for i in each]
        return natsorted(images, key=str, alg=ns.IGNORECASE)

    def named(self, name: str, file: Path, any_folder: bool = False) -> Path | None:
        """The image that a record in `file` names, perhaps by a path on another computer or with another ending."""
        *folders, last = (part for part in re.split(r"[\\/]", _plain(name.strip())) if part != ".")
        whole = _key(os.path.join(*self._folder(file), *folders))  # noqa: PTH118
        relative = not re.match(r"[\\/]|[a-z]:", name, re.IGNORECASE)
        # "left/1.png" never means "right/1.png".
        shortest = 1 if relative and folders and folders[-1] in self._folder_names and not any_folder else 0
        tails = [whole, *(tuple(folders[len(folders) - n :]) for n in range(len(folders), shortest - 1, -1))]
        for spelling in dict.fromkeys([last, _stem(Path(last)), _as_number(last), _as_uploaded(last)]):
            for tail in tails:
                if found := self._ending_in(tail, spelling):
                    image = self._only(found, name, file)
                    if len(tail) < len(folders) and not any_folder:
                        self._check_folders(image, folders, name, file)
                    return image
        return None

    def _check_folders(self, image: Path, stated: list[str], name: str, file: Path) -> None:
        """The folders between a landmark file and its image may be all that tells one patient from another."""
        folder = self._folder(image)
        shared = os.path.commonprefix([self._folder(file), folder])  # noqa: RUF071
        below = folder[max(len(shared), self._root_depth) :]
        if any(part not in stated and not IMAGE_FOLDER.fullmatch(part) for part in below):
            raise Unsettled(f"there is no image {name}, only {image}", "pair", ("name",), "if that is the one")

    def beside(self, file: Path) -> tuple[Path, int | None] | None:
        """The image, and perhaps the frame, after which a file is named."""
        # Notepad adds ".txt" to a name that has an ending already.
        folder, stem = self._folder(file), _plain(file.stem).removesuffix(".csv").removesuffix(".mrk").strip()
        spellings: list[tuple[str, int | None]] = []
        for name in dict.fromkeys([stem, OBJECT_SUFFIX.sub("", stem) or stem]):
            spellings.append((name, None))
            if match := FRAME_SUFFIX.fullmatch(name):
                spellings.append((match[1], int(match[2])))
        spellings.append(((MASK_SUFFIX if file.suffix.lower() in MASK_ENDINGS else SUFFIX).sub("", stem), None))
        for name, frame in spellings:
            found = self._ending_in(folder, name)
            if not name and len(self._by_folder.get(folder, ())) == 1:
                found = self._by_folder[folder]
            elif not found and folder not in self._by_folder:
                found = self._in_parallel_folder(folder, name)
            if found:
                return self._only(found, file.stem, file), frame
        return None

    def _ending_in(self, tail: Key, name: str) -> list[Path]:
        """The images of this name whose folders end in `tail`."""
        if name not in self._by_tail:
            self._by_tail[name] = defaultdict(list)
            for image in self._by_name.get(name, ()):
                folder = self._folder(image)
                for start in range(len(folder) + 1):
                    self._by_tail[name][folder[start:]].append(image)
        return self._by_tail[name].get(tail, [])

    def _in_parallel_folder(self, folder: Key, name: str) -> list[Path]:
        """landmarks/left/1.csv goes with images/left/1.png or left/1.png."""
        for start in range(len(folder) + 1):
            found = self._ending_in(folder[start:], name)
            own = folder[start - 1 : start]
            if start == len(folder) and own[0] in self._folder_names:
                break  # Its folder's name is one that sorts images, as "left" does, and holds no such image.
            if found:
                return found
        return []

    def _only(self, found: list[Path], name: str, file: Path) -> Path:
        if len(found) > 1:
            closeness = [len(os.path.commonprefix([self._folder(file), self._folder(image)])) for image in found]  # noqa: RUF071
            best = max(closeness)
            found = [image for image, close in zip(found, closeness, strict=True) if close == best]
            found = [image for image in found if name in (image.name, image.stem)] or found
        if len(found) > 1:
            raise InputError(
                f"{name!r} could mean {listed(found)}; name it in full, as in {found[0].name}{file.suffix}"
            )
        return found[0]

    def _folder(self, path: Path) -> Key:
        if (parent := os.path.dirname(path)) not in self._folders:  # noqa: PTH120 (much quicker)
            self._folders[parent] = _key(os.path.abspath(parent))  # noqa: PTH100
        return self._folders[parent]


def _mask_hints(path: Path) -> int:
    """How strongly the path suggests a mask. The whole study may lie in a folder called "segmentation"."""
    outer, inner, _ = ("", "", *path.parts)[-3:]
    return (
        (outer.lower() in MASK_FOLDERS) + 2 * (inner.lower() in MASK_FOLDERS) + 4 * bool(MASK_SUFFIX.search(path.stem))
    )


def _stem(image: Path) -> str:
    """The dots in a DICOM file's name, such as 1.2.840.7, start no ending."""
    return image.stem if image.suffix.lower() in IMAGE_ENDINGS else image.name


def _as_number(stem: str) -> str:
    """A spreadsheet saves the name 007 as 7. The slash keeps this spelling apart from every real name."""
    return f"/{stem.lstrip('0')}" if stem.isdecimal() else stem


def _as_uploaded(name: str) -> str:
    """Label Studio gives a file a prefix, and underscores for its spaces."""
    return f"//{UPLOAD_PREFIX.sub('', name).replace(' ', '_')}"


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _key(folder: str) -> Key:
    return tuple(map(_plain, Path(os.path.normpath(folder)).parts))
