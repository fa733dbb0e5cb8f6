import tracemalloc

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from replicate.coding.normalise import unit_length
from replicate.evaluation.balanced import RIDGE, balanced_classifiers
from replicate.evaluation.metrics import per_class
from replicate.evaluation.svm import svm_coefficients

DIMENSIONS, NEW = 600, 100


def labelled(sizes):
    return np.repeat(2 * np.eye(len(sizes), dtype=int) - 1, sizes, axis=0)


def vectors(labels, rng, signal=0.25):
    """Like real ones: a part that all share, a faint direction for each label, and far more noise."""
    x = rng.normal(size=(len(labels), DIMENSIONS)) / np.sqrt(DIMENSIONS)
    x[:, : labels.shape[1]] += signal * (labels > 0)
    x[:, -1] += 0.5
    return unit_length(x)


def recalls(fit, sizes, parts=1, signal=0.25, draws=8):
    """Each class's accuracy on new samples, from the summed scores of `parts` classifiers."""
    rng, labels, new_labels, found = np.random.default_rng(0), labelled(sizes), labelled([NEW] * len(sizes)), []
    for _ in range(draws):
        scores = 0
        for _ in range(parts):
            train, new = vectors(labels, rng, signal), vectors(new_labels, rng, signal)
            coefficients, biases, *_ = fit(train @ train.T, labels)
            scores = scores + new @ train.T @ coefficients + biases
        found.append(per_class("accuracy", new_labels, scores))
    return np.mean(found, axis=0)


@pytest.mark.parametrize("parts", [1, 3])
@pytest.mark.parametrize(("unequal", "equal"), [((60, 4), (4, 4)), ((80, 5), (5, 5)), ((60, 15, 4), (4, 4, 4))])
def test_a_rare_class_is_recognised_as_from_equal_classes_where_the_papers_svm_misses_it(unequal, equal, parts):
    assert recalls(svm_coefficients, unequal, parts)[-1] < 5
    assert recalls(balanced_classifiers, unequal, parts).min() > recalls(svm_coefficients, equal, parts).mean() - 3


@pytest.mark.parametrize("sizes", [(4, 4), (1, 1, 1), (3,) * 8, (30, 30, 30)])
def test_equal_classes_lose_nothing(sizes):
    assert recalls(balanced_classifiers, sizes).mean() > recalls(svm_coefficients, sizes).mean() - 0.5


@pytest.mark.parametrize("sizes", [(60, 1), (60, 2), (3, 1), (40, 10, 2, 1)])
def test_a_distinct_class_of_one_or_two_is_found_and_does_not_swallow_the_others(sizes):
    assert recalls(balanced_classifiers, sizes, signal=0.6).min() > 90


def test_attributes_rare_or_nearly_universal_are_decided_at_zero():
    rng = np.random.default_rng(0)
    truth, new_labels = (np.where(rng.random((n, 3)) < [0.06, 0.5, 0.94], 1, -1) for n in (150, 1500))
    train, new = vectors(truth, rng), vectors(new_labels, rng)
    coefficients, biases, _ = balanced_classifiers(train @ train.T, truth * (rng.random(truth.shape) < 0.8))
    assert per_class("balanced", new_labels, new @ train.T @ coefficients + biases).min() > 85


def test_an_ignored_sample_is_as_if_it_were_not_there():
    labels = labelled([12, 5])
    x, labels[:3, 0] = vectors(labels, np.random.default_rng(0)), 0
    both, alone = balanced_classifiers(x @ x.T, labels), balanced_classifiers(x[3:] @ x[3:].T, labels[3:, :1])
    np.testing.assert_allclose(both.coefficients[:, 0], [0, 0, 0, *alone.coefficients[:, 0]], atol=1e-6)
    np.testing.assert_allclose(both.held_out[3:, 0], alone.held_out[:, 0], atol=1e-6)
    np.testing.assert_allclose(both.held_out[:3, 0], x[:3] @ x.T @ both.coefficients[:, 0] + both.biases[0], atol=1e-6)


def test_scores_are_those_of_ridge_regression_refitted_without_each_unit():
    rng, labels = np.random.default_rng(0), labelled([12, 6, 3])
    x, units = vectors(labels, rng), rng.choice(list("abcdefghi"), 21)
    found, ridge = balanced_classifiers(x @ x.T, labels, c=2, units=units), Ridge(RIDGE / 2)
    np.testing.assert_allclose(x.T @ found.coefficients, ridge.fit(x, labels).coef_.T, atol=1e-5)
    offsets = found.biases - ridge.intercept_
    for unit in set(units):
        own = units == unit
        refitted = ridge.fit(x[~own], labels[~own]).predict(x[own])
        label_shift = (labels[own] - refitted).sum(axis=0) / len(labels)
        np.testing.assert_allclose(found.held_out[own], refitted + label_shift + offsets, atol=1e-5)


