"""A comparison of shapes as tables."""

from collections.abc import Collection, Iterable, Iterator

from napari_patchaam.formats.files.tables import table_bytes
from napari_patchaam.formats.files.text import folded

from .comparison import ShapeComparison


def covariate_titles(names: Iterable[str], other_titles: Collection[str]) -> list[str]:
    """No covariate may be mistaken for another of the table's columns."""
    taken = set(map(folded, other_titles))
    return [f"{name} (covariate)" if folded(name) in taken else name for name in names]


def comparison_tables(comparison: ShapeComparison) -> Iterator[tuple[str, bytes]]:
    yield "scores.csv", _scores(comparison)
    if comparison.groups:
        yield "mean_shapes.csv", _means(comparison)
    if comparison.test:
        yield "tests.csv", _tests(comparison)


def _scores(comparison: ShapeComparison) -> bytes:
    analysis = comparison.analysis
    modes = [f"mode {number}" for number in range(1, len(analysis.shares) + 1)]
    header = ("image", "object", "side", "status", "patient", "study group", "centroid size", "unit", *modes)
    rows = []
    for member, size, scores in zip(comparison.members, analysis.sizes, analysis.scores.round(8), strict=True):
        details = member.details
        whose = details.case, details.object, details.side, details.status, details.group, member.group
        rows.append([*whose, size, member.unit, *scores.tolist()])
    return table_bytes(header, rows)


def _means(comparison: ShapeComparison) -> bytes:
    rows = (
        (group.name, group.patients, group.cases, name, x, y)
        for group in comparison.groups
        for name, (y, x) in zip(comparison.template.landmarks, group.mean.round(8), strict=True)
    )
    return table_bytes(("study group", "patients", "shapes", "name", "x", "y"), rows)


def _tests(comparison: ShapeComparison) -> bytes:
    """The test of all groups at once, and then each pair."""
    test = comparison.test
    assert test is not None
    header = ("first", "second", "Procrustes distance", "F", "R squared", "p", "permutations")
    overall = (None, None, None, test.f, test.explained, test.p, test.permutations)
    pairs = (
        (each.first, each.second, each.distance, None, None, each.p, test.permutations)
        for each in comparison.differences
    )
    return table_bytes(header, [overall, *pairs])
