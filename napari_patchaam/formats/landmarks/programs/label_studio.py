"""Label Studio's JSON and JSON-MIN: key points and polygons, in per cent of the image's sides."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.images.reading import IMAGE_ENDINGS
from napari_patchaam.formats.landmarks.conventions import UPRIGHT
from napari_patchaam.formats.landmarks.identity import Identity
from napari_patchaam.formats.landmarks.provenance import Declaration, Status
from napari_patchaam.formats.landmarks.records import UPLOAD_PREFIX, DrawnShape, LandmarkFile, stated_size

from .drawings import add_objects, drawn, finished

CONVENTIONS = replace(UPRIGHT, unit="percent")
LANDMARK_KINDS = ("keypoint", "ellipse", "polygon")
Json = dict[str, Any]


def claims(content: Any) -> bool:
    tasks = content if isinstance(content, list) else [content]
    return all(isinstance(task, dict) for task in tasks) and any(map(_is_task, tasks))


def parse(path: Path, content: Any) -> LandmarkFile:
    file, left_out = LandmarkFile(path, "Label Studio", CONVENTIONS, states_unit=True), list[str]()
    markings: dict[str, list[tuple[Json, Declaration | None]]] = defaultdict(list)
    for place, task in enumerate(content if isinstance(content, list) else [content], 1):
        with file.sparing(f"task {place}"):
            task = _in_full(task)
            annotations = task.get("annotations") or task.get("completions") or ()
            done = [(each, None) for each in annotations if not each.get("was_cancelled")]
            # Unless it is asked for more, the export has only the numbers of the predictions.
            predictions = [each for each in task.get("predictions") or () if isinstance(each, dict)]
            markings[_image(task["data"])] += done
            if predictions and not done:
                markings[_image(task["data"])].append((predictions[-1], Declaration(Status.PREDICTED)))
    # People who merely share out the images are not observers to compare.
    compared = any(len({_author(annotation) for annotation, _ in each}) > 1 for each in markings.values())
    for image, annotations in markings.items():
        for annotation, declared in annotations:
            with file.sparing(image):
                results = annotation["result"]
                sizes = (stated_size(each.get("original_height"), each.get("original_width")) for each in results)
                identity = Identity(observer=_author(annotation) if compared else None)
                size = next(filter(None, sizes), None)
                add_objects(
                    file, _shapes(results, left_out), image=image, size=size, identity=identity, declared=declared
                )
    return finished(file, left_out)


def _is_task(task: Json) -> bool:
    full = isinstance(task.get("data"), dict) and not task.keys().isdisjoint(
        ("annotations", "completions", "predictions")
    )
    return full or any("original_width" in region for region in _regions(task))


def _regions(task: Json) -> list[Json]:
    return [each for value in task.values() if isinstance(value, list) for each in value if isinstance(each, dict)]


def _in_full(task: Json) -> Json:
    """Also from one annotation, as a target storage has it, and from JSON-MIN, which has only the results' values."""
    if "data" in task:
        return task
    if isinstance(task.get("task"), dict):
        return {"data": task["task"]["data"], "annotations": [task]}
    results = [
        {**region, "type": key, "value": region}
        for region in _regions(task)
        for key in region
        if key.endswith("labels")
    ]
    return {"data": task, "annotations": [{"result": results, "completed_by": task.get("annotator")}]}


def _image(data: Json) -> str:
    names = [_file_name(value) for value in data.values() if isinstance(value, str)]
    for name in names:
        if name.lower().endswith(tuple(IMAGE_ENDINGS)):
            return name
    raise InputError("it names no image")


def _file_name(address: str) -> str:
    """Without what Label Studio adds to a file that it serves."""
    if "/data/upload/" in address:
        return UPLOAD_PREFIX.sub("", unquote(address).rpartition("/")[2])
    if "://" not in address and "?d=" not in address:
        return address
    url = urlsplit(address)
    return parse_qs(url.query).get("d", [unquote(url.path)])[0]


def _author(annotation: Json) -> str | None:
    author = annotation.get("completed_by")
    if isinstance(author, dict):
        author = author.get("id")
    return None if author is None else f"annotator {author}"


def _shapes(results: list[Json], left_out: list[str]) -> Iterator[tuple[object, DrawnShape]]:
    """A region may have its label in a second result of the same id. Its parent, such as a box, is its group."""
    labels = {each["id"]: each["value"]["labels"] for each in results if each.get("type") == "labels" and "id" in each}
    for result in results:
        kind, value = result.get("type", "").removesuffix("labels"), result.get("value", {})
        if kind in LANDMARK_KINDS:
            label, *_ = value.get(f"{kind}labels") or labels.get(result.get("id")) or [None]
            points = value["points"] if kind == "polygon" else [(value["x"], value["y"])]
            yield result.get("parentid"), drawn(label, points, kind == "polygon" or None)
        elif kind in ("rectangle", "brush"):
            left_out.append(kind)
