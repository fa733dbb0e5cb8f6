import numpy as np
import pytest
from sklearn.svm import SVC

from replicate import fisher_vector
from replicate.coding.fisher import fisher_statistics, gradient
from replicate.coding.gmm import Mixture
from replicate.coding.normalise import improve, unit_length
from replicate.coding.scale_coding import small_enough
from replicate.datasets import read_dataset
from replicate.datasets.images import open_image
from replicate.errors import ReplicateError
from replicate.evaluation.cross_validation import deal_folds, held_out_scores
from replicate.evaluation.metrics import per_class
from replicate.evaluation.svm import svm_scores
from replicate.experiments import sweeps
from replicate.experiments.model import fit_model
from replicate.experiments.records import load_record
from replicate.experiments.runner import run
from replicate.experiments.settings import make_experiment
from replicate.features.network import Network
from replicate.features.pyramid import crop
from replicate.features.sizes import zoomed_size
from replicate.features.windows import split_quadrants

SCALES = (0.7, 1.4, 2.0)
TRAIN = 9
SMALL_SQUARE = {"size": "square", "side": 64}


@pytest.fixture
def dataset(data):
    return read_dataset("stanford40", data)


def experiment_of(dataset, backbone, methods=(), **settings):
    zooms = {} if "variants" in settings else {"scales": SCALES}
    return make_experiment(dataset, "cpu", methods, backbone=str(backbone), **zooms, **settings)


def test_each_reading_equals_its_definition(dataset, zf5_file, monkeypatch, tmp_path):
    crops = [crop(open_image(path), box) for _, path, box in dataset.samples]
    largest = int(np.median([2 * np.sqrt(pixels[..., 0].numel()) for pixels in crops]))
    monkeypatch.setattr(sweeps, "LARGEST", largest)
    run(experiment_of(dataset, zf5_file, sweeps=["readings", "capped"]), dataset, tmp_path / "out")
    record = load_record(tmp_path / "out")
    mixture = Mixture(*(record.arrays[f"1/mixtures/16-100-1000-0/{part}"] for part in Mixture._fields))
    network, vectors, kept = Network(str(zf5_file), device="cpu"), [], []

    def pooled(maps):
        return fisher_vector(np.concatenate([level.flatten(0, 1).numpy() for level in maps]), *mixture)

    def pyramid(maps, shapes, weight=1.0):
        cells = [split_quadrants(m, network.backbone.geometry, *shape) for m, shape in zip(maps, shapes, strict=False)]
        return np.concatenate([pooled(maps), *(weight * pooled(cell) for cell in zip(*cells, strict=True))])

    for pixels in crops:
        maps, shapes = network.descriptors(pixels, SCALES), [zoomed_size(*pixels.shape[:2], z) for z in SCALES]
        kept.append(max(1, sum(height * width <= largest**2 for height, width in shapes)))
        sets = [level.flatten(0, 1).numpy() for level in maps]
        plain = [(gradient(fisher_statistics(x, mixture), mixture.weights), len(x)) for x in sets]
        vectors.append(
            {
                "fv-capped": pooled(maps[: kept[-1]]),
                "fv-sp-capped": unit_length(pyramid(maps[: kept[-1]], shapes)),
                "fv-sp-levels": unit_length(pyramid(maps, shapes, 0.5)),
                "fv-sp-joined": pyramid(maps, shapes),
                "absolute-joined": np.concatenate([pooled([level]) for level in maps]),
            }
            | {power: improve(sum(sums / count**power for sums, count in plain)) for power in (0, 0.5, 1, 1.5, 2)}
        )
    assert len(set(kept)) > 1
    grams = {name: (rows := np.array([each[name] for each in vectors])) @ rows[:TRAIN].T for name in vectors[0]}
    labels = dataset.labels[:TRAIN]
    merits = record.run.fitted[0]["held_out_map"]["fv-chosen"]
    grams["fv-chosen"] = grams[(0, 0.5, 1, 1.5, 2)[np.argmax(merits)]]
    for name in (name for name in grams if isinstance(name, str)):
        np.testing.assert_allclose(record.scores(name)[0], svm_scores(grams[name], labels), atol=2e-3, err_msg=name)


