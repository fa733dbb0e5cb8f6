import numpy as np
import pytest
import skimage.feature
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

import vlfeat
from replicate import fisher_vector
from replicate.coding.fisher import FisherEncoder, fisher_statistics
from replicate.coding.gmm import Mixture


def problem(seed=0, n=700, k=4, d=6):
    """Unequal weights and variances, without which wrong formulas pass."""
    rng = np.random.default_rng(seed)
    mixture = Mixture(rng.dirichlet(np.full(k, 3)), rng.normal(2, 1, (k, d)), rng.uniform(0.4, 3, (k, d)))
    return rng.normal(2, 1.5, (n, d)), mixture


def naive(x, weights, means, variances):
    joint = np.array([w * multivariate_normal(m, v).pdf(x) for w, m, v in zip(weights, means, variances, strict=True)])
    u, v = [], []
    for k, q in enumerate(joint / joint.sum(axis=0)):
        z = (x - means[k]) / np.sqrt(variances[k])
        u.append(q @ z / (len(x) * np.sqrt(weights[k])))
        v.append(q @ (z**2 - 1) / (len(x) * np.sqrt(2 * weights[k])))
    vector = np.concatenate(u + v)
    vector = np.sign(vector) * np.sqrt(np.abs(vector))
    return vector / np.linalg.norm(vector)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("oracle", "tolerance"), [(naive, 1e-10), (vlfeat.fisher, 1e-5)])
def test_matches_the_formula_and_vlfeat(oracle, tolerance, seed):
    x, mixture = problem(seed)
    np.testing.assert_allclose(fisher_vector(x, *mixture), oracle(x, *mixture), atol=tolerance)


def test_matches_scikit_image_in_its_layout():
    x, mixture = problem()
    model = GaussianMixture(4, covariance_type="diag")
    model.weights_, model.means_, model.covariances_ = mixture
    model.precisions_cholesky_ = mixture.variances**-0.5
    u, v = np.split(skimage.feature.fisher_vector(x, model, improved=True)[4:], 2)
    theirs = np.concatenate([u, -v])
    np.testing.assert_allclose(fisher_vector(x, *mixture), theirs / np.linalg.norm(theirs), atol=1e-9)


@given(st.integers(0, 1000), st.lists(st.integers(0, 700), max_size=5))
def test_statistics_add_across_any_split_of_the_descriptors(seed, cuts):
    x, mixture = problem(seed)
    parts = sum(fisher_statistics(part, mixture) for part in np.split(x, sorted(cuts)))
    np.testing.assert_allclose(parts, fisher_statistics(x, mixture), atol=1e-8)


def test_no_descriptors_give_zeros():
    x, mixture = problem()
    np.testing.assert_array_equal(fisher_vector(x[:0], *mixture), np.zeros(48))


def test_a_dead_component_gives_zeros_and_leaves_the_others_alone():
    x, (weights, means, variances) = problem()
    vector = fisher_vector(x, [0, *weights[1:]], means, variances).reshape(2, 4, 6)
    assert not vector[:, 0].any()
    np.testing.assert_allclose(vector[:, 1:].ravel(), fisher_vector(x, weights[1:], means[1:], variances[1:]))


def test_a_large_offset_in_float32_does_not_cancel():
    x, (weights, means, variances) = problem()
    far = (x + 1e5).astype(np.float32)
    expected = naive(far.astype(np.float64) - 1e5, weights, means, variances)
    np.testing.assert_allclose(fisher_vector(far, weights, means + 1e5, variances), expected, atol=1e-7)


def test_tight_clusters_far_apart_do_not_cancel_either():
    x, (weights, means, variances) = problem()
    sides = np.array([[-3000], [-3000], [3000], [3000]])
    far = (x + sides[np.arange(700) % 4]).astype(np.float32)
    expected = naive(far.astype(np.float64), weights, means + sides, variances)
    np.testing.assert_allclose(fisher_vector(far, weights, means + sides, variances), expected, atol=1e-6)


def test_the_code_that_runs_on_a_gpu_gives_the_same_on_tensors():
    x, mixture = problem()
    x = x.astype(np.float32)
    on_tensors = FisherEncoder(mixture, True, torch, torch.device("cpu")).statistics(torch.from_numpy(x))
    np.testing.assert_allclose(on_tensors, fisher_statistics(x, mixture), atol=1e-3, rtol=1e-4)


def test_the_largest_float32_values_give_a_unit_vector():
    x, mixture = problem()
    assert np.linalg.norm(fisher_vector((x * 1e37).astype(np.float32), *mixture)) == pytest.approx(1)


def test_bad_arguments_are_refused():
    x, (weights, means, variances) = problem()
    with pytest.raises(ValueError, match=r"\(N, D\)"):
        fisher_vector(x.T, weights, means, variances)
    with pytest.raises(ValueError, match="positive"):
        fisher_vector(x, weights, means, 0 * variances)
    with pytest.raises(ValueError, match="finite"):
        fisher_vector(x * np.nan, weights, means, variances)
