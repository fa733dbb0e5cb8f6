import ast
import re
import subprocess
import sys
from types import SimpleNamespace

import nbformat
import pytest
from papermill import inspect_notebook

from notebook_cells import run_cell
from replicate import ReplicateError
from replicate.datasets import read_dataset
from replicate.experiments.records import load_record
from replicate.experiments.runner import run
from replicate.experiments.settings import make_experiment
from replicate.publishing.book import notebooks_in
from replicate.reporting.pages import Page
from replicate.reporting.sources import GIVEN_RECORDS, ROOT, recorded

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_are_listed_stripped_and_check_their_parameters(path):
    assert path.relative_to(ROOT) in notebooks_in(ROOT)
    cells = nbformat.read(path, as_version=4).cells
    first, parameters, following, *_ = code = [cell for cell in cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    assert first.source.endswith("\n%reset -f") and first.metadata.tags == ["remove-cell"]
    assert "parameters" in parameters.metadata.tags and parameters.source.startswith("%reset -f\n")
    # Overrides land after this cell, so nothing may be derived in it.
    statements = ast.parse(parameters.source.removeprefix("%reset -f")).body
    defaults = {statement.targets[0].id: ast.literal_eval(statement.value) for statement in statements}
    # papermill passes over a line with an equals sign in its comment.
    assert list(inspect_notebook(str(path))) == list(defaults)
    checked = dict(defaults)
    run_cell("\n".join(map(ast.unparse, ast.parse(following.source).body[:2])), checked)
    assert checked["_parameters_checked"] and defaults.items() <= checked.items()
    assert "use_book_style()" in following.source
    prose = " ".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert not re.search(r"\{[\w:]+\}`|```\{", prose)  # JupyterLab does not render MyST


def papermill(tmp_path, notebook="stanford40", **parameters):
    options = [word for name, value in parameters.items() for word in ("-p", name, value)]
    command = [sys.executable, "-m", "papermill", ROOT / f"notebooks/{notebook}.ipynb", "out.ipynb", *options]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)


