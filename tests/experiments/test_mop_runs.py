import dataclasses

import numpy as np
import pytest
import torch
from PIL import Image

from replicate import ReplicateError
from replicate.datasets import read_dataset
from replicate.datasets.dataset import Counts
from replicate.datasets.examples import photograph
from replicate.experiments.coders.head_training import head_of, train_head
from replicate.experiments.experiment import HeadTraining
from replicate.experiments.features import SharedMap
from replicate.experiments.measurements import load_measurement
from replicate.experiments.methods import methods_of_paper
from replicate.experiments.opening import checked
from replicate.experiments.runner import run
from replicate.experiments.settings import make_experiment
from replicate.experiments.studies.invariance import CHANGES, Change, measure_invariance, view
from replicate.features.network import Network
from replicate.features.sizes import PatchLayout, View

LI_METHODS = methods_of_paper("li")
SMALL = PatchLayout(side=96, sizes=(64, 48), stride=32)


@pytest.fixture
def small_patches(empty_cache, monkeypatch):
    """Patches enter the network at 32 pixels. No key says so, and so the cache must not be the shared one."""
    monkeypatch.setattr("replicate.features.network.INPUT_SIDE", 32)


@pytest.fixture
def dataset(data):
    return read_dataset("sun397", data)


@pytest.fixture
def experiment(dataset, zf5_file):
    training = HeadTraining(epochs=4, images_per_step=3)
    return make_experiment(dataset, "cpu", backbone=str(zf5_file), layout=SMALL, head_training=training)


def test_every_partition_is_fitted_afresh(dataset, experiment, small_patches, tmp_path, monkeypatch):
    both = run(experiment, dataset)
    assert set(both.run.metrics) == {m + level for m in LI_METHODS for level in ("", "-level1", "-level2", "-level3")}
    for method in LI_METHODS:
        metrics = both.run.metrics[method]
        assert metrics.accuracy == pytest.approx(np.mean(metrics.accuracy_by_split)) and metrics.accuracy > 60
    assert both.run.fitted[0]["mop-spp-level2"]["centres"] == 3  # 36 patches cannot fit 100
    assert both.run.experiment.backbone == "zf5.safetensors"
    monkeypatch.setenv("REPLICATE_CACHE", str(tmp_path / "cold"))
    alone = run(experiment, dataclasses.replace(dataset, splits=dataset.splits[1:]))
    for name in both.run.metrics:
        np.testing.assert_array_equal(alone.arrays[f"1/scores/{name}"], both.arrays[f"2/scores/{name}"])


def test_heads_learn_from_training_images_alone(dataset, experiment, zf5_file, tmp_path, monkeypatch):
    network, (train, test) = Network(str(zf5_file), device="cpu"), dataset.splits[0]

    def head(pyramid):
        with checked(experiment, dataset) as (_, store):
            bins = (3, 2, 1) if pyramid else ()
            arrays = train_head(store, SharedMap(View(), SMALL), train, dataset.labels[train], bins)
        return head_of(arrays), arrays["losses"]

    (single, single_losses), (pyramid, losses) = head(False), head(True)
    assert (single.bins, pyramid.bins) == ((6,), (6, 3, 2, 1))
    assert losses[-1] < losses[0] and losses[0] == pytest.approx(single_losses[0], rel=0.05)
    assert pyramid.fc6.weight[:, 256 * 36 :].any() and not torch.equal(single.fc6.weight, network.head.fc6.weight)
    for row in test:
        Image.new("RGB", (50, 50)).save(dataset.samples[row].image)
    monkeypatch.setenv("REPLICATE_CACHE", str(tmp_path / "cold"))
    assert torch.equal(head(True)[0].fc6.weight, pyramid.fc6.weight)


def test_khans_baseline_pools_75_windows_of_the_persons_crop(data, zf5_file, small_patches):
    persons = read_dataset("stanford40", data)
    record = run(make_experiment(persons, "cpu", ["mop"], backbone=str(zf5_file), subset=(2, 1)), persons)
    assert [record.run.fitted[0][f"mop-level{level}"]["fitting_patches"] for level in (2, 3)] == [2 * 25, 2 * 49]
    assert np.isfinite(record.arrays["1/scores/mop"]).all()


def test_only_partial_copies_are_shrunk(dataset):
    assert make_experiment(dataset).layout.shrink == 256
    assert make_experiment(dataclasses.replace(dataset, official=Counts(3, 9, 6, 10))).layout.shrink == 0


def test_a_network_without_hidden_layers_cannot_train_them(dataset, passes):
    with pytest.raises(ReplicateError, match="resnet18 has no fully connected layers"):
        run(make_experiment(dataset, "cpu", backbone="resnet18"), dataset)
    assert not passes


def test_views_change_as_named_and_stay_inside_the_image():
    assert all(np.min(view(Image.new("RGB", (90, 60), "white"), change)) == 255 for change in CHANGES)
    image = photograph("astronaut")
    still, turned, shifted = (
        np.array(view(image, c), int) for c in (Change(), Change(rotation=90), Change(shift=0.125))
    )
    assert np.abs(np.rot90(still) - turned).max() <= 1
    assert np.abs(still[:, :-32] - shifted[:, 32:]).max() <= 1


def test_invariance_is_zero_for_no_change_and_grows_with_it(dataset, experiment, tmp_path):
    measure_invariance(experiment, dataset, tmp_path / "moved.json", images=4)
    moved = np.array(load_measurement(tmp_path / "moved.json")["features"]["level 1"]["moved"])
    assert moved.shape == (len(CHANGES), 4) and moved[0].max() < 1e-3
    assert (moved[2::2].mean(axis=1) > moved[1::2].mean(axis=1)).all()
