"""Finding a place for each text on a picture, near what it names and where it hides least."""

import numpy as np

_GAPS = (7, 20, 40, 70, 110, 170, 250)  # from the anchor to the text's box
_TURNS = np.exp(2j * np.pi * np.arange(12) / 12)
_WAYS = np.column_stack([_TURNS.real, _TURNS.imag])
# Costs, as the gap that is as bad.
_HIDING_A_LANDMARK, _HIDING_A_LINE, _HIDING_A_TEXT, _HIDING_THE_ANCHOR = 90, 12, 1000, 15


class LabelPlacer:
    """Texts are placed one after another, in x and y."""

    def __init__(self, landmarks: np.ndarray, line_vertices: np.ndarray) -> None:
        self._points = np.vstack([landmarks, line_vertices])
        self._costs = np.repeat([_HIDING_A_LANDMARK, _HIDING_A_LINE], [len(landmarks), len(line_vertices)])
        self._centres, self._halves = np.zeros((0, 2)), np.zeros((0, 2))

    def place(self, anchor: np.ndarray, half: np.ndarray, keep_anchor_clear: bool) -> np.ndarray:
        """The centre for a box that reaches `half` to each side. On the anchor itself suits a closed contour's name."""
        touching = anchor + _WAYS / abs(_WAYS).max(axis=1, keepdims=True) * half
        centres = np.vstack([anchor, *(touching + gap * _WAYS for gap in _GAPS)])
        costs = np.r_[_HIDING_THE_ANCHOR * keep_anchor_clear, np.repeat(_GAPS, len(_WAYS))]
        costs += _overlaps(centres, self._points, half + 2) @ self._costs
        costs += _overlaps(centres, self._centres, half + self._halves).sum(axis=1) * _HIDING_A_TEXT
        best = centres[costs.argmin()]
        self._centres, self._halves = np.vstack([self._centres, best]), np.vstack([self._halves, half])
        return best


def _overlaps(centres: np.ndarray, others: np.ndarray, reach: np.ndarray) -> np.ndarray:
    across, down = (abs(centres[:, axis, None] - others[:, axis]) < reach[..., axis] for axis in (0, 1))
    return across & down
