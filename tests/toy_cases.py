"""Small synthetic images of a bright blob with landmarks on its outline: quick to draw, build from and fit."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.draw import disk, polygon2mask

from napari_patchaam.formats.importing.annotations import Annotation
from napari_patchaam.formats.landmarks.provenance import Declaration, Provenance, Status
from napari_patchaam.formats.template import Contour, Template

NAMES = tuple(f"edge_{i}" for i in range(8))
TEMPLATE = Template(landmarks=(*NAMES, "spot"), contours=(Contour(name="edge", landmarks=NAMES, closed=True),))
SHAPE = (120, 150)


def draw(seed):
    random = np.random.default_rng(seed)
    angles = np.arange(8) * np.pi / 4
    radii = np.array([42, 24, 34, 36, 22, 38, 28, 30]) * random.uniform(0.94, 1.06, 8)
    centre = np.array(SHAPE) / 2 + random.uniform(-6, 6, 2)
    points = centre + np.vstack([radii[:, None] * np.column_stack([np.sin(angles), np.cos(angles)]), (-6, 9)])
    pixels = 60.0 + 120 * polygon2mask(SHAPE, points[:8])
    pixels[disk(points[8], 4)] = 20
    pixels = gaussian_filter(pixels, 1) + random.normal(0, 2, SHAPE)
    return pixels.clip(0, 255).astype(np.uint8), points.round(2)


def write_points(path, points):
    rows = (f"{name},{x},{y}\n" for name, (y, x) in zip(TEMPLATE.landmarks, points, strict=True))
    path.write_text("name,x,y\n" + "".join(rows))


def write_case(path, seed, annotated=False):
    pixels, points = draw(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    iio.imwrite(path, pixels)
    if annotated:
        write_points(path.with_suffix(".csv"), points)
    return points


def write_folder(folder, annotated=3, blank=3):
    """0.png, 1.png and so on, each drawn from the seed in its name."""
    for seed in range(annotated + blank):
        write_case(folder / f"{seed}.png", seed, annotated=seed < annotated)
    TEMPLATE.save(folder / "template.json")
    return folder


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stored(case):
    """All that a case keeps, in a form that can be compared."""
    return case.to_record().model_dump()


def annotation(points, predicted=False):
    """As from a landmark file outside the project."""
    points = np.asarray(points, float)
    provenance = Provenance.of(points[:, ::-1], Declaration(Status.PREDICTED) if predicted else None)
    return Annotation(Path("image.png"), 0, points, provenance, Path("elsewhere.csv"))


def draw_pair(seed):
    """A blob, and another's mirror image beside it. The points are those of the patient's right, then left."""
    (right, first), (left, second) = draw(seed), draw(seed + 100)
    return np.hstack([right, left[:, ::-1]]), [first, second * (1, -1) + (0, 2 * SHAPE[1] - 1)]
