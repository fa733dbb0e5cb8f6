import csv
import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
from bs4 import BeautifulSoup
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from replicate import MopCNN, ReplicateError, ScaleCodedFisher, explain, fisher_vector, load_model
from replicate.cli import main
from replicate.photos.collection import read_labelled
from replicate.photos.evaluation import evaluate
from replicate.photos.extractor import Extractor
from replicate.photos.model import fit_model
from replicate.photos.pictures import picture_of
from replicate.photos.recipe import METHODS, make_recipe
from replicate.photos.splits import plan_splits
from replicate.photos.tables import as_latex
from replicate.reporting.sources import measured

SMALL = {"backbone": "resnet18", "layer": "layer3", "scales": (0.15, 0.2, 0.3)}
OPTIONS = ["--backbone", "resnet18", "--layer", "layer3", "--scales", "0.15,0.2,0.3"]
HOSTILE = '=1+1 <script>&_%$[x]"'


def fitted(source, method):
    photos = read_labelled(source)
    return fit_model(make_recipe(**SMALL, method=method), photos.pictures, photos.labels, photos.classes), photos


def test_check_counts_estimates_and_stops_on_problems_before_the_network(folder, capsys, passes):
    assert main(["check", str(folder), *OPTIONS]) == 0
    out, err = capsys.readouterr()
    assert "3  café" in out and "on 3 folds" in out and "of memory" in out and "relative coding is left out" in err
    passes.clear()
    for name in ("cat/a.jpg", "rocket/b.heic"):
        (folder / name).write_text("")
    for command in (["check"], ["evaluate", "--out", str(folder / ".a")], ["fit", "--out", str(folder / ".b")]):
        assert main([*command, str(folder), *OPTIONS]) == 1
        err = capsys.readouterr().err
        assert "2 problems" in err and "a.jpg" in err and "b.heic" in err and not passes


def test_evaluate_writes_one_offline_report_in_which_names_stay_text(folder, tmp_path, empty_cache, passes, capsys):
    (folder / "cat").rename(folder / HOSTILE)
    Image.open(folder / "rocket/rocket 0.png").rotate(2).save(folder / HOSTILE / "<img src=x>.png")
    command = ["evaluate", str(folder), "--out", str(tmp_path / "out"), *OPTIONS]
    assert main(command) == 0
    assert len(passes) == 10 * (3 + 2)  # for all folds: each zoom, the pooled feature and MOP's map
    text = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    page = BeautifulSoup(text, "html.parser")
    assert not page.script and HOSTILE in page.get_text() and "<img src=x>.png" in page.get_text()
    assert page.img and all(image["src"].startswith("data:image/jpeg") for image in page("img"))
    assert "relative coding is left out" in text and str(tmp_path) not in text

    def rows(name):
        return list(csv.reader(io.StringIO((tmp_path / "out" / name).read_text(encoding="utf-8-sig"))))

    assert [row[0] for row in rows("scores.csv")[1:]] == [name for name in METHODS if name != "relative"]
    confusion = np.array([row[1:] for row in rows("confusion.csv")[1:]], int)
    assert rows("confusion.csv")[0][1] == f"'{HOSTILE}" and confusion.sum(axis=1).tolist() == [4, 3, 3]
    assert np.trace(confusion) == sum(row[1] == row[2] for row in rows("predictions.csv")[1:]) >= 7
    assert main(command) == 1 and "report.html exists" in capsys.readouterr().err


def test_latex_keeps_text_as_text():
    assert r"{[a]\_\%\textbackslash{}b\textasciitilde{}} & $-1.2$ & 3 \\" in as_latex(
        [["", "", ""], ["[a]_%\\b~", -1.2, 3]]
    )


def test_a_tested_photograph_has_no_part_in_its_folds_model(table):
    photos = read_labelled(table())
    splits, recipe = plan_splits(photos), make_recipe(**SMALL)
    parts = ["fc", "absolute", "relative"]
    before = evaluate(photos, splits[:1], recipe, parts=parts).scores
    photos.pictures[splits[0].test[0]] = picture_of((Image.new("RGB", (90, 90), "red"), (5, 5, 80, 80)))
    for method, after in evaluate(photos, splits[:1], recipe, parts=parts).scores.items():
        assert np.array_equal(after[1:], before[method][1:]) and not np.array_equal(after[0], before[method][0])


