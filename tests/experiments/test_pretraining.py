import pytest

from replicate import ReplicateError
from replicate.datasets import read_dataset
from replicate.datasets.examples import photograph
from replicate.experiments.measurements import load_measurement
from replicate.experiments.pretraining import pretrain
from replicate.features.network import Network
from replicate.features.pyramid import crop


def test_pretraining_resumes_learns_and_gives_a_backbone(data, tmp_path):
    dataset = read_dataset("sun397", data)

    def training(name):
        return pretrain(dataset, tmp_path / f"{name}.safetensors", epochs=4, bins=[6, 3, 2, 1], width=64)

    whole = list(training("whole"))
    assert [epoch["side"] for epoch in whole] == [224, 180, 224, 180]
    assert whole[-1]["loss"] < whole[0]["loss"]
    next(training("resumed"))
    assert list(training("resumed")) == whole[1:]
    assert load_measurement(tmp_path / "resumed.json")["epochs"] == whole
    with pytest.raises(ReplicateError, match="exists"):
        next(training("whole"))

    network = Network(str(tmp_path / "whole.safetensors"), device="cpu")
    assert (network.backbone.name, network.head.bins) == ("zf5", (6, 3, 2, 1))
    pixels = crop(photograph("coffee", 100))
    (ours,) = network.descriptors(pixels, [1.0])
    assert ours.shape == (5, 7, 256)
    (reference,) = Network(network.backbone, None, "cpu", "torch").descriptors(pixels, [1.0])
    assert (ours - reference).abs().max() <= 1e-4 * reference.max()
