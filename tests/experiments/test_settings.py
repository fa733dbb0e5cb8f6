"""Thresholds that suit the zooms, `--set`, and the readings that it opens."""

import numpy as np
import pytest

import replicate
from replicate import ReplicateError, fisher_vector
from replicate.coding.gmm import Mixture
from replicate.coding.normalise import unit_length
from replicate.coding.scale_coding import scale_groups
from replicate.datasets.images import open_image
from replicate.evaluation.svm import svm_scores
from replicate.experiments.settings import Experiment, Variant, make_experiment, parse_settings
from replicate.features.network import Network
from replicate.features.pyramid import crop, resize
from replicate.features.sizes import PAPER_SCALES, View

SMALL = {"profile": "cpu", "backbone": "resnet18", "layer": "layer3"}


@pytest.fixture
def dataset(data):
    return replicate.read_dataset("stanford40", data)


@pytest.mark.parametrize(
    ("scales", "groups"), [((0.4, 0.6, 0.9), [0, 1, 2]), ((2, 3), [0, 1]), (PAPER_SCALES, [0] * 7 + [1] * 7 + [2] * 7)]
)
def test_absolute_coding_parts_whatever_zooms_it_is_given(dataset, scales, groups):
    bare = {"absolute": Variant(method="absolute")}
    for experiment in (
        make_experiment(dataset, scales=scales),
        make_experiment(dataset, scales=scales, variants=bare),
        Experiment(dataset="", profile="", backbone="", scales=scales, variants=bare),
    ):
        assert scale_groups(scales, experiment.variants["absolute"].thresholds).tolist() == groups


@pytest.mark.parametrize(
    "settings",
    [
        {"scales": (0.4, 0.6), "thresholds": (1.15, 1.85)},
        {"scales": (1,), "methods": ["absolute"]},
        {"scales": (0.4, 0.6), "methods": ["fused"], "thresholds": (1,)},
        {"scales": (0.4, 0.6), "variants": {"mine": Variant(method="absolute", thresholds=(1,))}},
    ],
)
def test_absolute_coding_of_one_group_is_refused(dataset, settings):
    with pytest.raises(ReplicateError, match="fv under another name"):
        make_experiment(dataset, **settings)


def test_with_one_zoom_the_defaults_leave_absolute_coding_out(dataset):
    variants = make_experiment(dataset, scales=(1,)).variants
    assert "absolute" not in variants and [part.method for part in variants["fused"].parts] == ["fv", "relative", "fc"]


def test_relative_coding_needs_boxes(data, passes):
    scenes = replicate.read_dataset("sun397", data)
    assert [part.method for part in make_experiment(scenes, methods=["fused"]).classifiers()] == ["absolute", "fc"]
    with pytest.raises(ReplicateError, match="relative needs boxes"):
        replicate.run(scenes, ["relative"], **SMALL)
    assert not passes


def test_a_setting_changes_only_what_it_names(data):
    methods = ["fc", "fv", "mop-spp"]
    texts = ["Layout.side=320", "svm-c = 10", "subset=2,3", "longer_side=None", "fc_view.region=image", "scales=0.5"]
    experiment = make_experiment(replicate.read_dataset("stanford40", data), methods=methods, **parse_settings(texts))
    layout = make_experiment(replicate.read_dataset("sun397", data), **parse_settings(texts[:1])).layout
    assert (layout.side, layout.shrink) == (320, 256)
    assert (experiment.svm_c, experiment.subset, experiment.longer_side, experiment.scales) == (
        10,
        (2, 3),
        None,
        (0.5,),
    )
    assert experiment.fc_view == View(region="image", size="square")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("grwth=1", "did you mean growth"),
        ("growth", "must be NAME=VALUE"),
        ("growth=wide", "growth: input should be a valid number"),
        ("growth=1,25", "growth"),
        ("layout.sied=3", r"layout\.sied: there is no such setting"),
        ("layout.side=100", "do not fit"),
        ("layout.stride=0", r"layout\.stride"),
        ("vocabulary.pca=0", r"vocabulary\.pca"),
        ("fc_view.region=face", "'box' or 'image'"),
        ("growth.x=1", "growth"),
    ],
)
def test_a_wrong_setting_is_named(dataset, text, words):
    with pytest.raises(ReplicateError, match=words):
        make_experiment(dataset, **parse_settings([text]))


