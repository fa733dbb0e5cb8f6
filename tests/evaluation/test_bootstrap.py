import numpy as np
import pytest

from replicate.evaluation import bootstrap
from replicate.evaluation.bootstrap import Interval, mean_interval, resampled
from replicate.evaluation.metrics import average_precision, class_precisions

RNG = np.random.default_rng(0)
LABELS = np.where(np.arange(400)[:, None] % 2 == [0, 1], 1, -1)
SCORES = 0.5 * LABELS + RNG.normal(size=LABELS.shape)
IMAGES = np.arange(400)


def width(values):
    interval = Interval.of(values)
    return interval.high - interval.low


def test_the_interval_of_an_accuracy_is_the_binomial_one():
    values = resampled("accuracy", [LABELS], [SCORES], [IMAGES])
    share = np.mean(SCORES.argmax(axis=1) == LABELS.argmax(axis=1))
    assert values[0] == pytest.approx(100 * share)
    assert width(values) == pytest.approx(100 * 2 * 1.96 * np.sqrt(share * (1 - share) / 400), rel=0.1)


def test_pairing_cancels_what_two_methods_share():
    first, second = (resampled("map", [LABELS], [s], [IMAGES]) for s in (SCORES, SCORES + 0.02 * LABELS))
    assert Interval.of(second - first).low > 0
    assert width(second - first) < width(first) / 4


def test_more_persons_in_the_same_images_do_not_narrow_the_interval():
    once = resampled("map", [LABELS], [SCORES], [IMAGES])
    thrice = resampled("map", *([array.repeat(3, axis=0)] for array in (LABELS, SCORES, IMAGES)))
    np.testing.assert_allclose(thrice, once)


def test_splits_that_share_images_do_not_narrow_it_either():
    once = resampled("accuracy", [LABELS], [SCORES], [IMAGES])
    np.testing.assert_allclose(resampled("accuracy", [LABELS] * 2, [SCORES] * 2, [IMAGES] * 2), once)


def test_the_resamples_do_not_depend_on_how_many_are_measured_at_once(monkeypatch):
    at_once = resampled("map", [LABELS], [SCORES], [IMAGES])
    monkeypatch.setattr(bootstrap, "COUNTS_AT_ONCE", 100_000)
    monkeypatch.setattr(bootstrap, "_draws", bootstrap._draws.__wrapped__)
    np.testing.assert_allclose(resampled("map", [LABELS], [SCORES], [IMAGES]), at_once)


@pytest.mark.parametrize("times", [1, 200])
def test_counts_that_add_up_to_more_than_their_type_holds_give_the_same_precision(times):
    counts = np.full((1, len(LABELS)), times, np.uint8)
    expected = [average_precision(y, s) for y, s in zip(LABELS.T, SCORES.T, strict=True)]
    np.testing.assert_allclose(class_precisions(LABELS, SCORES, counts)[0], expected)


def test_the_interval_of_a_mean_is_the_normal_one():
    values = SCORES[:, 0]
    interval = mean_interval(values)
    assert interval.high - interval.estimate == pytest.approx(1.96 * values.std() / 20, rel=0.15)
