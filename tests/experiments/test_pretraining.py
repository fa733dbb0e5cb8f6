import hashlib
from dataclasses import replace

import pytest
from PIL import ExifTags, Image

from replicate import ReplicateError
from replicate.datasets import read_dataset
from replicate.datasets.dataset import Split
from replicate.datasets.examples import photograph
from replicate.datasets.images import open_image
from replicate.experiments.measurements import load_measurement
from replicate.experiments.studies import pretraining
from replicate.experiments.studies.pretraining import pretrain
from replicate.features.network import Network
from replicate.features.pyramid import crop


@pytest.fixture(autouse=True)
def _small_views(monkeypatch):
    """Training sees a quarter of the paper's sides."""
    monkeypatch.setattr(pretraining, "SIDES", tuple(side // 4 for side in pretraining.SIDES))


def test_pretraining_resumes_learns_and_gives_a_backbone(data, tmp_path, monkeypatch):
    monkeypatch.setattr(pretraining, "BATCH", 3)
    dataset = read_dataset("sun397", data)
    train, test = dataset.splits[0]
    dataset = replace(dataset, splits=[Split(train, test[::2])])

    def training(name):
        return pretrain(dataset, tmp_path / f"{name}.safetensors", epochs=4, bins=[6, 3, 2, 1], width=64)

    whole = list(training("whole"))
    assert [epoch["side"] for epoch in whole] == [224 // 4, 180 // 4] * 2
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


def epochs_of(dataset, out, epochs=1):
    return pretrain(dataset, out.with_suffix(".safetensors"), epochs, bins=[2], width=16)


def weights_of(dataset, out):
    list(epochs_of(dataset, out))
    return hashlib.sha256(out.with_suffix(".safetensors").read_bytes()).hexdigest()


@pytest.fixture
def few(data):
    return read_dataset("sun397", data).subset(classes=2, per_class=2)


@pytest.fixture
def workers(monkeypatch):
    """Call it with the number of loading processes that even a tiny data set should get."""
    monkeypatch.setattr(pretraining, "BATCH", 2)
    monkeypatch.setattr(pretraining, "BATCHES_A_WORKER", 1)
    return lambda count: monkeypatch.setattr(pretraining, "threads", lambda: count + 1)


def test_workers_do_not_change_the_weights(few, workers, tmp_path):
    workers(0)
    expected = weights_of(few, tmp_path / "alone")
    workers(2)
    assert weights_of(few, tmp_path / "with-workers") == expected


def test_a_file_that_fails_in_a_worker_is_named_in_one_line(few, workers, tmp_path):
    workers(1)
    training = epochs_of(few, tmp_path / "weights", epochs=2)
    next(training)
    few.samples[0].image.unlink()
    with pytest.raises(ReplicateError, match=r"\Acannot read .*: replace or remove it\Z"):
        next(training)


def test_a_users_photographs_are_trained_on_upright(few, tmp_path):
    expected = weights_of(few, tmp_path / "stored")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    for sample in few.samples:
        open_image(sample.image).rotate(180).save(sample.image, "PNG", exif=exif)
    assert weights_of(replace(few, upright=True), tmp_path / "upright") == expected
    assert weights_of(few, tmp_path / "upside-down") != expected


@pytest.mark.parametrize(("label", "count"), [(1, 2), (-1, 0)])
def test_each_image_needs_exactly_one_class(few, tmp_path, label, count):
    few.labels[1] = label
    with pytest.raises(ReplicateError, match=f"{few.samples[1].image.name} has {count} classes"):
        next(epochs_of(few, tmp_path / "weights"))
