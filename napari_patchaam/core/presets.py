"""The presets by name."""

from typing import Any

from pydantic import Field, ValidationError

from .errors import InputError
from .method import Options, Preset


class AsmOptions(Options):
    flexibility: float = Field(
        1.0, ge=0.1, le=10, description="Scales how far the shape may stray from the training shapes."
    )


PRESETS = {"asm": Preset("Unleashed ASM", AsmOptions)}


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
