import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.svm import SVC

from replicate import ReplicateError
from replicate.coding.fisher import fisher_vector
from replicate.coding.gmm import Mixture
from replicate.coding.scale_coding import absolute_weights, zoom_statistics
from replicate.experiments.studies.short_statistics import ShortStatistics
from replicate.reporting import trials
from replicate.reporting.sources import our_record

MIXTURE = Mixture(np.array([0.4, 0.6]), np.eye(2, 3), np.ones((2, 3)))
CLASSES, COUNTS = np.arange(24) % 3, (4, 16, 36)
_rng = np.random.default_rng(0)
MAPS = [[_rng.normal(0.3 * np.eye(3)[own], size=(count, 3)) for count in COUNTS] for own in CLASSES]


@pytest.fixture(autouse=True)
def _few_persons(monkeypatch):
    short = ShortStatistics(
        statistics=np.array([zoom_statistics(maps, MIXTURE) for maps in MAPS]),
        mixture=MIXTURE,
        scales=np.array([0.6, 1.2, 1.8]),
        labels=2 * np.eye(3, dtype=np.int8)[CLASSES] - 1,
        classes=np.array(list("abc")),
        ids=np.arange(24).astype(str),
        box_sizes=np.tile([[20, 30], [50, 100]], (12, 1)),
        descriptors=np.tile(COUNTS, (24, 1)),
        pixels=256 * np.tile(COUNTS, (24, 1)),
    )
    monkeypatch.setattr(trials, "load_short_statistics", lambda path: short)


def pooled(zooms):
    return np.ones(len(zooms.scales))


def absolute(zooms):
    return absolute_weights(zooms.scales)


@pytest.mark.parametrize("seed", [0, 1])
def test_scores_are_those_of_cross_validated_svms_on_fisher_vectors(seed):
    vectors = np.array([fisher_vector(np.vstack(maps), *MIXTURE) for maps in MAPS])
    folds = list(StratifiedKFold(4, shuffle=True, random_state=seed).split(vectors, CLASSES))
    svm = SVC(kernel="linear", C=1, tol=1e-4)
    expected = [
        cross_val_predict(svm, vectors, own == CLASSES, cv=folds, method="decision_function") for own in range(3)
    ]
    np.testing.assert_allclose(trials.Trial(seed=seed).scores(pooled), np.transpose(expected), atol=2e-3)


def test_some_zooms_alone_are_the_others_at_no_weight():
    some = trials.Trial([1.8, 0.6])
    np.testing.assert_allclose(some.vectors(pooled), trials.Trial().vectors(lambda zooms: [1, 0, 1]))
    assert [zooms.relative.tolist() for zooms in some.zooms[:2]] == [[0.3, 0.9], pytest.approx([0.9, 2.7])]
    assert some.zooms[0].descriptors.tolist() == [4, 36]


def test_a_table_has_a_full_size_gain_only_for_a_recorded_variant():
    trial = trials.Trial()
    table = trial.table({"fv": pooled, "absolute": absolute, "Mine": absolute})
    gain = trial.gain(absolute, pooled).estimate
    assert gain and table["Gain"][1] == gain == pytest.approx(table["mAP"][1] - table["mAP"][0])
    assert table["At full size"][1] == our_record("stanford40").gain("absolute", "fv").estimate
    assert table["At full size"].isna().tolist() == [True, False, True]


@pytest.mark.parametrize("scales", [[], [0.5, 1.2]])
def test_a_zoom_that_was_not_recorded_is_refused(scales):
    with pytest.raises(ReplicateError, match=r"only the zooms \[0.6, 1.2, 1.8\]"):
        trials.Trial(scales)


@pytest.mark.parametrize(
    ("weighting", "words"),
    [
        (lambda zooms: [1, 1], "one shape"),
        (lambda zooms: np.ones((0, 3)), "one shape"),
        (lambda zooms: np.ones((1 + (zooms.relative[0] > 0.5), 3)), "one shape"),
        (lambda zooms: [1, np.nan, 1], "not a finite number"),
    ],
)
def test_bad_weights_are_refused(weighting, words):
    with pytest.raises(ReplicateError, match=words):
        trials.Trial().scores(weighting)