def test_views_and_pca_equal_their_definitions(dataset):
    settings = ["fc_view.region=image", "fc_view.side=48", "fisher_view.growth=1", "fisher_view.size=area"]
    settings += ["fisher_view.side=50", "vocabulary.pca=8", "vocabulary.components=2", "scales=1,1.5"]
    arrays = replicate.run(dataset, ["fc", "fv"], **SMALL, **parse_settings(settings)).arrays
    fitted = {name.removeprefix("1/mixtures/2-100-1000-0-pca8/"): array for name, array in arrays.items()}
    mixture, network = Mixture(*map(fitted.get, Mixture._fields)), Network("resnet18", "layer3", "cpu")
    vectors = {"fc": [], "fv": []}
    for _, path, box in dataset.samples:
        vectors["fc"].append(network.pooled([resize(crop(open_image(path)), 48, 48)], 6)[0].numpy())
        pixels = crop(open_image(path), box, growth=1)
        factor = 50 / np.sqrt(np.prod(box.size))
        x = np.concatenate([level.flatten(0, 1) for level in network.descriptors(pixels, [factor, 1.5 * factor])])
        vectors["fv"].append(fisher_vector((x - fitted["pca/mean"]) @ fitted["pca/axes"].T, *mixture))
    assert len(vectors["fv"][0]) == 2 * 2 * 8
    for method, rows in vectors.items():
        unit = unit_length(np.array(rows))
        expected = svm_scores(unit @ unit[:9].T, dataset.labels[:9])
        np.testing.assert_allclose(arrays[f"1/scores/{method}"], expected, atol=2e-3, err_msg=method)


def test_kept_descriptors_give_what_kept_statistics_give(dataset):
    first, second = (
        replicate.run(dataset, ["fv-sp"], keep=keep, scales=(1, 2), vocabulary={"components": 1}, **SMALL)
        for keep in ("statistics", "descriptors")
    )
    np.testing.assert_allclose(first.scores("fv-sp"), second.scores("fv-sp"), atol=2e-3)


def test_a_layer_keeps_its_capitals():
    assert parse_settings(["Layer=Mixed_6e"]) == {"layer": "Mixed_6e"}


@pytest.mark.parametrize(
    ("text", "unused_by", "used_by"),
    [
        ("mop_sizes.centres=4", "one-pass", "mop"),
        ("layout.side=320", "mop", "mop-spp"),
        ("head_training.epochs=1", "mop-spp", "mop-spp-trained"),
        ("mop_regularisation=1", "mop", "mop-spp"),
        ("levels_alone=false", "fc", "mop-spp"),
        ("svm_c=10", "mop-spp", "fc"),
        ("vocabulary.pca=8", "fc", "one-pass"),
        ("keep=descriptors", "mop", "fv"),
        ("scales=1,2", "one-pass", "fv"),
        ("layer=conv5", "fc", "fv"),
        ("thresholds=1", "fv", "fused"),
        ("fc_view.side=96", "fc-area", "fc"),
        ("area_view.side=96", "fc", "one-pass"),
        ("fisher_view.growth=2", "fv-area", "fv"),
    ],
)
def test_a_setting_needs_a_method_that_uses_it(dataset, text, unused_by, used_by):
    make_experiment(dataset, methods=[unused_by, used_by], strict=True, **parse_settings([text]))
    with pytest.raises(ReplicateError, match=f"setting {text.partition('=')[0]} can have no effect"):
        make_experiment(dataset, methods=[unused_by], strict=True, **parse_settings([text]))


@pytest.mark.parametrize("text", ["fisher_view.side=96", "keep_detail=true", "growth=2", "fc_view.region=image"])
def test_a_setting_that_the_data_or_another_setting_makes_void_is_refused(data, text):
    with pytest.raises(ReplicateError, match="can have no effect"):
        make_experiment(
            replicate.read_dataset("sun397", data), methods=["fc", "fv"], strict=True, **parse_settings([text])
        )


@pytest.mark.parametrize(
    "fields",
    [
        {"method": "fc", "vocabulary": {"components": 2}},
        {"method": "fc", "levels": (1,)},
        {"method": "fv", "thresholds": (1,)},
        {"method": "fv", "normalise": "whole"},
        {"method": "fv", "equal_levels": True},
        {"method": "fv-area", "weighting": "scales"},
        {"method": "fv-sp", "scales": (1, 2)},
        {"method": "mop", "largest": 100},
        {"method": "mop", "view": {"size": "area"}},
        {"method": "fused", "parts": [{"method": "fv"}], "vocabulary": {"seed": 1}},
        {"method": "chosen", "parts": [{"method": "fv", "levels": (2,)}]},
    ],
)
def test_a_variants_field_that_can_have_no_effect_is_refused(dataset, fields):
    with pytest.raises(ReplicateError, match="can have no effect on"):
        make_experiment(dataset, variants={"mine": fields})


def test_a_weighting_is_not_dropped_for_that_of_the_method():
    assert Variant(method="fv-equal", weighting="scales") == Variant(method="fv", weighting="scales")
    with pytest.raises(ValueError, match="fv-equal has a weighting of its own"):
        Variant(method="fv-equal", weighting=2)
