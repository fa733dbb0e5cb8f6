import json
import shutil

import numpy as np
import pytest

from replicate import ReplicateError, average_precision
from replicate.experiments.records import load_record
from replicate.reporting.sources import ROOT

RESULTS = ROOT / "results"


@pytest.mark.parametrize("folder", sorted(path.parent for path in RESULTS.glob("*/run.json")), ids=lambda p: p.name)
def test_committed_records_open_whole_and_their_metrics_follow_from_their_scores(folder, tmp_path):
    record = load_record(folder)
    assert not record.run.commit.endswith("-dirty")
    for name, metrics in record.run.metrics.items():
        splits = zip(record.by_split("labels"), record.by_split(f"scores/{name}"), strict=True)
        precisions = [list(map(average_precision, labels.T, scores.T)) for labels, scores in splits]
        assert metrics.map == pytest.approx(100 * np.mean(precisions))
    record.save(tmp_path)
    again = load_record(tmp_path)
    np.testing.assert_equal(again.arrays, record.arrays)
    assert again.run.experiment == record.run.experiment


def test_results_stay_under_30_mb():
    assert sum(path.stat().st_size for path in RESULTS.rglob("*")) < 30e6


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
