"""The presets by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field, ValidationError

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.method import Fitter, Options, Trainer
from napari_patchaam.core.papers.options import AamOptions, LAamOptions, LSsmOptions, PAamOptions, UnleashedOptions
from napari_patchaam.core.papers.patch_aam import PatchAamTrainer, load_patch_aam
from napari_patchaam.core.papers.unleashed import UnleashedTrainer, load_unleashed
from napari_patchaam.core.shape.prior import ShapePrior
from napari_patchaam.core.shape.topology import Topology


@dataclass(frozen=True)
class Method:
    """How to train and load a fitter other than the constrained local model, which every model has."""

    trainer: Callable[[np.ndarray, Topology, Any], Trainer]
    """Called with the unit reference shape, the topology and the options."""
    fitter: Callable[[dict[str, np.ndarray], ShapePrior, Topology, Any], Fitter]
    """Called with the trainer's arrays, the full-rank prior, the topology and the options."""


@dataclass(frozen=True)
class Preset:
    title: str
    description: str
    options: type[Options]
    method: Method | None = None


class ClmOptions(Options):
    flexibility: float = Field(
        1.0, ge=0.1, le=10, description="Scales how far the shape may stray from the training shapes."
    )


_PATCH_AAM = Method(PatchAamTrainer, load_patch_aam)
PRESETS = {
    "asm": Preset("Recommended", "A constrained local model: quick to build and to fit", ClmOptions),
    "aam": Preset("Patch-AAM", "One joint model of all the patches, with our features", AamOptions, _PATCH_AAM),
    "paper-p-aam": Preset("P-AAM (Wilms et al.)", "Patch-AAM with plain PCA models", PAamOptions, _PATCH_AAM),
    "paper-l-ssm": Preset("L-SSM (Wilms et al.)", "Patch-AAM with locality in shape", LSsmOptions, _PATCH_AAM),
    "paper-l-aam": Preset("L-AAM (Wilms et al.)", "L-SSM with locality in appearance too", LAamOptions, _PATCH_AAM),
    "paper-asm": Preset(
        "Unleashed ASM (as published)",
        "The method of Zhang et al., with our start and an optional floor on ρ",
        UnleashedOptions,
        Method(UnleashedTrainer, load_unleashed),
    ),
}


def settle_options(preset: str, given: dict[str, Any]) -> Options:
    """The preset's options, with those `given` in place of its defaults."""
    if preset not in PRESETS:
        raise InputError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    options = PRESETS[preset].options
    if unknown := set(given).difference(options.model_fields):
        raise InputError(f"{preset} has no option {min(unknown)!r}; choose from {', '.join(options.model_fields)}")
    try:
        return options(**given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"option {'.'.join(map(str, first['loc']))}={first['input']!r}: {first['msg']}") from error
