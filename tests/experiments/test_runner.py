import dataclasses
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

import replicate
from miniatures import annotation
from replicate import ReplicateError, fisher_vector
from replicate.coding.gmm import Mixture
from replicate.coding.normalise import unit_length
from replicate.datasets import read_dataset
from replicate.datasets.dataset import Box
from replicate.datasets.images import open_image
from replicate.evaluation.svm import svm_scores
from replicate.experiments import cache
from replicate.experiments.coders import coding_vectors
from replicate.experiments.opening import checked
from replicate.experiments.runner import run
from replicate.experiments.settings import Variant, Vocabulary, make_experiment
from replicate.features.checkpoints import read_weights
from replicate.features.network import Network
from replicate.features.pyramid import crop, zoom
from replicate.features.weights import weights_file

SCALES = (0.7, 1.4, 2.0)
CHEAP = {"scales": (0.5, 0.8), "fc_view": {"side": 32}, "vocabulary": {"components": 2}}


def scores_of(dataset, methods=("fv", "relative"), **settings):
    defaults = {"scales": SCALES, "backbone": "resnet18", "layer": "layer3"}
    return run(make_experiment(dataset, "cpu", methods, **(defaults | settings)), dataset).arrays


@pytest.fixture
def dataset(data):
    return read_dataset("stanford40", data)


@pytest.fixture
def few(dataset):
    return dataset.subset(classes=2, per_class=2)


def test_each_method_equals_its_definition_computed_without_the_cache(dataset):
    arrays = scores_of(dataset, ["fc", "fv", "fv-sp", "absolute", "relative", "fused"])
    mixture = Mixture(*(arrays[f"1/mixtures/16-100-1000-0/{part}"] for part in Mixture._fields))
    network = Network("resnet18", "layer3", "cpu")
    train, test = dataset.splits[0]
    mean_box = np.mean([sum(dataset.samples[row].box.size) for row in train])
    vectors = {method: [] for method in ("fc", "fv", "fv-sp", "absolute", "relative")}
    for _, path, box in (dataset.samples[row] for row in train + test):
        pixels = crop(open_image(path), box)
        x, s, quarter = [], [], []
        for scale, level in zip(SCALES, network.descriptors(pixels, SCALES), strict=True):
            height, width = zoom(pixels, scale).shape[:2]
            for row, column in np.ndindex(*level.shape[:2]):
                x.append(level[row, column].numpy())
                s.append(scale)
                quarter.append(2 * (16 * row + 0.5 >= height / 2) + (16 * column + 0.5 >= width / 2))
        x, s, quarter = np.array(x), np.array(s), np.array(quarter)
        relative = s * sum(box.size) / mean_box
        for method, masks in {
            "fv": [s > 0],
            "fv-sp": [s > 0, *(quarter == index for index in range(4))],
            "absolute": [s <= 1.15, (s > 1.15) & (s <= 1.85), s > 1.85],
            "relative": [relative <= 1.15, (relative > 1.15) & (relative <= 1.85), relative > 1.85],
        }.items():
            vectors[method].append(np.concatenate([fisher_vector(x[mask], *mixture) for mask in masks]))
        vectors["fc"].append(network.fully_connected([pixels], 6)[0].numpy())
    assert not np.reshape(vectors["relative"], (15, 3, -1)).any(axis=2).all()  # some group is empty
    expected = {}
    for method, rows in vectors.items():
        unit = unit_length(np.array(rows))
        expected[method] = svm_scores(unit @ unit[:9].T, dataset.labels[train])
    expected["fused"] = expected["absolute"] + expected["relative"] + expected["fc"]
    for method, scores in expected.items():
        np.testing.assert_allclose(arrays[f"1/scores/{method}"], scores, atol=2e-3, err_msg=method)


def test_one_partition_is_fv_and_equal_boxes_make_relative_absolute(dataset):
    alike = dataclasses.replace(dataset, samples=[s._replace(box=Box(10, 10, 61, 47)) for s in dataset.samples])
    arrays = scores_of(alike, ["fv", "absolute", "relative"], partitions=[1])
    np.testing.assert_array_equal(arrays["1/scores/absolute-1"], arrays["1/scores/fv"])
    np.testing.assert_array_equal(arrays["1/scores/relative"], arrays["1/scores/absolute"])
    assert not np.array_equal(arrays["1/scores/absolute"], arrays["1/scores/fv"])


def test_nothing_is_fitted_on_test_data(dataset, data):
    before = scores_of(dataset)
    Image.new("RGB", (80, 64), "red").save(data / "Stanford40/JPEGImages/waving_hands_005.jpg")
    (data / "Stanford40/XMLAnnotations/waving_hands_005.xml").write_text(annotation("drinking", 1, 1, 7, 7))
    after = scores_of(read_dataset("stanford40", data))
    for name in ("1/scores/fv", "1/scores/relative"):
        np.testing.assert_array_equal(after[name][:-1], before[name][:-1])
        assert np.isfinite(after[name]).all() and not np.array_equal(after[name][-1], before[name][-1])


def test_the_seed_alone_decides_the_scores(few, tmp_path, monkeypatch, two_threads):
    first, other = scores_of(few), scores_of(few, seed=1)
    monkeypatch.setenv("REPLICATE_CACHE", str(tmp_path / "another"))
    np.testing.assert_equal(scores_of(few), first)
    assert not np.array_equal(other["1/scores/fv"], first["1/scores/fv"])


