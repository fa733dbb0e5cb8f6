"""`export_record` and the controls' notebook, on records of every kind."""

import dataclasses
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import replicate
from replicate import ReplicateError
from replicate.cli import main
from replicate.experiments.records import Record, load_record
from replicate.experiments.runner import run
from replicate.experiments.settings import make_experiment
from replicate.reporting import results
from replicate.reporting.export import export_record
from replicate.reporting.scope import other_settings, scope
from replicate.reporting.sources import record_named, record_to_reproduce, recorded
from replicate.reporting.table_files import PACKAGES

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

CLASSES = ["=$5_&^$", "b <i>"]
NETWORK = "timm/convnext_tiny.fb_in22k"


def own_record(folder, name, columns, count=24, **settings):
    """Of noise, with a table whose other columns are `columns(row)`. Its network is renamed, to spare a download."""
    rng = np.random.default_rng(0)
    for row in range(count):
        Image.fromarray(rng.integers(0, 256, (64, 64, 3), np.uint8)).save(folder / f"{row}.png")
    pd.DataFrame([{"path": f"{row}.png"} | columns(row) for row in range(count)]).to_csv(
        folder / "table.csv", index=False
    )
    dataset = dataclasses.replace(replicate.read_dataset(folder / "table.csv"), name=name)
    small = {"backbone": "resnet18", "scales": (0.6, 0.9, 1.2), "longer_side": 64, "vocabulary": {"components": 2}}
    record = run(make_experiment(dataset, **small | settings), dataset)
    network = record.run.network | {"architecture": NETWORK}
    Record(record.run.model_copy(update={"network": network}), record.arrays).save(folder / "record")
    return folder / "record"


