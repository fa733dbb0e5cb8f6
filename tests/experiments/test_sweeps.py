import dataclasses

import numpy as np
import pytest

from replicate import fisher_vector
from replicate.coding.fisher import fisher_statistics, gradient
from replicate.coding.gmm import Mixture
from replicate.coding.normalise import improve, unit_length
from replicate.datasets import read_dataset
from replicate.datasets.dataset import Split
from replicate.datasets.images import open_image
from replicate.evaluation.svm import svm_scores
from replicate.experiments import gram, planning
from replicate.experiments.opening import checked
from replicate.experiments.runner import run
from replicate.experiments.settings import Vocabulary, make_experiment
from replicate.features.network import Network
from replicate.features.pyramid import crop
from replicate.features.sizes import PAPER_SCALES, View

SCALES = (0.7, 1.0, 1.4, 2.0)
SMALL = {"scales": SCALES, "backbone": "resnet18", "layer": "layer3"}


@pytest.fixture
def dataset(data):
    return read_dataset("stanford40", data)


def test_each_control_equals_its_definition(dataset):
    experiment = make_experiment(dataset, "cpu", [], sweeps=["controls", "zooms", "thinned"], **SMALL)
    arrays = run(experiment, dataset).arrays
    mixture = Mixture(*(arrays[f"1/mixtures/16-100-1000-0/{part}"] for part in Mixture._fields))
    network, zooms = Network("resnet18", "layer3", "cpu"), (0.3, 0.4, *SCALES)
    sizes = np.array([sum(sample.box.size) for sample in dataset.samples])
    dealt = np.array(experiment.variants["random-1"].groups)
    vectors = []
    for (_, path, box), size in zip(dataset.samples, sizes, strict=True):
        maps = network.descriptors(crop(open_image(path), box), zooms)
        x = {zoom: level.flatten(0, 1).numpy() for zoom, level in zip(zooms, maps, strict=True)}
        plain = {zoom: gradient(fisher_statistics(x[zoom], mixture), mixture.weights) for zoom in SCALES}

        def pooled(scales, x=x):
            return fisher_vector(np.concatenate([x[zoom] for zoom in scales]), *mixture)

        relative = np.digitize(np.array(SCALES) * size / sizes[:9].mean(), [1.15, 1.85])
        groups = [[plain[zoom] for zoom in np.array(SCALES)[relative == group]] or [0 * plain[1]] for group in range(3)]
        vectors.append(
            {
                "fv": pooled(SCALES),
                "fv-equal": improve(sum(plain[zoom] / len(x[zoom]) for zoom in SCALES)),
                "group-1": pooled([0.7, 1.0]),
                "fv-thinned": pooled([1.0]),
                "fv-to-0.7": pooled([0.3, 0.4, 0.7]),
                "absolute-to-2.0": np.concatenate([pooled(zooms[start : start + 2]) for start in (0, 2, 4)]),
                "random-1": np.concatenate([pooled(np.array(SCALES)[dealt == group]) for group in range(3)]),
                "relative-joint": improve(np.concatenate([np.mean(group, axis=0) for group in groups])),
            }
        )
    features = {name: unit_length(np.array([each[name] for each in vectors])) for name in vectors[0]}
    fifth = (sizes[:, None] > np.percentile(sizes[:9], [20, 40, 60, 80])).sum(axis=1)
    features["fv-size"] = np.hstack([features["fv"], np.eye(5)[fifth]])
    for name, rows in features.items():
        expected = svm_scores(rows @ rows[:9].T, dataset.labels[:9])
        np.testing.assert_allclose(arrays[f"1/scores/{name}"], expected, atol=2e-3, err_msg=name)


def test_sweeps_leave_the_papers_variants_alone_however_few_vectors_are_held(dataset, monkeypatch):
    methods, small = ["fv", "fv-sp", "absolute", "relative"], SMALL | {"vocabulary": {"components": 2}}
    plain = run(make_experiment(dataset, "cpu", methods, **small), dataset).arrays
    monkeypatch.setattr(gram, "HELD_BYTES", 4 * 1024 * 4)  # four of the nine training samples, in the shortest coding
    swept = run(make_experiment(dataset, "cpu", methods, sweeps=["zooms", "partitions"], **small), dataset).arrays
    for name in methods:
        np.testing.assert_allclose(swept[f"1/scores/{name}"], plain[f"1/scores/{name}"], atol=1e-3)


