"""If these fail, the change alters what a run computes. If that is meant, raise `cache.VERSION`, pin the new scores,
and make the records in results/ again.
"""

import numpy as np
import pytest

from replicate.datasets import read_dataset
from replicate.experiments.opening import SAFE_IN_16_BITS, precision_for
from replicate.experiments.runner import run
from replicate.experiments.settings import make_experiment
from replicate.features.network import Network
from replicate.features.sizes import PatchLayout
from replicate.reporting.benchmarks import benchmark

# The scores of the first test sample.
SCALE_CODING = {
    "fc": [0.598, -0.907, -0.816],
    "fv": [0.182, -0.825, -0.643],
    "fv-sp": [-0.191, -0.616, -0.504],
    "absolute": [-0.261, -0.606, -0.47],
    "relative": [-0.194, -0.593, -0.535],
    "fused": [0.143, -2.105, -1.82],
}
MOP = {
    "mop-patches": [0.833, -1.035, -0.797],
    "mop-patches-level3": [0.617, -0.881, -0.736],
    "mop-spp": [0.787, -0.966, -0.82],
    "mop-spp-level3": [0.634, -0.87, -0.764],
}


def assert_pinned(record, pinned):
    found = {name: record.arrays[f"1/scores/{name}"][0].astype(float).round(3).tolist() for name in pinned}
    np.testing.assert_allclose(list(found.values()), list(pinned.values()), atol=2.5e-3, err_msg=str(found))


@pytest.mark.parametrize(("engine", "methods"), [("winograd", list(SCALE_CODING)), ("torch", ["fv-sp", "relative"])])
def test_scale_coding_with_vgg16(data, engine, methods):
    dataset = read_dataset("stanford40", data)
    experiment = make_experiment(dataset, "cpu", methods, scales=(0.9, 1.5, 2.1))
    record = run(experiment, dataset, device="cpu", precision="float32", engine=engine)
    assert_pinned(record, {name: SCALE_CODING[name] for name in methods})


def test_mop_with_vgg16(data):
    dataset = read_dataset("stanford40", data)  # the scenes are so easy that their scores sit on the margin
    layout = PatchLayout(128, (128, 96), 32, shrink=64)
    experiment = make_experiment(dataset, "cpu", ["mop-patches", "mop-spp"], layout=layout, subset=(3, 2))
    assert_pinned(run(experiment, dataset, device="cpu", precision="float32"), MOP)


def test_16_bits_are_the_default_for_just_the_networks_that_they_do_not_move(data):
    study = benchmark("precision")
    assert set(SAFE_IN_16_BITS) == {name for name, own in study["networks"].items() if own["largest"] <= 0.1}
    dataset = read_dataset("stanford40", data)
    fastest = Network("dinov2-small", device="cpu", precision=precision_for("dinov2-small", "auto")).precision
    for backbone, expected in (("dinov2-small", fastest), ("resnet18", "float32")):
        experiment = make_experiment(dataset, "cpu", ["fc"], backbone=backbone, subset=(2, 1))
        assert run(experiment, dataset, device="cpu").run.network["precision"] == expected
