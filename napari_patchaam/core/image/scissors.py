"""Intelligent scissors (Mortensen and Barrett 1995), confined to a corridor around a line that was traced by hand."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates

# Lengths are in screen pixels, as the hand's error is.
STEP = 8  # between the vertices of a trace; the curve through them hides the hand's tremor
_REACH = 10  # to either side of the trace
_EDGE_SD = 2.0
_ALONG = np.arange(-4.0, 5.0, 2.0)  # each profile is the mean of several, side by side
_STRAYING = 2.0  # the cost at the corridor's side, where the gradient's RMS in the corridor is 1
_SWERVING = 0.15  # the cost of a step of one pixel across the corridor; it grows with the square
_TURNING_OVER = 5.0  # the cost of going on along an edge whose bright side is the other
_FAINTEST = 0.001  # of the window per pixel: weaker gradients hardly attract


def clung(pixels: np.ndarray, window: float, trace: np.ndarray, zoom: np.ndarray) -> np.ndarray:
    """The (M, 2) vertices of `trace`, each moved across it onto the cheapest path. They lie about `STEP` apart.

    `window` is the range of values from black to white, and `zoom` the screen pixels per row and column.
    """
    if len(trace) < 2:
        return trace
    on_screen = trace * zoom @ [1, 1j]  # as complex numbers, whose sign is their direction
    tangents = np.sign(gaussian_filter1d(np.gradient(on_screen), 1, mode="nearest"))
    margin = int(3 * _EDGE_SD)
    offsets = np.arange(-_REACH - margin, _REACH + margin + 1)
    places = on_screen[:, None, None] + tangents[:, None, None] * (1j * offsets[:, None] + _ALONG)
    coordinates = [places.real / zoom[0], places.imag / zoom[1]]
    profiles = map_coordinates(pixels, coordinates, np.float64, order=1, mode="nearest").mean(axis=2)
    slopes = gaussian_filter1d(profiles, _EDGE_SD, axis=1, order=1)[:, margin:-margin]
    offsets = offsets[margin:-margin]

    # Against its surroundings, so that a faint stretch of the edge holds the line as well as a strong one.
    power = gaussian_filter1d(np.square(slopes).mean(axis=1), 3, mode="nearest")
    strengths = slopes / (np.sqrt(power)[:, None] + _FAINTEST * window)
    # A state is an offset, and which side of the edge is the brighter.
    offsets, signs = np.tile(offsets, 2), np.repeat([1, -1], len(offsets))
    costs = _STRAYING * (offsets / _REACH) ** 2 - signs * np.tile(strengths, 2)
    changes = _SWERVING * (offsets - offsets[:, None]) ** 2 + _TURNING_OVER * (signs != signs[:, None])
    moved = on_screen + 1j * tangents * offsets[_cheapest_path(costs, changes)]
    return np.column_stack([moved.real, moved.imag]) / zoom


def _cheapest_path(costs: np.ndarray, changes: np.ndarray) -> list[int]:
    """One column for each row, where `changes` are the costs of going from one column to another."""
    columns = np.arange(costs.shape[1])
    total, choices = costs[0], []
    for cost in costs[1:]:
        options = total + changes
        choices.append(options.argmin(axis=1))
        total = options[columns, choices[-1]] + cost
    path = [int(total.argmin())]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    return path[::-1]