def test_plain_papermill_gives_the_whole_page_its_record_and_the_servers_files(more_data, tmp_path):
    small = {"profile": "cpu", "backbone": "resnet18", "settings": "scales=0.4,0.5,0.6 thresholds=even"}
    result = papermill(tmp_path, "voc2012", data=more_data, out="mine", methods="fv,relative", **small)
    assert result.returncode == 0, result.stderr
    metrics = load_record(tmp_path / "mine").run.metrics
    assert {"relative", "fv-equal"} <= set(metrics) and "fused" not in metrics
    assert len(list(tmp_path.glob("mine/server/relative/results/VOC2012/Action/*.txt"))) == 10
    outputs = [output for cell in nbformat.read(tmp_path / "out.ipynb", 4).cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 5
    assert not any(output.get("name") == "stderr" for output in outputs)


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize(
    ("notebook", "figures"),
    [
        (
            "voc2010",
            [
                "Points with",
                "Gain by partitions",
                "Gain by components",
                "Gains by class",
                "Photographs",
                "Photographs",
                "A confusion",
            ],
        ),
        ("hat27", ["Points with", "Gains by class", "Photographs of crouching"]),
    ],
)
def test_a_data_set_that_we_lack_gets_its_whole_page_from_a_miniature(more_data, shown, notebook, figures):
    text, alts = shown(notebook, data=str(more_data))
    assert len(alts) == len(figures) and all(map(str.startswith, alts, figures))
    assert "no verdict" in text and "Live:" in text and not re.search("waiting for data|Recorded", text)
    text, alts = shown(notebook)
    assert text.index("waiting for data") < text.index("absolute coding adds") < text.index("papermill") and not alts


# What is true of our own records alone, by the page that says it.
OURS = {
    "willow": ["is not the official one", "Every pair gains"],
    "stanford40": ["main claim holds", "Over three starts"],
    "mit67": ["five of the 67 classes", "68 test samples are too few for a verdict.**"],
    "sun397": ["Our sample of SUN397", "shrunk to 256", "VGG-16 pretrained", "No last PCA"],
}


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("notebook", OURS)
def test_what_is_true_of_our_record_stands_only_beside_it(data, more_data, shown, notebook):
    text, _ = shown(notebook)
    assert all(words in text for words in OURS[notebook])
    root = data if notebook in ("stanford40", "sun397") else more_data
    sweeps = {"sweeps": ["controls"]} if notebook == "willow" else {}
    small = ["layout.side=128", "layout.sizes=96,64", "layout.stride=32"] if notebook == "sun397" else []
    penalty = "mop_regularisation=10" if notebook == "sun397" else "svm_c=10"
    text, _ = shown(notebook, data=str(root), seed=1, settings=[penalty, *small], **sweeps)
    assert not any(words in text for words in OURS[notebook])
    assert "with seed 1" in text and f"`{penalty}.0`" in text and "ResNet-18" in text
    # The timings do not depend on a run, and say that they are recorded.
    about_the_run = [line for line in text.splitlines() if not re.match(r"\*Recorded: seconds|We measure", line)]
    assert not re.search(r"Recorded|\(.*, VGG-16\)|; VGG-16|with VGG-16", "\n".join(about_the_run))


def test_a_record_given_in_place_of_ours_gets_none_of_our_sentences(more_data, shown, tmp_path, monkeypatch):
    dataset = read_dataset("willow", more_data)
    run(make_experiment(dataset, "quick", ["fv"]), dataset, tmp_path / "given" / "willow")
    monkeypatch.setenv(GIVEN_RECORDS, str(tmp_path / "given"))
    text, _ = shown("willow")
    assert "ResNet-18" in text and not any(words in text for words in OURS["willow"])


def test_the_quick_check_leaves_our_record_on_the_page(more_data, shown):
    text, _ = shown("mit67", data=str(more_data))
    assert "five of the 67 classes" in text and text.count("Live:") == 1


def test_sweeps_that_a_page_does_not_draw_are_listed(more_data, shown):
    text, _ = shown("mit67", data=str(more_data), sweeps=["controls"])
    assert "| fv-equal |" in text


@pytest.mark.parametrize(
    ("notebook", "name", "value"),
    [
        ("hat27", "profile", "cpu"),
        ("stanford40", "methods", ["fv"]),
        ("willow", "sweeps", []),
        ("voc2010", "backbone", "vgg19"),
        ("voc2012", "seed", 1),
        ("sun397", "keep_aspect", True),
        ("mit67", "settings", ["svm_c=10"]),
    ],
)
def test_with_no_data_a_changed_parameter_stops_the_page(shown, notebook, name, value):
    with pytest.raises(ReplicateError, match=rf"^{name} = .* would have no effect, since .* is not on disk: give"):
        shown(notebook, **{name: value})


@pytest.mark.parametrize(
    ("notebook", "parameters", "words"),
    [
        ("mit67", {"reproduce": "mit67-sample", "seed": 2}, "seed = 2 would have no effect, since `reproduce`"),
        ("mit67", {"reproduce": "mit67-sample", "profile": "cpu"}, "profile = 'cpu' would have no effect"),
        ("willow", {"thresholds": [1.0, 2.0]}, "the grid has no cell"),
        ("willow", {"thresholds": [1.15]}, "the grid has no cell"),
        ("baselines", {"methods": ["fv", "fc", "fused"]}, "give two of fc, mop"),
        ("baselines", {"methods": ["fv", "vlad"]}, "give two of"),
    ],
)
def test_other_parameters_that_cannot_take_effect_are_refused(shown, notebook, parameters, words):
    with pytest.raises(ReplicateError, match=words):
        shown(notebook, **parameters)


def test_a_setting_that_is_given_twice_is_refused(more_data, shown):
    with pytest.raises(ReplicateError, match="seed = 1 would have no effect, since `settings` gives it too"):
        shown("mit67", data=str(more_data), seed=1, settings=["seed=2"])


def test_thresholds_are_refused_beside_a_run_with_no_grid(more_data, shown):
    with pytest.raises(ReplicateError, match="add thresholds to `sweeps`"):
        shown("willow", data=str(more_data), methods=["fv"], sweeps=[], thresholds=[0.75, 1.25])


def test_the_thresholds_that_are_asked_for_get_their_gains(shown):
    text, _ = shown("willow", thresholds=[0.75, 1.25])
    assert "| Relative coding, thresholds 0.75 and 1.25 | Scale-invariant coding | +2.1 (" in text


def test_table_1s_halves_have_one_column_order_and_no_sample(shown):
    text, (alt,) = shown("baselines")
    theirs, ours = (
        re.findall(r"Stanford-40|Willow", line) for line in text.splitlines() if line.startswith("| Method")
    )
    assert theirs == ours == ["Stanford-40", "Willow"] and "a sample" not in text + alt


def test_the_baseline_that_is_asked_for_reaches_the_figure(shown):
    text, (alt,) = shown("baselines", methods=["fused", "fc"])
    assert "the fusion beats the FC feature" in text and "FC feature" not in alt and "Scale-invariant" in alt


def test_stanford40s_page_shows_mop_from_its_own_record(shown):
    text, alts = shown("stanford40")
    assert "Fusion minus MOP" in alts[0] and "not run |" not in text
    assert f"| MOP | {recorded('stanford40-mop').run.metrics['mop'].map:.1f} (" in text


@pytest.mark.parametrize(
    ("on_disk", "expected"),
    [("stanford40", "stanford40"), ("stanford40-sample", "stanford40-sample"), ("willow", "stanford40")],
)
def test_photographs_come_from_the_largest_record_whose_images_are_on_disk(on_disk, expected):
    dataset = SimpleNamespace(samples=[SimpleNamespace(id=name) for name in recorded(on_disk).arrays["1/ids"]])
    assert Page("stanford40", dataset, recorded("stanford40"), None).pictured() is recorded(expected)


def test_a_notebook_reproduces_a_record_from_its_own_settings(more_data, shown, tmp_path):
    dataset = read_dataset("mit67", more_data)
    first = run(
        make_experiment(dataset, "quick", ["fv", "absolute"], scales=(0.2, 0.3), seed=4), dataset, tmp_path / "a"
    )
    text, _ = shown("mit67", data=str(more_data), reproduce=str(tmp_path / "a"), out=str(tmp_path / "b"))
    assert "largest change in any variant's mAP is +0.00" in text
    assert load_record(tmp_path / "b").run.experiment == first.run.experiment
