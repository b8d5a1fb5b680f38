"""Fits as new napari layers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer, Points, Shapes

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.fit import Fit
from napari_patchaam.core.shape.procrustes import radius
from napari_patchaam.formats.landmarks.identity import Identity
from napari_patchaam.formats.landmarks.label_masks import label_image
from napari_patchaam.formats.landmarks.provenance import Provenance, Status
from napari_patchaam.formats.landmarks.records import Record
from napari_patchaam.formats.landmarks.signature import signed
from napari_patchaam.formats.template import Template
from napari_patchaam.project.model import Model
from napari_patchaam.ui.canvas.overlay import contour_colour

from .cases import Frame, ImageStack
from .metadata import FITTED_KEY, TEMPLATE_KEY, identity_features, provenance_features

KINDS = ("Points", "Shapes", "Labels")


def kinds_for(template: Template) -> list[str]:
    """Shapes need contours, and Labels closed ones."""
    possible = True, bool(template.contours), any(contour.closed for contour in template.contours)
    return [kind for kind, can in zip(KINDS, possible, strict=True) if can]


def placement(layer: ImageLayer) -> dict[str, Any]:
    """What lays a new layer exactly over this one."""
    names = ("scale", "translate", "rotate", "shear", "units", "axis_labels")
    return {name: getattr(layer, name) for name in names} | {"affine": layer.affine.affine_matrix}


def result_layer(
    kind: str, model: Model, stack: ImageStack, fits: Mapping[tuple[Frame, Identity], Fit], place: dict[str, Any]
) -> Layer:
    """Make it in a worker: napari compiles for seconds when it makes its first Shapes layer."""
    template, topology = model.template, model.template.topology
    if kind not in kinds_for(template):
        raise InputError(f"this model has no contours to make {kind} from")
    metadata = {TEMPLATE_KEY: template.model_dump(mode="json"), FITTED_KEY: model.id}
    common = {"name": f"{stack.name} fit", "metadata": metadata, **place}
    if kind == "Labels":
        size = stack.shape[-2], stack.shape[-1]
        largest = max(contour.label or len(template.contours) for contour in template.contours)
        labels = np.zeros(stack.shape, np.min_scalar_type(largest))
        for (frame, _), fit in fits.items():
            mask = label_image(replace(Record.of(fit.points, template), size=size))
            labels[frame] = np.where(mask, mask, labels[frame])
        return Labels(labels, opacity=0.4, **common)

    points = {key: signed(fit.points) for key, fit in fits.items()}
    placed = [
        np.hstack([np.broadcast_to(frame, (topology.count, len(frame))), each]) for (frame, _), each in points.items()
    ]
    names = template.landmarks if kind == "Points" else [contour.name for contour in template.contours]
    features: dict[str, Any] = {
        "name": list(names) * len(fits),
        "doubt": np.repeat([fit.doubt for fit in fits.values()], len(names)),
        "found": np.repeat([fit.found for fit in fits.values()], len(names)),
        **identity_features([identity for _, identity in fits for _ in names]),
    }
    dot = radius(next(iter(fits.values())).points) / 25
    if kind == "Points":
        features |= provenance_features([(Provenance.of_fit(fit), points[key][:, ::-1]) for key, fit in fits.items()])
        colours = np.tile(landmark_colours(template), (len(fits), 1))
        return Points(np.vstack(placed), size=dot, face_color=colours, features=features, **common)
    features["status"] = [Status.PREDICTED.value] * len(features["name"])
    features["why_not_found"] = np.repeat([fit.problem for fit in fits.values()], len(names))
    return Shapes(
        [vertices[list(chain.indices)] for vertices in placed for chain in topology.chains],
        shape_type=["polygon" if chain.closed else "path" for chain in topology.chains] * len(fits),
        edge_color=np.tile(contour_colour(np.arange(len(names))), (len(fits), 1)),
        edge_width=dot / 3,
        face_color="transparent",
        features=features,
        **common,
    )


def landmark_colours(template: Template) -> np.ndarray:
    """(N, 4) the colour of each landmark's first contour; lone landmarks share the next colour."""
    membership = template.topology.membership
    return contour_colour(np.column_stack([membership, ~membership.any(axis=1)]).argmax(axis=1))
