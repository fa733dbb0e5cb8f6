import json
import shutil

import numpy as np
import pytest
import torch

import replicate
from replicate import ReplicateError, average_precision
from replicate.datasets import read_dataset
from replicate.evaluation import intervals
from replicate.experiments import sampling
from replicate.experiments.records import FORMAT_VERSION, load_record
from replicate.experiments.reproduction import arithmetic_for, reproduce
from replicate.reporting.sources import ROOT

RESULTS = ROOT / "results"


@pytest.mark.parametrize("folder", sorted(path.parent for path in RESULTS.glob("*/run.json")), ids=lambda p: p.name)
def test_committed_records_open_whole_and_their_metrics_follow_from_their_scores(folder, tmp_path):
    record = load_record(folder)
    assert not record.run.commit.endswith("-dirty")
    for name in record.with_scores[:30]:
        splits = zip(record.by_split("labels"), record.by_split(f"scores/{name}"), strict=True)
        precisions = [list(map(average_precision, labels.T, scores.T)) for labels, scores in splits]
        assert record.run.metrics[name].map == pytest.approx(100 * np.mean(precisions))
    record.save(tmp_path)
    again = load_record(tmp_path)
    np.testing.assert_equal(again.arrays, record.arrays)
    assert again.run.experiment == record.run.experiment


def test_a_thinned_record_keeps_every_metric_and_says_which_intervals_it_lacks(tmp_path):
    whole = load_record(RESULTS / "stanford40-sample")
    whole.thinned(["fv-to-0.6"]).save(tmp_path)
    record = load_record(tmp_path)
    assert record.run.metrics == whole.run.metrics and "1/scores/fv-to-0.6" not in record.arrays
    row = record.table(["fv-to-0.6"]).iloc[0]
    assert row["mAP"] == whole.run.metrics["fv-to-0.6"].map and row.isna().sum() == 4
    assert [pair for pair in whole._pairs(None, None, None) if pair not in record._pairs(None, None, None)] == [
        ("fv-to-0.6", "fv")
    ]
    with pytest.raises(ReplicateError, match=r"keeps only the metrics of fv-to-0\.6"):
        record.gain("fv-to-0.6", "fv")
    with pytest.raises(ReplicateError, match="must keep its scores"):
        whole.thinned(["fv"])


def test_thinning_loses_nothing_of_a_variant_that_has_anothers_scores(tmp_path):
    whole = load_record(RESULTS / "stanford40-sample")
    whole.thinned(["absolute-3", "absolute-4"]).save(tmp_path)
    record = load_record(tmp_path)
    assert "1/scores/absolute-3" not in np.load(tmp_path / "scores.npz") and "absolute-4" not in record.with_scores
    assert record.gain("absolute-3", "fv") == whole.gain("absolute-3", "fv")


def test_cached_intervals_are_the_computed_ones_and_need_no_writable_cache(empty_cache, monkeypatch):
    def gains():
        record = load_record(RESULTS / "willow")
        return record.gain("absolute", "fv"), record.gain("absolute", "fv", "accuracy"), record.gain("fused", "fv")

    computed = gains()
    monkeypatch.setattr(sampling, "LARGE", 0)
    assert gains() == computed
    with monkeypatch.context() as patch:
        patch.setattr(intervals, "resampled", None)
        assert gains() == computed
    monkeypatch.setenv("REPLICATE_CACHE", str(RESULTS / "willow/run.json/cache"))
    assert gains() == computed


