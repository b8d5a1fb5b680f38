"""Checking a project's settings, the preset's options among them."""

from typing import Any

from pydantic import ValidationError

from ..core.errors import InputError
from ..core.presets import PRESETS
from ..formats.project_file import Settings, first_cause


def checked_settings(settings: Settings, **changes: Any) -> Settings:
    if changes.get("preset", settings.preset) != settings.preset:
        changes.setdefault("options", {})
    try:
        settings = Settings(**settings.model_dump() | changes)
        if settings.preset not in PRESETS:
            raise InputError(f"there is no preset {settings.preset!r}; choose from: {', '.join(PRESETS)}")
        form = PRESETS[settings.preset].options
        if unknown := settings.options.keys() - form.model_fields.keys():
            choices = ", ".join(form.model_fields) or "none"
            raise InputError(f"the preset {settings.preset!r} has no option {min(unknown)!r}; it has: {choices}")
        options = form(**settings.options)
    except ValidationError as error:
        raise InputError(first_cause(error)) from error
    # Options left at their defaults are not stored, so that they improve with later releases.
    return settings.model_copy(update={"options": options.model_dump(mode="json", exclude_defaults=True)})