@pytest.mark.parametrize("unit_sizes", [[1] * 90, [1, 2, 3] * 15, [40, 30, 1, 19]])
@pytest.mark.parametrize("share_ignored", [0, 0.2])
def test_the_solution_in_the_dimensions_is_that_from_the_gram_matrix(unit_sizes, share_ignored):
    rng, labels = np.random.default_rng(0), labelled([60, 20, 9, 1])
    x = unit_length(rng.normal(1, size=(90, 12)) + np.tile(labels, 3)).astype(np.float32)
    labels[rng.random(labels.shape) < share_ignored] = 0
    units = rng.permutation(np.repeat(np.arange(len(unit_sizes)), unit_sizes))
    by_gram, by_vectors = (balanced_classifiers(inputs, labels, 3, units) for inputs in (x @ x.T, x))
    np.testing.assert_allclose(by_vectors.coefficients, x.T @ by_gram.coefficients, atol=1e-4)
    np.testing.assert_allclose(by_vectors.biases, by_gram.biases, atol=1e-4)
    np.testing.assert_allclose(by_vectors.held_out, by_gram.held_out, atol=1e-4)


@pytest.mark.parametrize("unit_size", [1, 10_000])
def test_many_samples_take_memory_in_line_with_their_number(unit_size):
    rng, labels = np.random.default_rng(0), labelled([20_000, 20_000])
    x = unit_length(rng.normal(size=(40_000, 16)) + labels[:, :1]).astype(np.float32)
    tracemalloc.start()
    held_out = balanced_classifiers(x, labels, units=rng.permutation(40_000) // unit_size).held_out
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * x.nbytes and per_class("accuracy", labels, held_out).min() > 99


def test_vectors_that_say_nothing_have_held_out_scores_that_say_nothing():
    np.testing.assert_allclose(balanced_classifiers(np.eye(12), labelled([7, 4, 1])).held_out, 0, atol=1e-6)


def test_copies_of_a_rare_class_do_not_hide_how_rare_it_is():
    rng, labels, new_labels = np.random.default_rng(0), labelled([40, 4]), labelled([NEW, NEW])
    originals = np.repeat(np.arange(44), [1] * 40 + [10] * 4)
    train, new = vectors(labels, rng)[originals], vectors(new_labels, rng)

    def worst_recall(units):
        coefficients, biases, _ = balanced_classifiers(train @ train.T, labels[originals], units=units)
        return per_class("accuracy", new_labels, new @ train.T @ coefficients + biases).min()

    assert worst_recall(originals) > 80 and worst_recall(None) < 20


@pytest.mark.parametrize("units", [[0] * 8, [0] * 5 + [1] * 3])
def test_one_unit_in_all_or_one_a_class_still_gives_a_classifier(units):
    rng, labels, new_labels = np.random.default_rng(0), labelled([5, 3]), labelled([NEW, NEW])
    train, new = vectors(labels, rng, 0.6), vectors(new_labels, rng, 0.6)
    coefficients, biases, _ = balanced_classifiers(train @ train.T, labels, units=np.array(units))
    assert per_class("accuracy", new_labels, new @ train.T @ coefficients + biases).min() > 90


def test_a_label_seen_on_one_side_only_is_constant():
    found = balanced_classifiers(np.eye(2), np.array([[1, -1, 0, 1], [1, -1, 0, -1]]))
    assert found.biases[:3].tolist() == [1, -1, -1] and not found.coefficients[:, :3].any()


@pytest.mark.parametrize("inputs", [np.ones((6, 6)), np.full((6, 4), 0.5, np.float32), np.eye(6, 5, dtype=np.float32)])
def test_equal_or_unrelated_vectors_and_a_huge_c_stay_finite(inputs):
    assert all(np.isfinite(part).all() for part in balanced_classifiers(inputs, labelled([5, 1]), c=1e30))


def test_a_gram_matrix_that_is_not_finite_is_refused():
    with pytest.raises(ValueError, match="finite"):
        balanced_classifiers(np.full((2, 2), np.nan), labelled([1, 1]))
