"""How the time to read and to export labels grows with ten times the images.

    python benchmarks/exchange.py [--images 200]

The images are small and blank, so this times the formats and not the decoders. A ratio of 10 is linear.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import napari_patchaam as pa
from napari_patchaam.project.export.programs import PROGRAMS

NAMES = [f"point {number}" for number in range(20)]
TEMPLATE = pa.Template(landmarks=NAMES)
XY = np.random.default_rng(0).integers(10, 90, (len(NAMES), 2)).tolist()
POINTS = [(name, x, y) for name, (x, y) in zip(NAMES, XY, strict=True)]
ROW = ",".join(f"{x},{y}" for x, y in XY)


def cvat(images):
    points = "".join(f'<points label="{name}" points="{x},{y}"/>' for name, x, y in POINTS)
    return "<annotations>" + "".join(f'<image name="{image}">{points}</image>' for image in images) + "</annotations>"


def dlib(images):
    box = "<box>" + "".join(f'<part name="{name}" x="{x}" y="{y}"/>' for name, x, y in POINTS) + "</box>"
    return (
        "<dataset><images>" + "".join(f'<image file="{each}">{box}</image>' for each in images) + "</images></dataset>"
    )


def label_studio(images):
    result = [{"type": "keypointlabels", "value": {"x": x, "y": y, "keypointlabels": [name]}} for name, x, y in POINTS]
    return json.dumps([{"data": {"img": image}, "annotations": [{"result": result}]} for image in images])


def via(images):
    regions = [
        {"shape_attributes": {"name": "point", "cx": x, "cy": y}, "region_attributes": {"name": name}}
        for name, x, y in POINTS
    ]
    return json.dumps({image: {"filename": image, "regions": regions} for image in images})


def makesense(images):
    return "".join(f"{name},{x},{y},{image},100,100\n" for image in images for name, x, y in POINTS)


def deeplabcut(images):
    names = "".join(f",{name},{name}" for name in NAMES)
    return f"scorer{',K,K' * len(NAMES)}\nbodyparts{names}\ncoords{',x,y' * len(NAMES)}\n" + no_header(images)


def no_header(images):
    return "".join(f"{image},{ROW}\n" for image in images)


def pairs_in_cells(images):
    cells = ",".join(f'"({x}, {y})"' for x, y in XY)
    return "".join(f"{image},{cells}\n" for image in images)


def mapped_columns(images):
    return "Bild,quer,hoch\n" + "".join(f"{image},{x},{y}\n" for image in images for x, y in XY)


ENDINGS = {cvat: ".xml", dlib: ".xml", label_studio: ".json", via: ".json"}
WRITERS = (*ENDINGS, makesense, deeplabcut, no_header, pairs_in_cells, mapped_columns)


def processor_seconds(count):
    times = {}
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch) / "study").mkdir()
        images = [f"case {number}.png" for number in range(count)]
        for image in images:
            Image.new("L", (100, 100)).save(folder / image)
        for writer in WRITERS:
            (path := folder / f"all{ENDINGS.get(writer, '.csv')}").write_text(writer(images))
            conventions = pa.Conventions(columns="image=1,x=2,y=3" if writer is mapped_columns else None)
            start = time.process_time()
            project = pa.Project.open(folder, TEMPLATE, read_only=True, conventions=conventions)
            times[f"open {writer.__name__}"] = time.process_time() - start
            assert len(project.accepted_ids()) == count, project.problems
            path.unlink()
        for part in PROGRAMS:
            start = time.process_time()
            report = pa.export_project(project, Path(scratch) / part, [part], jobs=1)
            times[f"export {part}"] = time.process_time() - start
            assert not report.problems, report.problems
    return times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, default=200)
    count = parser.parse_args().images
    processor_seconds(3)  # for the imports
    few, many = processor_seconds(count), processor_seconds(10 * count)
    print(f"{'processor seconds':24}{count:8}{10 * count:8}   ratio")
    for job in few:
        print(f"{job:24}{few[job]:8.2f}{many[job]:8.2f}{many[job] / few[job]:8.1f}")
