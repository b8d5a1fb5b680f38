"""Multi-channel correlation filters: learned from running sums, applied to tiles."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from napari_patchaam.core.compiled import kernel

RIDGE = 2.5  # in units of the mean spectral energy, for one patch
RIDGE_DECAY = 0.8  # it falls with this power of the number of patches
TARGET_SD = 0.65  # samples: the width of the Gaussian that a filter is to answer with
POOLED_SHARE = 0.3  # of each filter's statistics, which is the average over all filters
_LINE = 16  # single-precision numbers in a cache line


@dataclass(frozen=True, eq=False)
class PatchStatistics:
    """The sufficient statistics of n filters: all that they need to know of the patches seen so far."""

    count: np.ndarray
    """(n,) how many patches each filter has seen."""
    total: np.ndarray
    """(n, C, P, P) their sum."""
    power: np.ndarray
    """(n, C (C + 1) / 2, frequencies) the summed cross-power of each pair of channels: a lower triangle, by rows."""
    window: np.ndarray
    """(P, P) fades each patch out towards its edge."""

    def __add__(self, other: PatchStatistics) -> PatchStatistics:
        return PatchStatistics(
            self.count + other.count, self.total + other.total, self.power + other.power, self.window
        )

    def filters(self, extra_taper: float = 0.0) -> np.ndarray:
        """(n, P - 2, P - 2, C) filters that answer a typical patch with about 1, and a shifted one with about 0.

        `extra_taper` narrows the window, and fades as more patches are seen.
        """
        count, channels, size = self.total.shape[:3]
        seen = np.where(self.count > 0, self.count, np.float32(1))
        mean = self.total / seen[:, None, None, None]
        power = self.power * (1 / seen[:, None, None])
        # Few patches say little about what surrounds one landmark, so the others lend theirs.
        power += POOLED_SHARE / (1 - POOLED_SHARE) * power.mean(axis=0)
        diagonal = np.cumsum(np.arange(1, channels + 1)) - 1
        ridge = RIDGE / seen.max() ** RIDGE_DECAY * power[:, diagonal].real.sum(axis=1).mean(axis=1) + 1e-6
        power[:, diagonal] += ridge[:, None, None]
        spectra = fft.rfft2(mean * self.window)
        _solve(power, spectra.reshape(count, channels, -1))
        frequency = np.hypot(fft.fftfreq(size)[:, None], fft.rfftfreq(size))
        spectra *= np.exp(-2 * (np.pi * TARGET_SD * frequency) ** 2).astype(np.float32)
        # The window leaves so little of the rim that it is not worth applying.
        inner = np.s_[..., 1:-1, 1:-1]
        window = self.window[inner] ** np.float32(1 + extra_taper / seen.max() ** 0.5)
        filters = fft.irfft2(spectra, (size, size))[inner] * window
        # With a sum of zero, a filter ignores a constant added to the features.
        filters -= filters.mean(axis=(1, 2, 3), keepdims=True) * (window / window.mean())
        typical = max((filters * mean[inner]).sum() / count, np.float32(1e-9))
        return np.ascontiguousarray((filters / typical).transpose(0, 2, 3, 1))


def accumulate(
    patches: np.ndarray, seen: np.ndarray, earlier: PatchStatistics | None, taper: float, weight: float = 1.0
) -> PatchStatistics:
    """Add one (P, P, C) patch for each filter that is `seen` to `earlier`, in place: the sums are large."""
    count, channels = len(patches), patches.shape[3]
    patches = patches.transpose(0, 3, 1, 2).copy()
    patches -= patches.mean(axis=(1, 2, 3), keepdims=True)
    patches[~seen] = 0
    size = patches.shape[-1]
    line = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** taper
    window = np.outer(line, line).astype(np.float32)
    spectra = fft.rfft2(patches * (window * np.float32(weight**0.5))).reshape(count, channels, -1)
    if earlier is None:
        power = np.zeros((count, channels * (channels + 1) // 2, spectra.shape[2]), np.complex64)
        earlier = PatchStatistics(np.zeros(count, np.float32), np.zeros_like(patches), power, window)
    earlier.count[:] += weight * seen
    earlier.total[:] += np.float32(weight) * patches
    _add_cross_power(spectra, earlier.power)
    return earlier


@kernel
def _add_cross_power(spectra: np.ndarray, power: np.ndarray) -> None:
    for n in range(len(spectra)):
        for i in range(spectra.shape[1]):
            for j in range(i + 1):
                first, second, total = spectra[n, i], spectra[n, j], power[n, i * (i + 1) // 2 + j]
                for f in range(len(total)):
                    total[f] += first[f] * np.conj(second[f])


@kernel
def _solve(power: np.ndarray, spectra: np.ndarray) -> None:
    """Solve each frequency's Hermitian system in place, by elimination: LAPACK is slow on so many tiny ones."""
    channels, frequencies = spectra.shape[1:]
    factor = np.empty(frequencies, np.complex64)
    for n in range(len(spectra)):
        matrix, vector = power[n], spectra[n]
        for k in range(channels - 1, -1, -1):
            row = k * (k + 1) // 2
            for i in range(k):
                for f in range(frequencies):
                    factor[f] = np.conj(matrix[row + i, f]) * (np.float32(1) / matrix[row + k, f].real)
                    vector[i, f] -= factor[f] * vector[k, f]
                for j in range(i + 1):
                    target, source = matrix[i * (i + 1) // 2 + j], matrix[row + j]
                    for f in range(frequencies):
                        target[f] -= factor[f] * source[f]
        for k in range(channels):
            row = k * (k + 1) // 2
            for j in range(k):
                for f in range(frequencies):
                    vector[k, f] -= matrix[row + j, f] * vector[j, f]
            for f in range(frequencies):
                vector[k, f] *= np.float32(1) / matrix[row + k, f].real


def correlate(features: np.ndarray, corners: np.ndarray, filters: np.ndarray, map_size: int) -> np.ndarray:
    """Each (P, P, C) filter over a square of the feature map, from its corner on. `map_size` divides by 4."""
    out = np.empty((len(filters), map_size, map_size), np.float32)
    rows = features.reshape(len(features), -1)
    _correlate(rows, corners, filters.reshape(len(filters), -1), filters.shape[1], filters.shape[3], out)
    return out


@kernel
def _correlate(
    features: np.ndarray, corners: np.ndarray, filters: np.ndarray, size: int, channels: int, out: np.ndarray
) -> None:
    # With one column of places copied into a strip, each response is a single long dot product. Rows are padded to
    # whole cache lines, and indices are unsigned, which spares the checks for negative ones.
    width, height, flat = size * channels, size + out.shape[1] - 1, features.reshape(-1)
    pitch = np.uint64((width + _LINE - 1) // _LINE * _LINE)
    weights = _aligned_zeros((size * np.int64(pitch) + 4 * _LINE - 1) // (4 * _LINE) * 4 * _LINE)
    strip = _aligned_zeros(height * np.int64(pitch) + 4 * _LINE)
    for n in range(len(out)):
        for row in range(size):
            source, target = filters[n, row * width :], weights[np.uint64(row) * pitch :]
            for k in range(width):
                target[k] = source[k]
        for column in range(out.shape[2]):
            for row in range(height):
                start = np.uint64((corners[n, 0] + row) * features.shape[1] + (corners[n, 1] + column) * channels)
                for k in range(min(pitch, np.uint64(len(flat)) - start)):
                    strip[np.uint64(row) * pitch + k] = flat[start + k]
            for row in range(0, out.shape[1], 4):
                first = np.uint64(row) * pitch
                second, third, fourth = first + pitch, first + pitch + pitch, first + pitch + pitch + pitch
                a = b = c = d = np.float32(0)
                for k in range(np.uint64(len(weights))):
                    a += weights[k] * strip[first + k]
                    b += weights[k] * strip[second + k]
                    c += weights[k] * strip[third + k]
                    d += weights[k] * strip[fourth + k]
                out[n, row, column], out[n, row + 1, column] = a, b
                out[n, row + 2, column], out[n, row + 3, column] = c, d


@kernel
def _aligned_zeros(count: np.int64) -> np.ndarray:
    spare = np.zeros(count + _LINE, np.float32)
    start = -(np.int64(spare.ctypes.data) // 4) % _LINE
    return spare[start : start + count]
