import dataclasses
import json
import pickle

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

import replicate
from miniatures import SMALL, persons_to_score, small
from replicate import ReplicateError, api, explain, load_model
from replicate.cli import main
from replicate.datasets.dataset import Sample
from replicate.reporting.sources import ROOT

RELEASED = [
    pytest.param(path.parent / f"{name}.safetensors", scores, id=f"{path.parent.name}-{name}")
    for path in sorted(ROOT.glob("tests/models/*/scores.json"))
    for name, scores in json.loads(path.read_text()).items()
]


@pytest.mark.parametrize(("path", "expected"), RELEASED)
def test_a_released_model_gives_the_scores_that_it_gave(path, expected, tmp_path):
    """tests/models/ holds what the last commit of each version saved, and the scores that it then gave."""
    model, images = load_model(path), persons_to_score()
    if path.parent.name == "version-2":  # which read a deep picture by its own values
        images.append(16 * np.asarray(images[0], np.uint16))
    np.testing.assert_allclose(model.scores(images), expected, atol=3e-4)
    model.save(tmp_path / "again")
    np.testing.assert_allclose(load_model(tmp_path / "again").scores(images), expected, atol=3e-4)
    if path.parent.name == "version-1":
        with pytest.raises(ReplicateError, match="no probabilities"):
            model.probabilities(images)
    else:
        np.testing.assert_allclose(model.probabilities(images).sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("method", "settings"),
    [("mop-spp", {}), ("fv-sp", {"vocabulary": {"pca": 8}}), ("fused", {"fisher_view": {"size": "area", "side": 400}})],
)
def test_a_model_scores_the_same_once_saved_or_pickled(table, tmp_path, method, settings):
    model, images = replicate.fit(table(), method, **small(method), **settings), persons_to_score()[:2]
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    for other in (loaded, pickle.loads(pickle.dumps(loaded))):
        np.testing.assert_allclose(other.probabilities(images), model.probabilities(images), atol=1e-6)
    np.testing.assert_array_equal(loaded.scores(np.asarray(images[0])), model.scores(images[:1]))


def test_a_model_that_is_damaged_newer_or_for_other_weights_is_refused(folder, tmp_path):
    replicate.fit(folder, "fc", backbone="resnet18").save(path := tmp_path / "model")
    with pytest.raises(ReplicateError, match="other weights"):
        load_model(path, backbone="resnet50")
    content = path.read_bytes()
    newer = safetensors.numpy.save({}, {"replicate": json.dumps({"format_version": 9}), "sha256": ""})
    for bad, message in (
        (content[:-9], "not a whole"),
        (content[:-1] + b"?", "damaged"),
        (newer, "version 9"),
        (pickle.dumps(1), "not a whole"),
    ):
        path.write_bytes(bad)
        with pytest.raises(ReplicateError, match=message):
            load_model(path)


def test_a_tested_photograph_has_no_part_in_its_folds_model(table, tmp_path):
    dataset = replicate.read_dataset(table())
    dataset = dataclasses.replace(dataset, splits=dataset.splits[:1], cross_validated=False)
    before = replicate.run(dataset, ["fused"], **SMALL).scores("fused")[0]
    Image.new("RGB", (90, 90), "red").save(tmp_path / "red.png")
    dataset.samples[dataset.splits[0].test[0]] = Sample("red", tmp_path / "red.png", dataset.samples[0].box)
    after = replicate.run(dataset, ["fused"], **SMALL).scores("fused")[0]
    assert np.array_equal(after[1:], before[1:]) and not np.array_equal(after[0], before[0])


@pytest.mark.parametrize(
    ("method", "maps"),
    [("fc", 0), ("fv", 3), ("fv-equal", 3), ("fv-sp", 3), ("relative", 3), ("fused", 3), ("one-pass", 1)],
)
def test_contributions_sum_to_the_score(table, folder, method, maps):
    model, person = replicate.fit(table(), method, **small(method)), (folder / "café/café 0.png", (40, 5, 140, 95))
    for label in (None, "rocket"):
        found = explain(model, person, label)
        assert found.label == (label or "café") and len(found.maps) == maps
        assert found.score == pytest.approx(model.scores(person)[0, model.classes.index(found.label)], abs=1e-5)
        placed = sum(shares.sum() for shares in found.maps.values())
        assert found.bias + found.whole + placed == pytest.approx(found.score, abs=1e-3)


def test_the_explanation_points_at_the_half_that_shows_the_class(folder):
    model = replicate.fit(folder, "absolute", **SMALL)
    halves = np.hstack(
        [np.asarray(Image.open(folder / name))[:, 40:115] for name in ("cat/cat 0.png", "rocket/rocket 0.png")]
    )
    for label, sign in (("cat", 1), ("rocket", -1)):
        left, right = np.hsplit(sum(explain(model, halves, label).maps.values()), 2)
        assert sign * (left.sum() - right.sum()) > 0


