"""The model as users see it: built from images and shapes, fitted to an image, saved and loaded."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import cache, cached_property, partial
from importlib.metadata import version
from itertools import count as count_from
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_patchaam.core.compiled import one_blas_thread
from napari_patchaam.core.errors import InputError
from napari_patchaam.core.fit import Fit
from napari_patchaam.core.image.image import Image
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.limits import MAX_ELONGATION, MAX_PIXELS
from napari_patchaam.core.model.engine import Engine
from napari_patchaam.core.model.mean_patches import FEWEST_FOR_MEAN_PATCH, MEAN_PATCH_SIDE
from napari_patchaam.core.model.presets import PRESETS, settle_options
from napari_patchaam.core.model.self_training import sample_unmarked, self_train, step_count
from napari_patchaam.core.model.suggestion import rank_thumbnails, thumbnail
from napari_patchaam.core.model.training import Base, Training, has_learned
from napari_patchaam.core.shape.plausibility import check_shape, comparable
from napari_patchaam.core.shape.prior import Pins
from napari_patchaam.core.shape.procrustes import mean_shape, placed, radius
from napari_patchaam.core.shape.sliding import slid
from napari_patchaam.formats.storage.model_file import Header, read_model, write_model
from napari_patchaam.formats.template import Template

AnyImage = Image | np.ndarray | Pyramid

FEWEST_TO_LEARN_FROM = 10
"""With fewer cases the reference shape is still unsettled, and building anew is quick."""
NOTHING_IN_COMMON = "it has fewer than two landmarks in common with the other cases, so it cannot be aligned with them"


class Model:
    """Immutable, and safe to share between threads. Made by `build_model` or `load_model`."""

    def __init__(self, header: Header, arrays: dict[str, np.ndarray], training: Training | None = None) -> None:
        self._header, self._arrays, self._training = header, arrays, training
        self.template, self.preset = header.template, header.preset
        self.options, self.case_count = header.options, header.case_count
        options = settle_options(self.preset, self.options)
        with one_blas_thread():
            self._engine = Engine.from_arrays(arrays, self.template.topology, PRESETS[self.preset].method, options)

    def __reduce__(self) -> tuple[Any, ...]:
        # Batch workers need the model, but not the much larger training sums.
        return Model, (self._header, self._arrays)

    @cached_property
    def id(self) -> str:
        """A short hash of all that decides a fit and its names, this release included."""
        deciding: Any = {"preset": True, "options": True, "template": {"landmarks", "contours"}}
        digest = hashlib.sha256(f"{release()} {self._header.model_dump_json(include=deciding)}".encode())
        for name in sorted(self._arrays):
            digest.update(self._arrays[name].tobytes())
        return digest.hexdigest()[:12]

    def with_measurements(self, template: Template) -> Model:
        """This model with those of the template's measurements that it has the landmarks for, in place of its own."""
        measured = self.template.measuring_as(template)
        if measured == self.template:
            return self
        model = copy(self)
        model.template, model._header = measured, self._header.model_copy(update={"template": measured})
        return model

    def save(self, path: str | Path) -> None:
        write_model(path, self._header, self._arrays)

    @staticmethod
    def prepare(image: AnyImage) -> Pyramid:
        """Pass the result in place of the image, to any model, and repeated fits share the work of reducing it."""
        pyramid = image if isinstance(image, Pyramid) else Pyramid(image)
        if (elongation := pyramid.extent.max() / pyramid.extent.min()) > MAX_ELONGATION:
            raise InputError(f"the image is {elongation:.0f} times as long as wide; the limit is {MAX_ELONGATION}")
        return pyramid

    def fit(self, image: AnyImage, start: ArrayLike | None = None, pins: Mapping[int, ArrayLike] | None = None) -> Fit:
        """Find and fit the object or, given (N, 2) `start` points, refine those. Pinned points end at their pins."""
        return deque(self._steps(image, start, pins), maxlen=1)[0]()

    def iterate(
        self, image: AnyImage, start: ArrayLike | None = None, pins: Mapping[int, ArrayLike] | None = None
    ) -> Iterator[Fit]:
        """The same fit, step by step."""
        return (step() for step in self._steps(image, start, pins))

    def find_all(self, image: AnyImage) -> list[Fit]:
        """A fit for each object that the image shows, best first, on either side of the body."""
        pyramid = self.prepare(image)
        with one_blas_thread():
            fits = [_in_pixels(fit, pyramid.aspect, {}) for fit in self._engine.find_all(pyramid)]
        return fits

    def _steps(
        self, image: AnyImage, start: ArrayLike | None, pins: Mapping[int, ArrayLike] | None
    ) -> Iterator[Callable[[], Fit]]:
        pyramid, fixed = self.prepare(image), self._checked_pins(pins or {})
        aspect = pyramid.aspect
        if start is not None:
            start = _checked_shape(start, self.template, "start") * aspect
            start = start if radius(start) > 0 else None
        steps = self._engine.steps(pyramid, start, {index: pin * aspect for index, pin in fixed.items()})

        @one_blas_thread()
        def in_pixels(step: Callable[[], Fit]) -> Fit:
            return _in_pixels(step(), aspect, fixed)

        while True:
            with one_blas_thread():
                step = next(steps, None)
            if step is None:
                return
            yield partial(in_pixels, step)

    def follow(self, points: ArrayLike, dragged: int, pinned: Iterable[int]) -> Callable[[ArrayLike], np.ndarray]:
        """For a live drag: a function from the dragged landmark's place to all points. It does not see the image."""
        before = _checked_shape(points, self.template, "points")
        held = [index for index in pinned if index != dragged]
        with one_blas_thread():
            whole = self._engine.clm.meet_pins(before, {}) if radius(before) > 0 else self.mean_shape
            still = {index: whole[index] for index in held}
            # Following is linear in the drag, so two solves serve every mouse move.
            drags = [still | {dragged: whole[dragged] + step} for step in np.eye(2)]
            moves = [self._engine.clm.meet_pins(whole, pins) - whole for pins in drags]
        influence = np.stack(moves, axis=-1)

        def move(place: ArrayLike) -> np.ndarray:
            after = before + influence @ (place - before[dragged])
            after[held], after[dragged] = before[held], place
            return after

        return move

    def follow_stretch(
        self, points: np.ndarray, moved: np.ndarray, places: np.ndarray, pinned: Iterable[int] = ()
    ) -> np.ndarray:
        """All points, once some have gone to an edge along which they may slide. It does not see the image."""
        clm, held = self._engine.clm, np.setdiff1d(list(pinned), moved).astype(int)
        with one_blas_thread():
            whole = clm.meet_pins(points, {}) if radius(points) > 0 else self.mean_shape
            after = points + slid(clm.prior, clm.topology, whole, moved, places) - whole
        after[held] = points[held]
        return after

    def knows(self, shape: np.ndarray, image_shape: tuple[int, ...], pixel: tuple[float, float]) -> bool:
        """Whether it has learned this very (N, 2) shape, in an image of so many pixels of that height and width."""
        aspect = np.divide(pixel, min(pixel))
        return has_learned(self._arrays, aspect * image_shape, shape * aspect)

    @property
    def can_learn(self) -> bool:
        """Whether `learn` is on offer: for the default preset, as built and not loaded, from ten cases on."""
        return self._training is not None

    def learn(self, image: AnyImage, shape: ArrayLike) -> Model:
        """A model that also knows this case, in a fraction of the time of building it anew."""
        if self._training is None:
            raise InputError("this model cannot learn one more case; build it anew")
        pyramid, points = self.prepare(image), _checked_shape(shape, self.template, "the shape")
        if not _usable(points, "the shape"):
            return self
        _check_on_image(points, pyramid, "the shape")
        if not comparable(np.array([points, *self._training.shapes])).all():
            raise InputError(NOTHING_IN_COMMON, "the shape")
        with one_blas_thread():
            training = deepcopy(self._training)
            training.add(pyramid, points * pyramid.aspect)
            return _finish(training, self._header)

    @property
    def mean_shape(self) -> np.ndarray:
        """(N, 2), centred and of RMS radius 1."""
        return self._arrays["mean"].copy()

    def modes(self, count: int, local: bool = False) -> np.ndarray:
        """(at most `count`, N, 2) ways in which `mean_shape` varies, each one standard deviation long.

        The global ones are the training shapes' principal components; the local ones are what the prior adds.
        """
        principal = self._arrays["principal_modes"]
        with one_blas_thread():
            return self._engine.clm.prior.modes_beyond(principal)[:count] if local else principal[:count].copy()

    def mean_patches(self) -> tuple[np.ndarray, float]:
        """(N, h, w) grey patches around the landmarks, and their side in the units of `mean_shape`.

        A landmark that fewer than five cases show has a blank one, as it would be a legible piece of their images.
        """
        return self._arrays["portraits"].copy(), MEAN_PATCH_SIDE

    def _checked_pins(self, pins: Mapping[int, ArrayLike]) -> Pins:
        count, checked = len(self.template.landmarks), {}
        for index, pin in pins.items():
            if not isinstance(index, int | np.integer) or not 0 <= index < count:
                raise InputError(f"cannot pin landmark {index!r}: they are numbered 0 to {count - 1}")
            place = checked[int(index)] = np.array(pin, float)
            if place.shape != (2,) or not np.isfinite(place).all():
                raise InputError(f"the pin of landmark {index} must be a finite (row, column), not {pin!r}")
        return checked


