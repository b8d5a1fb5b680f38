"""Which landmark becomes which when a network's training flips an image left to right."""

from collections.abc import Sequence

import numpy as np

from napari_patchaam.core.shape.procrustes import mean_shape, radius
from napari_patchaam.core.shape.symmetry import MOST_LANDMARKS, counterparts
from napari_patchaam.formats.files.text import folded
from napari_patchaam.formats.landmarks.identity import Side
from napari_patchaam.formats.template import Template

_SIDES = {"right": Side.RIGHT, "r": Side.RIGHT, "left": Side.LEFT, "l": Side.LEFT}


def flip_order(template: Template, shapes: Sequence[np.ndarray]) -> list[int] | None:
    """Each landmark's counterpart; None if a flipped image has no true labels, as when two lungs differ in points."""
    itself = list(range(len(template.landmarks)))
    if template.objects_per_image == "pair":  # A flip merely turns the right one into a left one.
        return itself
    by_name = _by_name(template.landmarks)
    # The names along two contours do not tell whether these run the same way round.
    if by_name and by_name != itself and not template.contours:
        return by_name
    whole = [shape for shape in shapes if np.isfinite(shape).all() and radius(shape)]
    if not whole or len(itself) > MOST_LANDMARKS:
        return None
    order = counterparts(mean_shape(np.array(whole), template.topology), template.topology)
    if order is not None:
        return order.tolist() if order[order].tolist() == itself else None
    return itself if by_name == itself else None


def _by_name(names: Sequence[str]) -> list[int] | None:
    """None if a landmark names a side and the other side lacks it."""
    keys = [tuple(_SIDES.get(word, word) for word in folded(name.replace("-", " ")).split()) for name in names]
    index = {key: place for place, key in enumerate(keys)}
    order = []
    for place, key in enumerate(keys):
        opposite = tuple(word.opposite if isinstance(word, Side) else word for word in key)
        if opposite not in index:
            return None
        order.append(place if opposite == key else index[opposite])
    return order
