"""Cases that must stay on one side of any split into training and test cases."""

from collections.abc import Sequence


def linked_groups(cases: Sequence[Sequence[object]]) -> list[str]:
    """A group for each case's ties, such as its file and its patient. Cases that share any but None share it."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    links, first_with = DisjointSet(range(len(cases))), dict[tuple[int, object], int]()
    for index, ties in enumerate(cases):
        for kind, tie in enumerate(ties):
            if tie is not None:
                links.merge(first_with.setdefault((kind, tie), index), index)
    return [str(links[index]) for index in range(len(cases))]