@pytest.mark.parametrize(
    "variant",
    [
        {"method": "absolute", "vocabulary": {"before_relu": True}},
        {"method": "absolute", "normalise": "whole", "box_size": True},
        {"method": "fused", "parts": [{"method": "fv"}, {"method": "fv"}, {"method": "fc"}, {"method": "fc"}]},
        {"method": "relative", "normalise": "summed"},
        {"method": "few-views"},
        {"method": "joined", "parts": [{"method": "fc"}, {"method": "fv"}, {"method": "fv"}]},
    ],
)
def test_contributions_sum_to_the_score_of_any_variant(table, folder, zf5_file, variant):
    views = {"area_view": {"side": 96}, "fc_view": {"side": 96}}
    few = table(lambda lines: lines[::3])  # the heading, and two persons of each class
    model = replicate.fit(few, backbone=str(zf5_file), scales=(0.3, 0.4), variants={"mine": variant}, **views)
    person = (folder / "café/café 0.png", (40, 5, 140, 95))
    found = explain(model, person, "café")
    placed = sum(shares.sum() for shares in found.maps.values())
    assert abs(placed) > 0.01
    score = model.scores(person)[0, model.classes.index("café")]
    assert found.bias + found.whole + placed == pytest.approx(score, abs=1e-3)


def test_fit_takes_the_variant_that_is_named(folder):
    variants = {"first": {"method": "fc"}, "absolute": {"method": "absolute", "thresholds": (0.25,)}}
    model = replicate.fit(folder, "absolute", variants=variants, **SMALL)
    assert [(part.method, part.thresholds) for part in model.parts] == [("absolute", (0.25,))]
    with pytest.raises(ReplicateError, match="fv is not among the variants"):
        replicate.fit(folder, "fv", variants=variants, **SMALL)


def test_scoring_leaves_the_cache_alone_and_needs_none(folder, empty_cache, monkeypatch):
    model, images = replicate.fit(folder, "fused", **SMALL), persons_to_score()[:2]
    before = set(empty_cache.rglob("*"))
    expected = model.scores(images)
    explain(model, images[0])
    assert set(empty_cache.rglob("*")) == before
    monkeypatch.setenv("REPLICATE_CACHE", str(folder / "cat/cat 0.png/cache"))
    np.testing.assert_array_equal(model.scores(images), expected)


def test_a_model_file_does_not_decide_what_is_downloaded(folder, tmp_path, monkeypatch):
    def download(repository, *_, **__):
        raise OSError(asked.append(repository))

    model, asked, stranger = replicate.fit(folder, "fc", backbone="resnet18"), [], "timm/resnet26.bt_in1k"
    model.experiment = model.experiment.model_copy(update={"backbone": stranger})
    model.save(tmp_path / "model")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    with pytest.raises(ReplicateError, match=f"needs the network {stranger}.*--backbone"):
        load_model(tmp_path / "model")
    assert not asked
    with pytest.raises(ReplicateError, match="cannot download"):
        load_model(tmp_path / "model", backbone=stranger)
    assert asked == [stranger]


def test_of_two_fits_to_one_file_the_later_is_refused(folder, tmp_path, monkeypatch, capsys):
    def fit_while_another_finishes(*arguments, **settings):
        (tmp_path / "model").write_text("the other's")
        return fit(*arguments, **settings)

    fit = api.fit
    monkeypatch.setattr(api, "fit", fit_while_another_finishes)
    assert main(["fit", str(folder), "--out", str(tmp_path / "model"), "--backbone", "resnet18"]) == 1
    assert "exists" in capsys.readouterr().err and (tmp_path / "model").read_text() == "the other's"


def test_a_model_reads_new_deep_pictures_at_the_depth_of_its_data(folder, tmp_path):
    paths = sorted(folder.glob("*/*.png"))
    for path in paths:
        grey = np.asarray(Image.open(path).convert("L"))
        Image.fromarray(16 * grey.astype(np.uint16)).save(path)
    replicate.fit(folder, "fc", backbone="resnet18").save(tmp_path / "model")
    estimator = replicate.PooledFeature("resnet18").fit(paths)
    dark = grey // 8  # by its own values, it would be read at 10 bits and not at 12
    for function in (load_model(tmp_path / "model").scores, estimator.transform):
        deep, plain = function([16 * dark.astype(np.uint16), dark])
        np.testing.assert_allclose(deep, plain, atol=1e-5)