def test_results_stay_under_50_mb():
    assert sum(path.stat().st_size for path in RESULTS.rglob("*")) < 50e6


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run: run | {"format_version": 99}, "version 99: upgrade"),
        (lambda run: run | {"scores_sha256": "0"}, "scores.npz is missing, or is not the file"),
        (lambda run: run | {"metrics": 3}, r"damaged \(metrics"),
        (lambda run: [], "not a run record"),
    ],
)
def test_a_damaged_record_is_refused(tmp_path, damage, message):
    path = shutil.copytree(RESULTS / "stanford40-sample", tmp_path / "copy") / "run.json"
    path.write_text(json.dumps(damage(json.loads(path.read_text()))))
    with pytest.raises(ReplicateError, match=message):
        load_record(path.parent)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_a_record_of_each_earlier_version_opens_whole_and_is_reproduced(version, data, tmp_path):
    """tests/records/ holds what the last commit of each version wrote for the Stanford-40 miniature."""
    folder = ROOT / f"tests/records/version-{version}"
    record, stored = load_record(folder), json.loads((folder / "run.json").read_text())
    stored["data"]["boxes"] = True
    assert stored["format_version"] == version and record.run.model_dump(mode="json", exclude_unset=True) == stored
    again = reproduce(
        record, read_dataset("stanford40", data), shutil.copytree(folder, tmp_path / "copy"), device="cpu"
    )
    for name in record.run.metrics:
        np.testing.assert_allclose(again.arrays[f"1/scores/{name}"], record.arrays[f"1/scores/{name}"], atol=2e-3)


def test_a_record_gives_its_tables_and_a_short_repr():
    record = load_record(RESULTS / "stanford40-sample")
    assert len(repr(record)) < 300 and f"fv {record.run.metrics['fv'].map:.1f}" in repr(record)
    table = record.table(["fv", "absolute"])
    assert table["mAP"].tolist() == pytest.approx([record.run.metrics[name].map for name in table.index])
    assert (table["accuracy low"] < table["accuracy"]).all() and (table["accuracy"] < table["accuracy high"]).all()
    gain, low, high, finding = record.compare("absolute", "fv").iloc[0]
    assert gain == pytest.approx(table["mAP"].diff().iloc[1]) and 0 < low < gain < high and finding == "above"
    with pytest.raises(ReplicateError, match="no variant 'fisher'"):
        record.compare("fisher")


def test_two_records_of_the_same_data_are_compared_method_by_method():
    first, second = (load_record(RESULTS / name) for name in ("willow-dinov2-small", "willow-resnet50"))
    expected = first.run.metrics["fc"].map - second.run.metrics["fc"].map
    assert first.compare("fc", "fc", other=second)["gain"].item() == pytest.approx(expected)
    with pytest.raises(ReplicateError, match="same data"):
        first.compare(load_record(RESULTS / "mit67-sample"))


def test_the_parts_of_a_run_join_to_the_whole(data):
    settings = {"data": data, "profile": "quick", "scales": (1, 1.7, 3)}
    whole, first, second = (
        replicate.run("stanford40", methods, **settings)
        for methods in (["fc", "fv", "absolute"], ["fc", "fv"], ["absolute"])
    )
    joined = first.with_variants_of(second)
    assert (joined.run.experiment, joined.run.metrics) == (whole.run.experiment, whole.run.metrics)
    np.testing.assert_equal(joined.arrays, whole.arrays)
    apart = replicate.run("stanford40", ["fc"], data=data, profile="quick")  # which has no use for the zooms
    assert apart.with_variants_of(whole).run.experiment == whole.run.experiment
    for other in ({"seed": 1}, {"thresholds": (2,)}):
        with pytest.raises(ReplicateError, match="can be joined only if"):
            whole.with_variants_of(replicate.run("stanford40", ["absolute"], **settings, **other))


@pytest.mark.parametrize(
    ("recorded", "device", "expected"),
    [
        (("cpu", "winograd", "int16"), "cpu", ("auto", "int16")),
        (("cpu", "torch", "float32"), "cpu", ("torch", "float32")),
        (("cpu", "winograd", "int16"), "cuda", ("auto", "16-bit")),
        (("cpu", "winograd", "int8"), "cpu", ("auto", "int8")),
        (("cuda", "torch", "float16"), "cpu", ("auto", "16-bit")),
        (("cuda", "torch", "float32"), "cpu", ("auto", "float32")),
    ],
)
def test_a_record_is_reproduced_in_the_devices_own_arithmetic(recorded, device, expected, monkeypatch):
    monkeypatch.setattr("replicate.experiments.reproduction.choose_device", torch.device)
    assert arithmetic_for(dict(zip(("device", "engine", "precision"), recorded, strict=True)), device) == expected
