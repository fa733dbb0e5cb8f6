"""What changes when there are many samples. Short vectors and small limits stand in for their number."""

import csv
import io
import shutil

import numpy as np
import psutil
import pytest

import replicate
from miniatures import SMALL_FC
from replicate.cli import main
from replicate.experiments import fitting, gram, model, planning
from replicate.experiments.opening import checked
from replicate.experiments.settings import make_experiment

# Of 4, 8 and 512 numbers. Each fold trains on 12 persons.
FOUR, EIGHT = ({"method": "fv-area", "vocabulary": {"components": count, "pca": 2}} for count in (1, 2))
VARIANTS = {
    "short": EIGHT,
    "short, joined": {"method": "joined", "parts": [FOUR, FOUR]},
    "long, of short parts": {"method": "joined", "parts": [FOUR, EIGHT, EIGHT]},
    "long, with a short part": {"method": "joined", "parts": [FOUR, {"method": "fc-area"}]},
}
SHORT = {"backbone": "resnet18", "area_view": {"side": 96}, "variants": VARIANTS}


def test_runs_and_models_score_the_same_in_the_dimensions_as_through_the_gram_matrix(table, monkeypatch):
    dataset, shapes, original = replicate.read_dataset(table()), set(), fitting.balanced_classifiers
    monkeypatch.setattr(fitting, "balanced_classifiers", lambda x, *rest: shapes.add(x.shape) or original(x, *rest))

    def scores():
        record, fitted = replicate.run(dataset, **SHORT), replicate.fit(dataset, "short", **SHORT)
        return [*(record.scores(name)[0] for name in VARIANTS), fitted.probabilities(dataset.samples)]

    in_dimensions = scores()
    assert shapes == {(12, 8), (12, 12), (18, 8)}
    monkeypatch.setattr(gram, "takes_vectors", lambda *_: False)
    np.testing.assert_allclose(in_dimensions, scores(), atol=2e-3)
    assert (18, 18) in shapes


def test_predict_prints_each_batch_before_it_scores_the_next(folder, table, tmp_path, capsys, monkeypatch):
    assert main(["fit", str(folder), "--out", str(tmp_path / "model"), "--method", "fc", *SMALL_FC[:2]]) == 0
    command = ["predict", str(tmp_path / "model"), str(folder / "cat"), str(table(lambda lines: lines[:3]))]
    capsys.readouterr()
    assert main(command) == 0
    whole, printed, original = capsys.readouterr().out, [], model.Model.scores_of
    monkeypatch.setattr(model, "VECTORS_AT_ONCE", 2)
    monkeypatch.setattr(
        model.Model, "scores_of", lambda *given: printed.append(capsys.readouterr().out) or original(*given)
    )
    assert main(command) == 0
    printed.append(capsys.readouterr().out)
    assert [text.count("\n") for text in printed] == [0, 3, 2, 1] and "".join(printed) == whole
    assert [row["left"] for row in csv.DictReader(io.StringIO(whole))] == ["", "", "", "10", "40"]


def test_classifiers_that_would_not_fit_in_memory_are_refused_before_the_pass(folder, empty_cache, monkeypatch):
    memory = psutil.virtual_memory()._replace(total=1000)
    monkeypatch.setattr(planning, "FEW_SAMPLES", 5)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    for start in (replicate.run, replicate.fit):
        with pytest.raises(replicate.ReplicateError, match=r"would need .* of memory"):
            start(folder, backbone="resnet18", area_view={"side": 96})
    assert not list(empty_cache.glob("*/??/*"))


def test_the_disk_is_checked_for_a_transformers_maps_which_do_not_deflate(folder, empty_cache, monkeypatch):
    dataset = replicate.read_dataset(folder)
    with checked(make_experiment(dataset, area_view={"side": 112}), dataset) as (_, store):
        store.fill(planning.plan_run(dataset, store).passes[0])
        taken = sum(path.stat().st_size for path in empty_cache.glob("*/??/*"))
        shutil.rmtree(empty_cache / "descriptors")
        usage = shutil.disk_usage(empty_cache)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1.2 * taken))
        planning.check_disk(dataset, store)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0.9 * taken))
        with pytest.raises(replicate.ReplicateError, match="more in the cache"):
            planning.check_disk(dataset, store)