def test_a_saved_model_predicts_the_same_in_a_new_process(table, tmp_path, monkeypatch):
    path = tmp_path / "model"
    assert main(["fit", str(table()), "--out", str(path), *OPTIONS, "--method", "fused"]) == 0
    model, photos = fitted(table(), "fused")
    expected = model.scores(photos.pictures[:2])
    listing = table(lambda lines: lines[:3])
    monkeypatch.setenv("REPLICATE_CACHE", str(tmp_path / "cold"))
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")  # like a code page that lacks a label's letters
    command = [sys.executable, "-m", "replicate", "predict", path, listing, "--explain", tmp_path / "why"]
    header, *rows = csv.reader(io.StringIO(subprocess.check_output(command, encoding="utf-8")))
    assert header[:7] == ["path", "left", "top", "right", "bottom", "label", "score"] and rows[0][5] == "café"
    np.testing.assert_allclose(np.array([row[7:] for row in rows], float), expected, atol=1e-4)
    assert len(list((tmp_path / "why").glob("*.png"))) == 2


def test_a_model_that_is_damaged_newer_or_for_other_weights_is_refused(folder, tmp_path):
    model, photos = fitted(folder, "mop")
    model.save(path := tmp_path / "model")
    np.testing.assert_allclose(load_model(path).scores(photos.pictures), model.scores(photos.pictures), atol=1e-6)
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


@pytest.mark.parametrize("method", ["fc", "fv", "fv-equal", "relative", "fused"])
def test_contributions_sum_to_the_score(table, method):
    model, photos = fitted(table(), method)
    for label in (None, "rocket"):
        found = explain(model, photos.pictures[0], label)
        assert found.label == (label or "café") and len(found.maps) == (0 if method == "fc" else 3)
        assert found.bias + found.whole + sum(shares.sum() for shares in found.maps.values()) == pytest.approx(
            found.score, abs=1e-3
        )


def test_the_explanation_points_at_the_half_that_shows_the_class(folder):
    model, _ = fitted(folder, "absolute")
    halves = np.hstack(
        [np.asarray(Image.open(folder / name))[:, 40:115] for name in ("cat/cat 0.png", "rocket/rocket 0.png")]
    )
    for label, sign in (("cat", 1), ("rocket", -1)):
        left, right = np.hsplit(sum(explain(model, halves, label).maps.values()), 2)
        assert sign * (left.sum() - right.sum()) > 0


def test_the_fisher_estimator_gives_the_papers_vector_for_any_kind_of_input(folder):
    paths = sorted(folder.glob("*/*"))
    estimator = ScaleCodedFisher(**SMALL, n_components=2)
    with pytest.raises(NotFittedError):
        estimator.transform(paths)
    (vector, *others) = estimator.fit(paths).transform(
        [paths[0], str(paths[0]), Image.open(paths[0]), np.asarray(Image.open(paths[0]))]
    )
    assert all(np.array_equal(vector, other) for other in others)
    maps = Extractor("resnet18", "layer3").maps(picture_of(paths[0]), SMALL["scales"])
    expected = np.concatenate([fisher_vector(level.reshape(-1, 256), *estimator.coder_.mixture) for level in maps])
    np.testing.assert_allclose(vector, expected / 3**0.5, atol=1e-5)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator)).transform(paths[:1])[0], vector)
    with pytest.raises(ReplicateError, match="needs boxes"):
        clone(estimator).set_params(coding="relative").fit(paths)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (ScaleCodedFisher(**SMALL, n_components=2), {"scalecodedfisher__coding": ["fv", "absolute"]}),
        (MopCNN(backbone="resnet18", patch_dimensions=8), {"mopcnn__n_centres": [2, 4]}),
    ],
)
def test_a_grid_search_makes_one_network_pass(folder, passes, estimator, grid):
    paths = sorted(folder.glob("*/*"))
    clone(estimator).fit(paths)
    passes.clear()
    search = GridSearchCV(make_pipeline(estimator, LinearSVC()), grid, cv=3, error_score="raise")
    assert search.fit(paths, [path.parent.name for path in paths]).best_score_ > 0.75 and not passes


def test_the_defaults_are_those_that_the_measurement_chose():
    chosen = measured("benchmarks/defaults")["chosen"]
    recipe = make_recipe()
    assert (recipe.backbone, list(recipe.scales), recipe.method) == (
        chosen["backbone"],
        chosen["scales"],
        chosen["method"],
    )
