"""A project's landmarks as files for other programs, each in a folder named after its format."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import joblib

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.formats.images.copies import png_copy
from napari_patchaam.formats.importing.folders import object_suffix
from napari_patchaam.formats.landmarks.records import Record
from napari_patchaam.formats.landmarks.registry import FORMATS
from napari_patchaam.project.groups.members import LeftOut
from napari_patchaam.project.store.snapshot import Snapshot

from .codes import Codes
from .convert import Report
from .labelled_images import LabelledImage, Labels, gather_labels
from .training_sets import VALIDATION, TrainingSet

PROGRAMS = {
    "tps": "TPS",
    "morphoj": "MorphoJ",
    "slicer": "3D Slicer",
    "labelme": "LabelMe",
    "pts": ".pts from 1",
    "pts-0": ".pts from 0",
    "coco": "COCO set",
    "yolo": "YOLO pose set",
}
"""By the keys of their formats."""
TRAINING_SETS = frozenset({"coco", "yolo"})
WITH_IMAGES = TRAINING_SETS | {"labelme"}
FOR_SHAPE_STATISTICS = ("tps", "morphoj")
FILE_PER_OBJECT = ("slicer", "pts", "pts-0")
Files = dict[str, bytes]


@dataclass(frozen=True)
class ProgramExport:
    parts: Collection[str]
    predictions: bool = False
    validation: float = VALIDATION
    whole_image: bool = False

    def run(
        self,
        snapshot: Snapshot,
        codes: Codes | None,
        write: Callable[[str, bytes], None],
        report: Report,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        if not (parts := PROGRAMS.keys() & self.parts):
            return
        labels = gather_labels(snapshot, self.predictions, codes)
        report.problems[:] = dict.fromkeys(report.problems + labels.problems)
        report.notes += self._notes(labels)
        if not labels.images:
            report.problems.append(f"{', '.join(sorted(parts))}: not written, as no case is left")
            return
        training = TrainingSet(labels, snapshot.template, self.validation) if parts & TRAINING_SETS else None
        with joblib.Parallel(jobs, require="sharedmem") as threads:
            # In rounds, so that images do not pile up in memory in front of a slow disk.
            size = 4 * joblib.effective_n_jobs(jobs)
            for start in range(0, len(labels.images), size):
                if progress:
                    progress(start, len(labels.images))
                some = labels.images[start : start + size]
                outcomes = threads(joblib.delayed(self._image_files)(image, training) for image in some)
                for files, problems in outcomes:
                    report.problems += problems
                    for name, content in files.items():
                        write(name, content)
        for name, content in self._study_files(labels, training):
            write(name, content)
        report.notes += training.notes() if training else ()

    def _image_files(self, image: LabelledImage, training: TrainingSet | None) -> tuple[Files, list[str]]:
        """A format that cannot take the image does not stop the others. It may run on any thread."""
        files, problems, first = Files(), [], image.records[0]
        assert first.image_path is not None
        for part in (*FILE_PER_OBJECT, "labelme", "yolo"):
            try:
                files |= _label_files(part, image, training) if part in self.parts else {}
            except (InputError, OSError) as error:
                problems.append(str(InputError.of(error, first.image_path).within(first.image_path, PROGRAMS[part])))
        copies = [f"labelme/{image.name}.png"] * ("labelme" in self.parts)
        if training and image in training.subsets:
            copies += [f"{part}/{training.image_file(image)}" for part in TRAINING_SETS if part in self.parts]
        try:
            objects = None if self.whole_image else [record.xy[:, ::-1] for record in image.records]
            files |= dict.fromkeys(copies, png_copy(first.image_path, first.frame or 0, objects)) if copies else {}
        except (InputError, OSError) as error:
            if training:
                training.subsets.pop(image, None)
            return {}, [str(InputError.of(error, first.image_path))]
        return files, problems

    def _study_files(self, labels: Labels, training: TrainingSet | None) -> Iterator[tuple[str, bytes]]:
        specimens = [_specimen(image, record) for image in labels.images for record in image.records]
        for part in FOR_SHAPE_STATISTICS:
            if part in self.parts:
                yield f"{part}/landmarks{FORMATS[part].endings[0]}", _encoded(part, specimens)
        if training and training.subsets and "coco" in self.parts:
            yield from ((f"coco/{name}", content) for name, content in training.coco_files())
        if training and training.subsets and "yolo" in self.parts:
            name, content = training.yolo_description()
            yield f"yolo/{name}", content

    def _notes(self, labels: Labels) -> Iterator[str]:
        for reason, count in labels.left_out.items():
            unless = ", unless predictions are asked for" * (reason is LeftOut.NOT_ACCEPTED)
            yield f"files for other programs leave out {count} {reason}{unless}"
        if labels.images and WITH_IMAGES.intersection(self.parts) and not self.whole_image:
            yield "copies of images are black beyond the object; a network that must find it needs the whole image"
        if not any(part in self.parts for part in FOR_SHAPE_STATISTICS):
            return
        sizes = [record.pixel_size for image in labels.images for record in image.records]
        if len({size.unit for size in sizes}) > 1:
            yield "only some images have a pixel size in mm, so sizes in TPS and MorphoJ cannot be compared"
        if "tps" in self.parts and (oblong := sum(size.aspect != 1 for size in sizes)):
            yield f"TPS cannot say that the pixels of {oblong} specimens are not square; MorphoJ's file has true shapes"
        if 0 < labels.mirrored < len(sizes):
            yield f"in TPS and MorphoJ, {labels.mirrored} specimens are mirror images of the others"


def _label_files(part: str, image: LabelledImage, training: TrainingSet | None) -> Files:
    if part == "yolo":
        assert training is not None
        return {f"yolo/{training.yolo_file(image)}": _encoded(part, image.records)} if not image.partial else {}
    if part == "labelme":
        copy = f"{PurePosixPath(image.name).name}.png"
        on_copy = [replace(record, image=copy, frame=None, image_path=None) for record in image.records]
        return {f"labelme/{image.name}.json": _encoded(part, on_copy)}
    ending = FORMATS[part].endings[0]
    return {
        f"{part}/{image.name}{object_suffix(record.identity)}{ending}": _encoded(part, [record])
        for record in image.records
    }


def _specimen(image: LabelledImage, record: Record) -> Record:
    return replace(record, remarks={"IMAGE": record.title, "ID": image.name + object_suffix(record.identity)})


def _encoded(part: str, records: list[Record]) -> bytes:
    return FORMATS[part].encode(records, predictions=True)
