"""One line for the user about a file that cannot be used."""


def naming_file(path: object, error: Exception) -> str:
    """The error as one line that names the file, whether or not it did already."""
    cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return cause if cause.startswith(str(path)) else f"{path}: {cause}"


def name_fault(name: str) -> str | None:
    """Names from old archives may be in an encoding that no table or project file can hold."""
    shown = name.encode(errors="replace").decode()
    return None if shown == name else f"{shown}: its name is not valid text; rename it"
