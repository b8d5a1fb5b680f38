"""Checking a project's settings, the preset's options among them."""

from typing import Any

from pydantic import ValidationError

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.model.presets import settle_options
from napari_patchaam.formats.storage.project_file import Settings, first_cause


def checked_settings(settings: Settings, **changes: Any) -> Settings:
    if changes.get("preset", settings.preset) != settings.preset:
        changes.setdefault("options", {})
    if "spacing" in changes:
        changes.setdefault("spacing_source", "typed")
    try:
        settings = Settings(**settings.model_dump() | changes)
    except ValidationError as error:
        raise InputError(first_cause(error)) from error
    options = settle_options(settings.preset, settings.options)
    # Options left at their defaults are not stored, so that they improve with later releases.
    return settings.model_copy(update={"options": options.model_dump(mode="json", exclude_defaults=True)})
