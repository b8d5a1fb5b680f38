"""The presets by name."""

from typing import Any

from pydantic import Field, ValidationError

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.method import Method, Options, Preset
from napari_patchaam.core.papers.options import AamOptions, LAamOptions, LSsmOptions, PAamOptions, UnleashedOptions
from napari_patchaam.core.papers.patch_aam import PatchAamTrainer, load_patch_aam
from napari_patchaam.core.papers.unleashed import UnleashedTrainer, load_unleashed


class AsmOptions(Options):
    flexibility: float = Field(
        1.0, ge=0.1, le=10, description="Scales how far the shape may stray from the training shapes."
    )


_PATCH_AAM = Method(PatchAamTrainer, load_patch_aam)
PRESETS = {
    "asm": Preset("Unleashed ASM", AsmOptions),
    "aam": Preset("Patch-AAM", AamOptions, _PATCH_AAM),
    "paper-p-aam": Preset("P-AAM (Wilms et al.)", PAamOptions, _PATCH_AAM),
    "paper-l-ssm": Preset("L-SSM (Wilms et al.)", LSsmOptions, _PATCH_AAM),
    "paper-l-aam": Preset("L-AAM (Wilms et al.)", LAamOptions, _PATCH_AAM),
    "paper-asm": Preset("Unleashed ASM (Zhang et al.)", UnleashedOptions, Method(UnleashedTrainer, load_unleashed)),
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
