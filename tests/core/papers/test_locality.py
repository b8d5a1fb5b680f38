import numpy as np
import pytest
from scipy import linalg

from napari_patchaam.core.papers.appearance import centre_patches, learn_appearance, mask_factors
from napari_patchaam.core.papers.locality import (
    local_shape_subspace,
    locality_masks,
    multi_object_distance,
    nearest_correlation,
)
from napari_patchaam.core.papers.subspace import Subspace, merge_subspaces, principal_subspace
from napari_patchaam.core.shape.topology import Chain, Topology


def line_masks(count, levels):
    return locality_masks(np.abs(np.subtract.outer(np.arange(count), np.arange(count))), levels)


def test_paths_follow_contours_and_pay_to_leave_them():
    mean = np.array([[-1, -2], [-1, 2], [1, 2], [1, -2], [0, 0]], float)
    distance = multi_object_distance(mean, Topology(5, (Chain((0, 1, 2, 3), closed=False),)))
    assert distance[0, 3] == pytest.approx(4 + 2 + 4)
    assert distance[0, 4] == pytest.approx(10 * np.sqrt(5) + 1.25 * 2)
    assert multi_object_distance(mean, Topology(5, (Chain((0, 1, 2, 3), closed=True),)))[3, 0] == pytest.approx(2)


def test_repair_gives_highams_worked_example():
    repaired = nearest_correlation(np.array([[1, 1, 0], [1, 1, 1], [0, 1, 1]]), tolerance=1e-7)
    assert repaired == pytest.approx(
        np.array([[1, 0.7607, 0.1573], [0.7607, 1, 0.7607], [0.1573, 0.7607, 1]]), abs=1e-4
    )


def test_repair_agrees_with_alternating_projections():
    matrix = np.corrcoef(np.random.default_rng(0).normal(size=(12, 4))) * line_masks(12, 3)[2]
    unit, correction = matrix, 0
    for _ in range(500):
        values, vectors = np.linalg.eigh(corrected := unit - correction)
        definite = vectors * values.clip(0) @ vectors.T
        correction, unit = definite - corrected, definite - np.diag(definite.diagonal() - 1)
    assert np.linalg.eigvalsh(matrix)[0] < -0.1
    assert nearest_correlation(matrix) == pytest.approx(unit, abs=0.01)


def test_merged_basis_is_orthonormal_holds_the_wide_one_and_is_nearest_to_the_local_one():
    random = np.random.default_rng(1)
    wide, local = (Subspace(linalg.orth(random.normal(size=(20, k))), random.uniform(1, 2, k)) for k in (3, 7))
    basis, variances = merge_subspaces(wide, local)
    assert basis.T @ basis == pytest.approx(np.eye(7))
    assert basis @ basis.T @ wide.basis == pytest.approx(wide.basis)
    # Whatever contains `wide` is at least as far from `local` as `wide` itself is.
    nearest, least = (linalg.norm(linalg.subspace_angles(b, local.basis)) for b in (basis, wide.basis))
    assert nearest == pytest.approx(least, abs=1e-6)
    added, covariance = basis[:, 3:], local.basis * local.variances @ local.basis.T
    assert added.T @ covariance @ added == pytest.approx(np.diag(variances[3:]))
    assert merge_subspaces(local, wide) is local


def test_locality_reaches_shapes_that_pca_cannot():
    random = np.random.default_rng(2)
    bumps = np.exp(-((np.arange(30)[:, None] - np.arange(2, 30, 5)) ** 2) / 8)
    shapes = bumps @ random.normal(size=(25, 6, 2))
    mean = shapes[:4].mean(axis=0)
    plain, local = (local_shape_subspace(shapes[:4] - mean, line_masks(30, levels), 0.99).basis for levels in (1, 5))
    unseen = (shapes[4:] - mean).reshape(21, -1)
    assert plain.shape[1] == 3
    assert local.T @ local == pytest.approx(np.eye(local.shape[1]))
    assert local @ local.T @ plain == pytest.approx(plain)
    assert linalg.norm(unseen - unseen @ local @ local.T) < linalg.norm(unseen - unseen @ plain @ plain.T) / 2


def test_factored_appearance_equals_that_of_the_dense_masked_covariance():
    patches = np.random.default_rng(3).normal(size=(5, 12, 4))
    mean, deviations = centre_patches(patches, np.ones((5, 12), bool))
    factors = mask_factors(line_masks(12, 3), 5, 100)
    model = learn_appearance(mean, deviations, factors, 0.95)
    basis = np.stack([model.deviation(c).ravel() for c in np.eye(len(model.variances))], axis=1)

    covariance = np.cov(patches.reshape(5, -1).T, bias=True)
    levels = [principal_subspace(covariance * np.kron(g @ g.T, np.ones((4, 4))), 0.95) for g in factors]
    dense = merge_subspaces(merge_subspaces(levels[0], levels[1]), levels[2])
    assert len(model.variances) > 4
    assert basis.T @ basis == pytest.approx(np.eye(len(model.variances)), abs=1e-9)
    assert basis * model.variances @ basis.T == pytest.approx(dense.basis * dense.variances @ dense.basis.T, abs=1e-9)


def test_an_absent_patch_adds_nothing():
    patches, present = np.array([[[1.0]], [[3.0]], [[99.0]]]), np.array([[True], [True], [False]])
    mean, deviations = centre_patches(patches, present)
    assert mean.item() == 2
    assert deviations.ravel().tolist() == [-1, 1, 0]
