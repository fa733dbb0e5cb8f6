"""What a GPU would run, against the CPU. test_devices.py runs these in a process of their own."""

import numpy as np
import pytest
import torch

import replicate
import second_device
from miniatures import persons_to_score, small, write_photographs
from replicate import ReplicateError
from replicate.cli import main
from replicate.datasets import read_dataset
from replicate.experiments.estimates import estimate
from replicate.experiments.experiment import HeadTraining
from replicate.experiments.opening import checked
from replicate.experiments.settings import make_experiment
from replicate.experiments.studies.pretraining import pretrain
from replicate.features import devices
from replicate.features.network import Network
from replicate.features.sizes import PatchLayout

PIXELS = 255 * torch.rand(101, 139, 3, generator=torch.Generator().manual_seed(0))
LAYOUT = PatchLayout(side=96, sizes=(80, 64), stride=32)
BOTH = ("second", "cpu")
EXACT = {"engine": "torch", "precision": "float32"}


@pytest.fixture(autouse=True)
def fresh_device():
    second_device.convolutions.clear()
    yield
    second_device.refusals.clear()


def assert_same_scores(dataset, methods, **settings):
    there, here = (replicate.run(dataset, methods, device=device, **EXACT, **settings) for device in BOTH)
    assert there.run.network["device"] == "second" and second_device.convolutions
    for name in (f"1/scores/{variant}" for variant in here.run.metrics):
        np.testing.assert_allclose(there.arrays[name], here.arrays[name], atol=0.01, err_msg=name)


@pytest.mark.parametrize("vocabulary", [{"components": 2}, {"components": 2, "pca": 8}])
def test_khans_methods(data, vocabulary):
    settings = {"profile": "quick", "subset": (2, 2), "scales": (1, 1.7, 3), "vocabulary": vocabulary}
    assert_same_scores(read_dataset("stanford40", data), ["fc", "fv", "fv-sp", "relative"], **settings)


def test_mop_with_its_own_head_and_trained_ones(data, zf5_file):
    settings = {"backbone": str(zf5_file), "layout": LAYOUT, "head_training": HeadTraining(epochs=1, images_per_step=3)}
    dataset = read_dataset("sun397", data).subset(2, 2)
    assert_same_scores(dataset, ["mop-patches", "mop-spp", "mop-spp-multi"], profile="cpu", **settings)


@pytest.mark.parametrize("method", ["fc", "absolute", "mop-spp"])
def test_a_model_is_fitted_saved_and_explained(tmp_path, method):
    images = persons_to_score()[:2]
    model = replicate.fit(write_photographs(tmp_path / "photos"), method, device="second", **small(method))
    model.save(tmp_path / "model")
    there, here = (replicate.load_model(tmp_path / "model", device=device, engine="torch") for device in BOTH)
    np.testing.assert_allclose(there.scores(images), here.scores(images), atol=0.01)
    if method == "absolute":
        replicate.explain(there, images[0])


@pytest.mark.parametrize("backbone", ["vgg16", "dinov2-small", "timm/convnext_tiny.fb_in22k"])
def test_each_kind_of_network(backbone):
    there, here = (Network(backbone, device=device, **EXACT) for device in BOTH)
    for compute in (
        lambda network: network.descriptors(PIXELS, [0.9])[0],
        lambda network: network.pooled([PIXELS], 7),
        lambda network: network.maps_and_pooled([PIXELS])[1],
    ):
        expected = compute(here)
        assert (compute(there).cpu() - expected).norm() < 1e-4 * expected.norm()


def test_pretraining(data, tmp_path):
    dataset = read_dataset("sun397", data).subset(2, 2)
    there, here = (
        list(pretrain(dataset, tmp_path / f"{device}.safetensors", 1, [2], device=device, width=16)) for device in BOTH
    )
    assert there[0] == pytest.approx(here[0], rel=1e-3)


def test_many_sizes_need_few_plans_and_the_estimate_counts_them():
    network = Network("resnet18", device="second")
    shapes = [(height, width) for height in range(49, 65, 3) for width in range(65, 97, 5)]
    for shape in shapes:
        network.maps([torch.zeros(*shape, 3)])
    plans = len(set(second_device.convolutions))
    assert plans <= devices.plan_count(network.backbone.trunk, shapes) == 11 * 2 * 2


def test_one_thread_runs_the_convolutions_of_all_passes_and_outlives_them(data, empty_cache):
    settings = {"data": data, "device": "second", "profile": "quick", "subset": (2, 1), "vocabulary": {"components": 2}}
    for scale in (1.1, 1.3):
        replicate.run("stanford40", ["fc", "fv"], scales=[scale], **settings)
    (thread,) = {thread for thread, *_ in second_device.convolutions}
    assert thread.is_alive()


def test_a_dry_run_adds_the_plans(data, empty_cache, monkeypatch):
    monkeypatch.setattr(devices, "SECONDS_A_PLAN", 1e6)
    monkeypatch.setattr(devices, "BYTES_A_PLAN", 1e12)
    dataset = read_dataset("stanford40", data)
    with checked(make_experiment(dataset, "quick", ["fc"]), dataset, "second") as (used, store):
        needs = estimate(used, store)
    assert round(needs.seconds / 1e6) == round(needs.memory / 1e12) == 11  # ResNet-18's kinds, at one size


@pytest.mark.parametrize(
    ("step", "error"),
    [
        ("zero", RuntimeError("CUDA error: out of memory")),
        ("upsample", torch.OutOfMemoryError()),
        ("convolution", torch.OutOfMemoryError()),
        ("amax", RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")),
        ("log_softmax", torch.OutOfMemoryError()),
    ],
)
def test_out_of_memory_is_one_line_at_any_step(data, zf5_file, empty_cache, tmp_path, capsys, step, error):
    def refuse(operation, _):
        if step in str(operation or "zero"):
            raise error

    second_device.refusals.append(refuse)
    options = ["stanford40", "--methods", "fv"] if step != "log_softmax" else ["sun397", "--methods", "mop-spp-trained"]
    options += ["--data", str(data), "--profile", "quick", "--backbone", str(zf5_file), "--out", str(tmp_path / "out")]
    assert main(["run", *options, "--device", "second"]) == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith("replicate: the GPU is out of memory: ")


def test_a_device_without_float64_is_refused_at_the_start(data):
    def as_mps(_, values):
        if values.dtype == torch.float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")

    second_device.refusals.append(as_mps)
    with pytest.raises(ReplicateError, match=r"no float64.*choose cpu"):  # by a name that no loaded network has
        replicate.run("stanford40", ["fv"], data=data, device="second:0", profile="quick")
    assert not second_device.convolutions