@pytest.fixture(scope="module")
def attributes(tmp_path_factory):
    """With boxes and the controls, under the name of one of the papers' data sets."""

    def columns(row):
        return {"left_px": 2, "top": 2, "right": 30 + row // 2, "bottom": 60, "hat": row % 2, "coat": int(row % 3 == 0)}

    folder = tmp_path_factory.mktemp("attributes")
    return own_record(folder, "willow", columns, 60, methods=["fc", "fv", "absolute"], sweeps=["controls"])


@pytest.fixture(scope="module")
def no_boxes(tmp_path_factory):
    """With a user's own method, and the sweeps that need one vocabulary."""
    methods = ["fc", replicate.Weighting(lambda zooms: np.ones(len(zooms.scales)), name="my_idea")]
    sweeps = ["controls", "partitions", "zooms", "thinned"]
    folder = tmp_path_factory.mktemp("no_boxes")
    return own_record(folder, "my_*data*", lambda row: {"label": CLASSES[row % 2]}, methods=methods, sweeps=sweeps)


@pytest.fixture(scope="module")
def one_method(tmp_path_factory):
    """With a given split."""

    def columns(row):
        return {"label": CLASSES[row % 2], "split": "train" if row < 16 else "test"}

    return own_record(tmp_path_factory.mktemp("one_method"), "plain", columns, methods=["fc"])


def exported(record, out):
    files = export_record(record, out)
    assert sorted(files) == sorted(out.iterdir())
    return {path.name for path in files}, (out / "captions.md").read_text(encoding="utf-8")


def test_a_benchmarks_tables_hold_the_records_numbers_and_the_papers(tmp_path):
    record = recorded("mit67-sample")
    names, guide = exported(record, tmp_path)
    assert {"claims.tex", "earlier-work.csv", "claims.pdf", "confusions.pdf"} <= names
    scores = pd.read_csv(tmp_path / "scores.csv", index_col="Method")
    assert scores["Paper (complete)"]["fused"] == 83.1
    assert scores.loc["fv"].tolist()[:3] == pytest.approx(record.score("fv", "accuracy"), abs=0.005)
    latex = (tmp_path / "scores.tex").read_text(encoding="utf-8")
    assert r"\caption{Accuracy in percent" in latex and "5 of 67 classes" in latex
    assert results.score_table(record).attrs["caption"].endswith("intervals. MIT-67 (a sample, VGG-16).")
    assert "box-sizes.pdf" not in names and "has no boxes" in guide and "`--sweeps partitions` adds it" in guide
    drawing = (tmp_path / "claims.pdf").read_bytes()
    assert b"/Subtype /Image" not in drawing and b"/Type3" not in drawing


def test_attributes_get_no_confusions_and_no_figures_of_a_namesakes_paper(attributes, tmp_path):
    record = load_record(attributes)
    names, guide = exported(record, tmp_path)
    assert {"controls.pdf", "box-controls.tex", "gain-by-size.pdf", "box-sizes.pdf"} <= names
    assert not {"confusions.pdf", "claims.csv", "earlier-work.csv"} & names
    scores = pd.read_csv(tmp_path / "scores.csv", index_col="Method")
    assert scores["balanced accuracy"]["fv"] == pytest.approx(record.run.metrics["fv"].accuracy, abs=0.006)
    assert "60 samples in 5 folds of cross-validation" in guide and "in place of" not in guide


def test_a_users_method_stands_beside_ours(no_boxes, tmp_path):
    record = load_record(no_boxes)
    names, guide = exported(record, tmp_path)
    assert {"confusions.pdf", "zooms.pdf", "partitions.pdf"} <= names and "box-controls.csv" not in names
    gains = pd.read_csv(tmp_path / "differences.csv", index_col=["Method", "Against"])
    assert gains.loc["my_idea", "fc"].tolist() == pytest.approx(record.gain("my_idea", "fc"), abs=0.005)
    assert "with `my_idea`" in guide and "\n'=$5" in (tmp_path / "classes.csv").read_text(encoding="utf-8")


def test_one_method_alone_is_exported_and_no_file_is_replaced(one_method, tmp_path):
    (tmp_path / "scores.tex").write_text("mine")
    with pytest.raises(ReplicateError, match=r"scores\.tex exists"):
        export_record(load_record(one_method), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    names, guide = exported(load_record(one_method), tmp_path / "new")
    assert "differences.csv" not in names and "`--methods` adds others" in guide


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_tables_compile_and_fit_the_page(no_boxes, tmp_path):
    tables = [path for path in export_record(load_record(no_boxes), tmp_path) if path.suffix == ".tex"]
    inputs = [rf"\input{{{path.name}}}" for path in tables]
    document = [r"\documentclass{article}", PACKAGES, r"\begin{document}", *inputs, r"\end{document}"]
    (tmp_path / "all.tex").write_text("\n".join(document))
    result = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert result.returncode == 0 and b"Overfull \\hbox" not in result.stdout, result.stdout


def test_captions_count_zooms_only_if_a_method_uses_them(tmp_path):
    def label(row):
        return {"label": CLASSES[row % 2]}

    one_pass = load_record(own_record(tmp_path, "plain", label, methods=["one-pass"])).run
    assert "zoom" not in scope(one_pass) and "scales=" not in " ".join(other_settings(one_pass))
    assert "3 zooms" in scope(recorded("willow-readings-growth").run)


def test_our_record_is_compared_with_its_mop_but_reproduced_without(capsys):
    assert main(["compare", "stanford40", "--methods", "fused,mop"]) == 0
    assert "fused - mop    +2.9" in capsys.readouterr().out
    assert "mop" in record_named("stanford40").methods and "mop" not in record_to_reproduce("stanford40").methods


def test_a_run_names_the_settings_that_it_changed(one_method, no_boxes):
    assert other_settings(recorded("willow").run) == []
    assert {"scales=0.6,0.9,1.2", "vocabulary.components=2"} <= set(other_settings(load_record(no_boxes).run))
    assert "`longer_side=64`" in results.describe_run(load_record(one_method))


@pytest.mark.parametrize(
    ("kind", "figures", "words"),
    [
        ("attributes", 2, "Equal weights over pooling"),
        ("no_boxes", 1, r"my\_\*data\* (own data, timm/convnext\_tiny.fb\_in22k) has no boxes"),
        ("one_method", 0, "`--sweeps controls` adds it"),
    ],
)
def test_the_controls_notebook_takes_any_record(request, shown, kind, figures, words):
    text, alts = shown("controls", record=str(request.getfixturevalue(kind)))
    assert len(alts) == figures and words in text
    assert not any(ours in text for ours in ("Stanford-40", "Willow", "VGG"))


@pytest.mark.parametrize("name", ["willow", "sun397-sample"])
def test_a_record_without_the_scores_of_its_sweeps_is_exported(name, tmp_path):
    whole = recorded(name)
    thinned = whole.thinned(set(whole.run.metrics) - set(whole.methods))
    export_record(thinned, tmp_path / "out")
    assert len(pd.read_csv(tmp_path / "out/variants.csv")) == len(whole.run.metrics)
