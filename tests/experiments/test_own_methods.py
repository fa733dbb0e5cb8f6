"""A user's own weighting of the zooms, or pooling of the maps."""

import numpy as np
import pytest

import replicate
from replicate import Pooling, ReplicateError, Weighting
from replicate.cli import main
from replicate.coding.normalise import unit_length
from replicate.datasets.images import open_image
from replicate.evaluation.svm import svm_scores
from replicate.features.network import Network
from replicate.features.pyramid import crop

SMALL = {"profile": "cpu", "scales": (0.7, 1.4, 2.0), "backbone": "resnet18", "layer": "layer3"}


@pytest.fixture
def dataset(data):
    return replicate.read_dataset("stanford40", data)


@Pooling
def gem(maps):
    descriptors = np.concatenate([level.reshape(-1, level.shape[2]) for level in maps.values()])
    return np.mean(descriptors**3, axis=0) ** (1 / 3)


def test_a_weighting_is_served_from_the_cache_and_can_restate_ours(dataset, passes):
    ours = replicate.run(dataset, ["fv-equal", "relative"], **SMALL)
    passes.clear()
    equal = Weighting(lambda zooms: 1 / zooms.descriptors, name="equal")
    groups = Weighting(lambda zooms: np.digitize(zooms.relative, [1.15, 1.85]) == np.arange(3)[:, None], name="groups")
    theirs = replicate.run(dataset, [equal, groups], **SMALL)
    assert not passes
    np.testing.assert_array_equal(theirs.scores("equal"), ours.scores("fv-equal"))
    np.testing.assert_array_equal(theirs.scores("groups"), ours.scores("relative"))


def test_a_pooling_gets_the_maps_and_its_record_opens_without_its_code(dataset, data, tmp_path, capsys):
    replicate.run(dataset, ["fc", gem], out=tmp_path / "out", fc_view={"side": 32}, **SMALL)
    record, network = replicate.load_record(tmp_path / "out"), Network("resnet18", "layer3", "cpu")
    maps = (network.descriptors(crop(open_image(path), box), SMALL["scales"]) for _, path, box in dataset.samples)
    vectors = unit_length(np.array([gem.function(dict(enumerate(map(np.asarray, own)))) for own in maps]))
    expected = svm_scores(vectors @ vectors[:9].T, dataset.labels[:9])
    np.testing.assert_allclose(record.scores("gem")[0], expected, atol=2e-3)
    assert list(record.compare().index) == [("gem", "fc")]
    assert main(["reproduce", str(tmp_path / "out"), "--data", str(data)]) == 0
    assert "gem is left out" in capsys.readouterr().err


def test_an_edited_function_needs_no_new_pass_and_replaces_no_record(dataset, tmp_path, passes):
    first = replicate.run(dataset, [gem], out=tmp_path / "out", **SMALL)
    passes.clear()
    calls = []
    edited = Pooling(lambda maps: calls.append(1) or maps[0.7][0, 0, :2], name="gem")
    with pytest.raises(ReplicateError, match=r"run\.json exists"):
        replicate.run(dataset, [edited], out=tmp_path / "out", **SMALL)
    assert not calls
    with pytest.raises(ReplicateError, match="other scores for gem"):
        replicate.run(dataset, [edited], **SMALL).save(tmp_path / "out")
    assert not passes
    np.testing.assert_equal(replicate.load_record(tmp_path / "out").arrays, first.arrays)


def test_a_pooling_is_fitted_on_training_descriptors_alone(dataset):
    seen = []
    centred = Pooling(
        lambda maps, mean: maps[2.0].mean((0, 1)) - mean, "centred", lambda x: seen.append(x) or x.mean(0)
    )
    replicate.run(dataset, [centred], vocabulary={"descriptors": 5}, **SMALL)
    assert [descriptors.shape for descriptors in seen] == [(9 * 5, 256)]


@pytest.mark.parametrize(
    ("method", "words"),
    [
        (Weighting(lambda zooms: [1, 1], "short"), r"short must give weights of one shape, \(groups, 3\)"),
        (Weighting(lambda zooms: zooms.scales * np.nan, "odd"), "odd gave a weight that is not"),
        (Pooling(lambda maps: maps[2.0], "whole"), "give vectors of one length"),
        (Pooling(lambda maps: [np.inf], "huge"), "huge gave NaN or infinity"),
        (np.mean, r"replicate\.Pooling"),
    ],
)
def test_a_function_that_gives_the_wrong_thing_is_named(dataset, method, words):
    with pytest.raises(ReplicateError, match=words):
        replicate.run(dataset, [method], **SMALL)


@pytest.mark.parametrize("name", ["", "fv", "../up"])
def test_a_method_needs_a_name_of_its_own(name):
    with pytest.raises(ReplicateError, match="give it another"):
        Pooling(lambda maps: 0, name)


def test_a_pooling_is_fitted_and_applied_on_the_same_side_of_the_relu(dataset, zf5_file):
    lowest = []
    probe = Pooling(lambda maps, fitted: lowest.append((fitted, maps[2.0].min())) or [1], "probe", np.min)
    replicate.run(dataset, [probe], backbone=str(zf5_file), scales=[2], vocabulary={"before_relu": True})
    assert len(lowest) >= 15 and np.max(lowest) < 0
