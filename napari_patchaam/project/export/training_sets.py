"""Training sets for keypoint networks, in COCO's and YOLO's layouts."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.statistics.linking import linked_groups
from napari_patchaam.formats.importing.folders import file_name
from napari_patchaam.formats.landmarks import coco
from napari_patchaam.formats.landmarks.conventions import PLAIN
from napari_patchaam.formats.landmarks.coordinates import from_pixels
from napari_patchaam.formats.landmarks.programs import yolo
from napari_patchaam.formats.template import Template

from .flips import flip_order
from .labelled_images import LabelledImage, Labels

VALIDATION = 0.2
TRAIN, VAL = "train", "val"


def check_validation(share: float) -> None:
    if not 0 <= share < 1:
        raise InputError(f"the share of images for validation is from 0 to under 1, such as 0.2, not {share:g}")


class TrainingSet:
    def __init__(self, labels: Labels, template: Template, validation: float) -> None:
        # An object without labels would teach a network that it is background.
        images = [image for image in labels.images if not image.partial]
        self._template, self._partial = template, len(labels.images) - len(images)
        self.subsets = dict(zip(images, split_by_patient(images, validation), strict=True))
        self._stems = dict(zip(images, _flat_names(images), strict=True))
        self._flips = flip_order(template, labels.shapes)

    def image_file(self, image: LabelledImage) -> str:
        return f"images/{self.subsets[image]}/{self._stems[image]}.png"

    def yolo_file(self, image: LabelledImage) -> str:
        return f"labels/{self.subsets[image]}/{self._stems[image]}.txt"

    def yolo_description(self) -> tuple[str, bytes]:
        held_out = VAL if VAL in self.subsets.values() else TRAIN  # Ultralytics will not train without one.
        content = yolo.description(f"images/{TRAIN}", f"images/{held_out}", self._template.landmarks, self._flips)
        return yolo.DESCRIPTION, content

    def coco_files(self) -> Iterator[tuple[str, bytes]]:
        pairs = [[a, b] for a, b in enumerate(self._flips or ()) if a < b]
        flips = {} if self._flips is None else {"flip_pairs": pairs}
        for subset in TRAIN, VAL:
            records = [
                replace(from_pixels(record, PLAIN), image=f"{self._stems[image]}.png", frame=None)
                for image, its in self.subsets.items()
                if its == subset
                for record in image.records
            ]
            if records:
                yield f"annotations/{subset}.json", coco.write(records, **flips)

    def notes(self) -> Iterator[str]:
        counts = Counter(self.subsets.values())
        unnamed = sum(not image.details.group for image in self.subsets)
        alone = f"; {unnamed} name no patient, so each of their files counts as one" * bool(unnamed)
        yield f"training set: {counts[TRAIN]} images to train on and {counts[VAL]} for validation{alone}"
        if self._partial:
            yield f"training set: {self._partial} images are left out, as only some of their objects are accepted"
        if self._flips is None:
            yield "training set: it has no flip pairs, as the landmarks of its sides do not match; train without flips"


def split_by_patient(images: Sequence[LabelledImage], validation: float) -> list[str]:
    """Each image's subset. A patient's images, a file's frames and copies of a file stay together."""
    details = [image.details for image in images]
    groups = linked_groups([(each.image, each.group or None, each.fingerprint) for each in details])
    # Drawn by their names, so that few change sides when the project grows.
    lots = {
        group: hashlib.sha256((each.group or each.image).encode(errors="replace")).digest()
        for group, each in zip(groups, details, strict=True)
    }
    sizes, held_out, wanted = Counter(groups), set[str](), validation * len(images)
    for group in sorted(lots, key=lots.__getitem__):
        if sizes[group] < 2 * wanted and len(held_out) + 1 < len(sizes):
            held_out.add(group)
            wanted -= sizes[group]
    if validation and not held_out and len(sizes) > 1:
        held_out.add(min(sizes, key=lambda group: (sizes[group], lots[group])))
    return [VAL if group in held_out else TRAIN for group in groups]


def _flat_names(images: Sequence[LabelledImage]) -> Iterator[str]:
    """YOLO finds labels by the last folder called "images" in a path, which must not be one of the user's."""
    taken = set()
    for number, image in enumerate(images, 1):
        name = file_name(image.name)
        while name.casefold() in taken:
            name += f"_{number}"
        taken.add(name.casefold())
        yield name