def build_model(
    images: Iterable[AnyImage],
    shapes: Iterable[ArrayLike],
    template: Template,
    preset: str = "asm",
    *,
    unmarked: Sequence[AnyImage] = (),
    base: Model | None = None,
    calibrate: bool = True,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Model:
    """Learn from images and their (N, 2) shapes, in which NaN marks a missing point.

    Images are taken one at a time, so a generator keeps memory flat. A case with fewer than two points is left out.
    With few cases the default preset also learns from a sample of the `unmarked` images, which may load by index.
    With a `base` the result knows what that model knows, and needs no case of its own.
    Without `calibrate` it is quicker, and only its fits' ellipses and expected errors are less true.
    """
    settled = settle_options(preset, options)
    method, topology = PRESETS[preset].method, template.topology
    checked = [_checked_shape(shape, template, f"shape {n}") for n, shape in enumerate(shapes, 1)]
    usable = [_usable(shape, f"shape {n}") for n, shape in enumerate(checked, 1)]
    flexibility = dict(settled).get("flexibility", 1.0)
    training = None
    if base:
        _check_base(base, template, preset)
        known = Base(base._arrays, base.case_count)
        training = Training(known.arrays["reference"], topology, sum(usable), None, flexibility, known, calibrate)
    elif not any(usable):
        raise InputError("a model needs a case with at least two landmarks placed")
    elif (apart := np.flatnonzero(usable & ~comparable(np.array(checked)))).size:
        raise InputError(NOTHING_IN_COMMON, f"shape {apart[0] + 1}")
    sample = [] if method else sample_unmarked(len(unmarked), sum(usable))
    total, done = len(checked) + step_count(sample), count_from(1)

    def step() -> None:
        if progress:
            progress(next(done), total)

    waiting = iter(images)
    with one_blas_thread():
        for number, shape in enumerate(checked, 1):
            try:
                pyramid = Model.prepare(next(waiting))
            except StopIteration:
                raise InputError(f"there are {len(checked)} shapes, but fewer images") from None
            if training is None:
                reference = mean_shape(np.array(checked)[usable] * pyramid.aspect, topology)
                trainer = method.trainer(reference, topology, settled) if method else None
                training = Training(reference, topology, sum(usable), trainer, flexibility, calibrates=calibrate)
            if usable[number - 1]:
                _check_on_image(shape, pyramid, f"shape {number}")
                training.add(pyramid, shape * pyramid.aspect)
            del pyramid  # before the next image is decoded
            step()
        if next(waiting, None) is not None:
            raise InputError(f"there are {len(checked)} shapes, but more images")
        assert training is not None
        training.calibrate()
        training = self_train(training, sample, partial(_prepared_if_usable, unmarked), step)
        return _finish(training, Header(template=template, preset=preset, options=dict(settled), case_count=0))


def describe_case(image: AnyImage) -> np.ndarray:
    """What `rank_cases` compares: a coarse picture of the image, which may be kept while the release is the same."""
    with one_blas_thread():
        return thumbnail(Model.prepare(image))


def rank_cases(descriptors: Sequence[np.ndarray], count: int, *, marked: Iterable[int] = ()) -> list[int]:
    """`suggest_cases`, for the images that `describe_case` gave these descriptors."""
    marked = list(marked)
    if count < 0:
        raise InputError(f"cannot suggest {count} cases")
    for index in marked:
        if not isinstance(index, int | np.integer) or not 0 <= index < len(descriptors):
            raise InputError(f"image {index!r} cannot be marked: there are {len(descriptors)}, numbered from 0")
    with one_blas_thread():
        return rank_thumbnails(descriptors, count, marked)


def suggest_cases(images: Iterable[AnyImage], count: int, *, marked: Iterable[int] = ()) -> list[int]:
    """The indices of up to `count` images that are best marked next, best first. None is among those `marked`."""
    return rank_cases([describe_case(image) for image in images], count, marked=marked)


def load_model(path: str | Path) -> Model:
    header, arrays = read_model(path)
    try:
        if not all(np.isfinite(arrays[name]).all() for name in ("mean", "modes", "reference", "framings")):
            raise ValueError("it was built from shapes that make no sense")
        if header.case_count < FEWEST_FOR_MEAN_PATCH:  # Earlier releases kept them.
            arrays["portraits"] = np.zeros_like(arrays["portraits"])
        return Model(header, arrays)
    except (KeyError, ValueError, IndexError, TypeError) as error:
        raise InputError(f"the model is damaged ({error})", path) from error


@cache
def release() -> str:
    return version("napari-patchaam")


def _check_on_image(shape: np.ndarray, pyramid: Pyramid, name: str) -> None:
    try:
        check_shape(shape, pyramid.shape)
    except InputError as error:
        raise error.within(name) from None


def _check_base(base: Model, template: Template, preset: str) -> None:
    if PRESETS[preset].method:
        raise InputError(f"only the default preset can build on another model, and {preset} cannot")
    if base.template.landmarks != template.landmarks:
        raise InputError("the base model has other landmarks than the template, or has them in another order")


def _prepared_if_usable(images: Sequence[AnyImage], index: int) -> Pyramid | None:
    try:
        return Model.prepare(images[index])
    except InputError:
        return None


def _in_pixels(fit: Fit, aspect: np.ndarray, pins: Pins) -> Fit:
    points = fit.points / aspect
    for index, pin in pins.items():
        points[index] = pin
    alternatives = tuple(_in_pixels(other, aspect, pins) for other in fit.alternatives)
    return replace(
        fit, points=points, covariances=fit.covariances / np.outer(aspect, aspect), alternatives=alternatives
    )


def _finish(training: Training, header: Header) -> Model:
    keep = not PRESETS[header.preset].method and len(training.shapes) >= FEWEST_TO_LEARN_FROM
    header = header.model_copy(update={"case_count": training.case_count})
    return Model(header, training.arrays(), training if keep else None)


def _checked_shape(shape: ArrayLike, template: Template, name: str) -> np.ndarray:
    points, count = np.array(shape, float), len(template.landmarks)
    if points.shape != (count, 2):
        raise InputError(f"{name} is an array of {points.shape}, but the template needs ({count}, 2)")
    points[~placed(points)] = np.nan
    return points


def _usable(shape: np.ndarray, name: str) -> bool:
    if placed(shape).sum() < 2:
        return False
    if np.nanmax(np.abs(shape)) > MAX_PIXELS:
        raise InputError(f"a coordinate is {shape.flat[np.nanargmax(np.abs(shape))]:g}; a missing point is NaN", name)
    if radius(shape) < 1e-6:
        raise InputError(f"all points of {name} coincide")
    return True
