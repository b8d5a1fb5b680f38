import numpy as np
import pytest
from scipy import ndimage, signal

from napari_patchaam.core.image.correlation_filters import _solve, accumulate, correlate

SIZE, CHANNELS, BORDER = 12, 3, 4


def accumulated(patches, seen=None):
    """From (cases, n, P, P, C) patches."""
    statistics = None
    for case, visible in zip(patches, np.ones(patches.shape[:2], bool) if seen is None else seen, strict=True):
        statistics = accumulate(case, visible, statistics, 1.0)
    return statistics


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("places", [4, 12])
def test_responses_are_correlations(places):
    features, filters, corners = noise(20, 24, CHANNELS), noise(3, 5, 5, CHANNELS), np.array([[0, 0], [4, 1], [2, 8]])
    expected = [
        signal.correlate(features[top:, left:], each, mode="valid")[:places, :places, 0]
        for each, (top, left) in zip(filters, corners, strict=True)
    ]
    np.testing.assert_allclose(correlate(features, corners, filters, places), expected, atol=1e-4)


def test_the_sums_hold_the_cross_power_of_the_patches_that_were_seen():
    patches, seen = noise(4, 2, SIZE, SIZE, CHANNELS) + 5, np.array([[1, 1], [1, 0], [0, 1], [1, 0]], bool)
    statistics = accumulated(patches, seen)
    centred = (patches - patches.mean(axis=(2, 3, 4), keepdims=True)) * seen[..., None, None, None]
    spectra = np.fft.rfft2(np.moveaxis(centred, -1, 2) * statistics.window).reshape(4, 2, CHANNELS, -1)
    power = np.einsum("knif,knjf->nijf", spectra, spectra.conj())
    np.testing.assert_array_equal(statistics.count, [3, 2])
    np.testing.assert_allclose(statistics.total, np.moveaxis(centred.sum(axis=0), -1, 1), atol=1e-4)
    np.testing.assert_allclose(statistics.power, power[:, *np.tril_indices(CHANNELS)], atol=1e-2)


def test_elimination_agrees_with_a_dense_solve():
    factors = noise(2, 7, 6, 18).view(np.complex64)
    matrices, vectors = factors @ factors.conj().mT, noise(2, 6, 14).view(np.complex64)
    expected = np.linalg.solve(matrices, vectors.mT[..., None])[..., 0].mT
    _solve(np.ascontiguousarray(matrices[..., *np.tril_indices(6)].mT), vectors)
    np.testing.assert_allclose(vectors, expected, atol=1e-4)


def test_a_filter_answers_its_own_pattern_with_one_and_only_in_its_place():
    side = SIZE + 2 * BORDER
    patterns = ndimage.gaussian_filter(noise(2, side, side, CHANNELS), (0, 1, 1, 0))
    patches = patterns[:, BORDER:-BORDER, BORDER:-BORDER] + 0.05 * noise(6, 2, SIZE, SIZE, CHANNELS)
    filters = accumulated(patches).filters()
    features, corners = np.concatenate(patterns), np.array([[2, 1], [side + 2, 1]])
    responses = correlate(features, corners, filters, 2 * BORDER)
    assert [np.unravel_index(each.argmax(), each.shape) for each in responses] == [(BORDER - 1, BORDER)] * 2
    assert responses.max(axis=(1, 2)).mean() == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(correlate(features + np.float32(3), corners, filters, 2 * BORDER), responses, atol=1e-3)


def test_a_landmark_that_was_never_seen_has_a_silent_filter():
    filters = accumulated(noise(2, 2, SIZE, SIZE, CHANNELS), np.array([[True, False]] * 2)).filters()
    assert filters.any(axis=(1, 2, 3)).tolist() == [True, False]
