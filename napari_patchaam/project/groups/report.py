"""A comparison of groups as files: its findings, tables and figures."""

from collections.abc import Iterator
from pathlib import Path

from napari_patchaam.formats.images.printing import printed
from napari_patchaam.formats.storage.reports import write_files

from .comparison import ShapeComparison
from .figures import comparison_figures
from .tables import comparison_tables

_FINDINGS = "findings.txt"
_DPI = 300


def write_comparison(comparison: ShapeComparison, folder: str | Path) -> list[Path]:
    """In place of an earlier one. If `folder` holds anything else, it goes in the subfolder "groups"."""
    return write_files(_files(comparison), Path(folder), "groups", mark=_FINDINGS)


def _files(comparison: ShapeComparison) -> Iterator[tuple[str, bytes]]:
    yield _FINDINGS, f"{comparison}\n".encode()
    yield from comparison_tables(comparison)
    for name, figure in comparison_figures(comparison).items():
        for format in ("png", "svg"):
            yield f"{name.replace(' ', '_')}.{format}", printed(figure, format, _DPI)
