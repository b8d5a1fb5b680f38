"""A comparison of shapes as tables."""

from collections.abc import Collection, Iterable

from napari_patchaam.formats.files.text import folded


def covariate_titles(names: Iterable[str], other_titles: Collection[str]) -> list[str]:
    """No covariate may be mistaken for another of the table's columns."""
    taken = set(map(folded, other_titles))
    return [f"{name} (covariate)" if folded(name) in taken else name for name in names]
