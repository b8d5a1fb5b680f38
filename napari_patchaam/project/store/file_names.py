"""File names that cannot be used."""

from napari_patchaam.core.errors import InputError


def name_fault(name: str) -> InputError | None:
    """Names from old archives may be in an encoding that no table or project file can hold."""
    shown = name.encode(errors="replace").decode()
    return None if shown == name else InputError("its name is not valid text; rename it", shown)