def test_the_willow_experiment_declares_every_vocabulary_and_keeps_the_small_zooms_to_one(dataset):
    sweeps = ["controls", "partitions", "thresholds", "zooms", "vocabularies"]
    experiment = make_experiment(dataset, methods=["fv"], backbone="resnet18", sweeps=sweeps)
    with checked(experiment, dataset) as (_, store):
        coder, _ = next(planning.rehearsed(dataset, store, dataset.splits[0]))
    zooms = {vocabulary: set() for vocabulary in coder.vocabularies}
    for feature in coder.fitted_features(store):
        zooms[next(name for name, own in coder.vocabularies.items() if own is feature.vocabulary)].add(feature.zooms)
    each_zoom = {(scale,) for scale in PAPER_SCALES}
    assert {(v.components, v.descriptors, v.seed) for v in zooms} == {
        *((k, 100, 0) for k in (4, 8, 16, 32, 48, 64)), (16, 400, 0), (16, 100, 1), (16, 100, 2),
    }  # fmt: skip
    assert zooms.pop(Vocabulary()) == {(0.3,), (0.4,), *each_zoom, PAPER_SCALES}  # the last are the quadrants
    assert all(own == each_zoom for own in zooms.values())
    experiment = make_experiment(dataset, sweeps=sweeps)
    dealt = {experiment.variants[f"random-{number}"].groups for number in (1, 2, 3)}
    assert len(dealt) == 3 and all(np.bincount(groups).tolist() == [7, 7, 7] for groups in dealt)
    assert (
        experiment.variants["absolute@1.15,1.85"]
        == experiment.variants["absolute-3"]
        == experiment.variants["absolute"]
    )


def test_the_papers_scales_thinned_are_the_cpu_profiles(dataset):
    variants = make_experiment(dataset, sweeps=["thinned"]).variants
    parts = [variants[name] for name in ("absolute-thinned", "relative-thinned", "fc")]
    assert variants["fused-thinned"].classifiers() == parts
    assert parts[0].scales == parts[1].scales == make_experiment(dataset, "cpu").scales


def test_the_server_gets_scores_from_a_model_of_all_labelled_persons(more_data, tmp_path):
    voc = read_dataset("voc2012", more_data)
    experiment = make_experiment(voc, "cpu", ["fc"], backbone="resnet18", fc_view={"side": 32})
    record = run(experiment, voc, tmp_path / "out")
    labels = voc.labels.copy()
    labels[voc.withheld.test] = 1
    refit = run(experiment, dataclasses.replace(voc, labels=labels, splits=[Split(*voc.withheld)], withheld=None))
    lines = (tmp_path / "out/server/fc/results/VOC2012/Action/comp10_action_test_reading.txt").read_text().splitlines()
    assert [line.split()[:2] for line in lines[:2]] == [["test_000", "2"], ["test_000", "3"]]
    np.testing.assert_allclose([float(line.split()[2]) for line in lines], refit.arrays["1/scores/fc"][:, 2], atol=1e-3)
    for listing in more_data.glob("VOCdevkit/VOC2012/ImageSets/Action/*_test.txt"):
        listing.unlink()
    assert run(experiment, read_dataset("voc2012", more_data)).run.data == record.run.data


def test_mit67_resizes_each_scene_and_fuses_absolute_with_fc(more_data):
    mit = read_dataset("mit67", more_data)
    experiment = make_experiment(mit)
    assert experiment.backbone == "vgg16" and list(experiment.variants) == ["fc", "fv", "absolute", "fused"]
    assert [part.method for part in experiment.variants["fused"].parts] == ["absolute", "fc"]
    with checked(make_experiment(mit, "quick"), mit) as (_, store):
        assert store.picture(0, View()).size == (400, 500) and store.crop(0, View()).shape == (500, 400)
        assert store.box_sizes([0], View()).tolist() == [[400, 500]]
