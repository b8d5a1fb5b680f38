"""Multi-channel correlation filters: learned from running sums, applied to tiles."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft

from .compiled import kernel
from .features import CHANNELS

RIDGE = 2.0
PEAK = 1.0
POOL = 0.0
TAPER = 1.0
NORM = 0.0
DIAG = 0


@dataclass(frozen=True, eq=False)
class Examples:
    """All that training needs to know of the patches seen so far. Adding two gives those of both."""

    count: np.ndarray
    """(n,) how many patches each filter has seen."""
    total: np.ndarray
    """(n, P, P, C) their sum."""
    power: np.ndarray

    @classmethod
    def of(cls, patches: np.ndarray, seen: np.ndarray) -> "Examples":
        patches = (patches - patches.mean(axis=(1, 2, 3), keepdims=True)) * seen[:, None, None, None]
        spectra = fft.rfft2(patches * _window(patches.shape[1]), axes=(1, 2))
        return cls(seen.astype(np.float32), patches, spectra[..., None] * spectra[..., None, :].conj())

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(self.count + other.count, self.total + other.total, self.power + other.power)

    def filters(self) -> np.ndarray:
        size = self.total.shape[1]
        count = np.maximum(self.count, 1)[:, None, None, None]
        mean, power = self.total / count, self.power / count[..., None]
        power = (1 - POOL) * power + POOL * power.mean(axis=0)
        energy = np.einsum("nyxcc->nyx", power).real
        ridge = RIDGE * energy.mean(axis=(1, 2))[:, None, None, None] + 1e-6
        spectra = fft.rfft2(mean * _window(size), axes=(1, 2))
        if DIAG:
            solved = spectra / (energy[..., None] * DIAG + ridge)
        else:
            solved = np.linalg.solve(power + ridge[..., None] * np.eye(CHANNELS, dtype=np.float32), spectra[..., None])[
                ..., 0
            ]
        frequency = np.hypot(fft.fftfreq(size)[:, None], fft.rfftfreq(size))[..., None]
        peak = np.exp(-2 * (np.pi * PEAK * frequency) ** 2)
        filters = fft.irfft2(solved * peak / peak.mean(), (size, size), axes=(1, 2)) * _window(size) / size**2
        filters -= filters.mean(axis=(1, 2, 3), keepdims=True) * _window(size) / _window(size).mean()
        own = (filters * mean).sum(axis=(1, 2, 3), keepdims=True) + 1e-9
        return (filters / own.mean() * (own.mean() / own) ** NORM).astype(np.float32)


def _window(size: int) -> np.ndarray:
    line = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** TAPER
    return np.outer(line, line)[..., None].astype(np.float32)


def respond(features: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Each (P, P, C) filter at every place in its (T, T, C) tile: (n, S, S), where S = T - P + 1 divides by 4."""
    count, size = filters.shape[:2]
    places = features.shape[1] - size + 1
    out = np.empty((count, places, places), np.float32)
    _correlate(features.reshape(count, features.shape[1], -1), filters.reshape(count, -1), size * CHANNELS, out)
    return out


@kernel
def _correlate(features: np.ndarray, filters: np.ndarray, width: int, out: np.ndarray) -> None:
    # With one column of places copied into a strip, each response is a single long dot product.
    strip = np.empty(features.shape[1] * width, np.float32)
    for n in range(len(out)):
        weights = filters[n]
        for column in range(out.shape[2]):
            for row in range(features.shape[1]):
                source, target = features[n, row, column * CHANNELS :], strip[row * width :]
                for k in range(width):
                    target[k] = source[k]
            for row in range(0, out.shape[1], 4):
                first, second = strip[row * width :], strip[(row + 1) * width :]
                third, fourth = strip[(row + 2) * width :], strip[(row + 3) * width :]
                a = b = c = d = np.float32(0)
                for k in range(len(weights)):
                    a += weights[k] * first[k]
                    b += weights[k] * second[k]
                    c += weights[k] * third[k]
                    d += weights[k] * fourth[k]
                out[n, row, column], out[n, row + 1, column] = a, b
                out[n, row + 2, column], out[n, row + 3, column] = c, d