@pytest.mark.parametrize("keep", ["statistics", "descriptors"])
def test_one_pass_serves_both_sides_of_the_relu(dataset, zf5_file, empty_cache, passes, keep):
    dataset = dataset.subset(classes=2, per_class=2)
    after = run(experiment_of(dataset, zf5_file, ["fv"], keep=keep, seed=1), dataset)
    alone = len(passes)
    before = run(experiment_of(dataset, zf5_file, ["fv"], keep=keep, seed=1, layer="conv5"), dataset)
    passes.clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REPLICATE_CACHE", str(empty_cache / "another"))
        both = run(experiment_of(dataset, zf5_file, sweeps=["conv5"], keep=keep, seed=1), dataset)
    assert len(passes) == alone
    np.testing.assert_allclose(both.scores("fv"), after.scores("fv"), atol=2e-3)
    np.testing.assert_allclose(both.scores("fv-conv5"), before.scores("fv"), atol=2e-3)
    assert np.abs(both.scores("fv")[0] - both.scores("fv-conv5")[0]).max() > 0.01


def test_a_network_with_no_last_relu_is_refused(dataset):
    with pytest.raises(ReplicateError, match="does not end in a ReLU"):
        run(experiment_of(dataset, "resnet18", sweeps=["conv5"]), dataset)


def test_a_choice_takes_the_best_held_out_candidate_and_never_reads_a_test_label(dataset):
    useless = {"method": "fc", "view": {"size": "square", "side": 1}}
    candidates = {"useless": useless, "useful": {"method": "fc", "view": SMALL_SQUARE, "svm_c": 10}}
    variants = candidates | {"best": {"method": "chosen", "parts": list(candidates.values())}}
    experiment = experiment_of(dataset, "resnet18", variants=variants)
    record = run(experiment, dataset)
    merits = record.run.fitted[0]["held_out_map"]["best"]
    assert merits[1] > merits[0]
    np.testing.assert_array_equal(record.scores("best"), record.scores("useful"))
    dataset.labels[TRAIN:] = dataset.labels[TRAIN:][::-1].copy()
    assert run(experiment, dataset).run.fitted == record.run.fitted
    with pytest.raises(ReplicateError, match="fit the candidate that wins"):
        fit_model(experiment.only(["best"]), dataset)


def test_calibration_takes_the_median_training_scores_to_zero_and_one(dataset):
    variants = {"fc": {"method": "fc", "view": SMALL_SQUARE, "calibrate": True}}
    experiment = experiment_of(dataset, "resnet18", variants=variants)
    model = fit_model(experiment, dataset)
    scores = model.scores([(path, box) for _, path, box in dataset.samples[:TRAIN]])
    for column, labels in zip(scores.T, dataset.labels[:TRAIN].T, strict=True):
        assert [np.median(column[labels == side]) for side in (-1, 1)] == pytest.approx([0, 1], abs=1e-3)


def test_held_out_scores_come_from_the_other_folds_alone():
    rng = np.random.default_rng(0)
    x, labels = unit_length(rng.normal(size=(60, 200))), 2 * np.eye(3, dtype=np.int8)[np.arange(60) % 3] - 1
    units = np.arange(60) % 30
    folds = deal_folds(labels, units, seed=0)
    assert (folds[:30] == folds[30:]).all()
    assert all(np.bincount(folds[column > 0]).tolist() == [4] * 5 for column in labels.T)
    scores = held_out_scores(svm_scores, x @ x.T, labels, units, seed=0)
    direct = SVC(kernel="linear", tol=1e-4).fit(x[folds != 2], labels[folds != 2, 1]).decision_function(x[folds == 2])
    np.testing.assert_allclose(scores[folds == 2, 1], direct, atol=1e-3)
    assert per_class("map", labels, scores).mean() < 60  # the vectors are noise, which a fitted SVM would know by heart
    with pytest.raises(ReplicateError, match="too few training images"):
        held_out_scores(svm_scores, (x @ x.T)[:4, :4], labels[:4], None, seed=0)


def test_the_cap_keeps_the_smallest_zoom_of_any_crop():
    assert small_enough([[25, 100, 101], [200, 400, 800]], 10).tolist() == [[True, True, False], [True, False, False]]