def test_new_methods_thresholds_and_file_names_need_no_network(dataset, passes):
    scores_of(dataset, ["fv"])
    passes.clear()
    moved = [s._replace(image=s.image.rename(s.image.with_suffix(".png"))) for s in dataset.samples]
    scores_of(dataclasses.replace(dataset, samples=moved), ["fv-sp", "relative"], thresholds=[0.9], partitions=[3])
    assert not passes


def test_one_pass_serves_every_vocabulary(dataset, empty_cache, passes):
    variants = {str(k): Variant(method="fv", vocabulary=Vocabulary(components=k)) for k in (2, 4)}
    arrays = scores_of(dataset, None, variants=variants)
    assert len(passes) == 9 + 15  # one draw for each training image, and one pyramid for each sample
    assert arrays["1/mixtures/4-100-1000-0/means"].shape == (4, 256)


@pytest.mark.parametrize("change", ["image", "box", "training set", "scales", "growth", "layer", "weights"])
def test_the_cache_is_never_stale(few, tmp_path, monkeypatch, change):
    dataset, methods = few, ["fc", "fv-sp"]
    before, settings = scores_of(dataset, methods, **CHEAP), CHEAP
    last = dataset.samples[-1]
    if change == "image":
        open_image(last.image).rotate(180).save(last.image, "PNG")
    elif change == "box":
        dataset.samples[-1] = last._replace(box=Box(2, 2, 30, 30))
    elif change == "training set":  # the GMM changes, and nothing else in a test sample's key
        dataset.splits[0].train.pop()
    elif change == "weights":
        state = read_weights(weights_file("resnet18"))
        torch.save(state | {"conv1.weight": state["conv1.weight"].flip(3)}, tmp_path / "flipped.pth")
        settings = CHEAP | {"backbone": str(tmp_path / "flipped.pth")}
    else:
        settings = CHEAP | {change: {"scales": (0.5, 0.7), "growth": 1.1, "layer": "layer4"}[change]}
    warm = scores_of(dataset, methods, **settings)
    monkeypatch.setenv("REPLICATE_CACHE", str(tmp_path / "cold"))
    np.testing.assert_equal(warm, scores_of(dataset, methods, **settings))
    assert not np.array_equal(warm["1/scores/fv-sp"], before["1/scores/fv-sp"])


def test_damaged_entries_are_computed_again(few, empty_cache, two_threads):
    expected = scores_of(few, ["fc", "fv-sp"], **CHEAP)
    for number, path in enumerate(sorted(empty_cache.glob("*/??/*"))):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 0xFF
        path.write_bytes([b"", content[: len(content) // 2], content][number % 3])
    np.testing.assert_equal(scores_of(few, ["fc", "fv-sp"], **CHEAP), expected)


def test_a_cache_cleared_during_a_run_changes_nothing(few, tmp_path, monkeypatch):
    expected = scores_of(few, ["fv"], **CHEAP)
    monkeypatch.setenv("REPLICATE_CACHE", str(tmp_path / "forgetful"))
    monkeypatch.setattr(cache, "store", lambda *_: None)
    np.testing.assert_equal(scores_of(few, ["fv"], **CHEAP), expected)


def test_weights_that_are_swapped_for_others_of_the_same_size_and_time_are_read_again(dataset, zf5_file, tmp_path):
    weights = Path(shutil.copy(zf5_file, tmp_path))
    experiment = make_experiment(dataset, "cpu", ["fc"], backbone=str(weights), fc_view={"side": 48})
    first, state, stat = run(experiment, dataset), safetensors.torch.load_file(zf5_file), weights.stat()
    safetensors.torch.save_file(state | {"convolutions.0.weight": -state["convolutions.0.weight"]}, weights)
    os.utime(weights, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert weights.stat().st_size == stat.st_size
    assert not np.array_equal(run(experiment, dataset).scores("fc"), first.scores("fc"))


@pytest.mark.parametrize("other", [{"engine": "torch"}, {"precision": "int16"}])
def test_a_record_in_other_arithmetic_is_not_replaced(dataset, tmp_path, other):
    experiment = make_experiment(dataset, "quick", ["fc"], layer="layer3", fc_view={"side": 32})
    for _ in range(2):
        run(experiment, dataset, tmp_path / "out", "cpu")
    with pytest.raises(ReplicateError, match="record of a different run"):
        run(experiment, dataset, tmp_path / "out", "cpu", **other)


def test_joined_parts_are_their_vectors_end_to_end(dataset):
    parts = [{"method": "fv-sp"}, {"method": "fc"}, {"method": "fc"}]
    settings = {"backbone": "resnet18", "layer": "layer3", "scales": SCALES, "profile": "cpu"}
    variants = {"all": {"method": "joined", "parts": parts, "svm_c": 10}}
    model = replicate.fit(dataset, variants=variants, **settings)
    with checked(model.experiment, dataset) as (_, store):
        fisher, quarters, pooled = coding_vectors(model.coders, store, range(15)).values()
    x = np.hstack([unit_length(np.hstack([fisher, quarters])), pooled, pooled])
    expected = svm_scores(x @ x[:9].T, dataset.labels[:9], c=10)
    np.testing.assert_allclose(run(model.experiment, dataset).scores("all")[0], expected, atol=2e-3)


def test_vocabularies_of_one_view_at_other_zooms_are_recorded_apart_and_used_again(dataset):
    small = {"backbone": "resnet18", "area_view": {"side": 64}, "vocabulary": {"components": 2}}
    experiment = make_experiment(dataset.subset(2, 1), "cpu", ["one-pass", "few-views"], subset=(2, 1), **small)
    record = run(experiment, dataset)
    assert len([name for name in record.arrays if name.endswith("/means")]) == 3
    np.testing.assert_equal(run(experiment, dataset, vocabularies_of=record).arrays, record.arrays)
