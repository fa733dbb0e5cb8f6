import csv
import errno
import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image

import replicate
from miniatures import SMALL, SMALL_FC, SMALL_OPTIONS
from replicate.cli import main
from replicate.experiments.coders import classifier_vectors
from replicate.experiments.methods import main_method
from replicate.experiments.opening import store_of
from replicate.experiments.profiles import PROFILES
from replicate.experiments.studies import pretraining
from replicate.features.network import Network
from replicate.photos.reader import read_new
from replicate.photos.report import FILES
from replicate.reporting.benchmarks import benchmark
from replicate.reporting.sources import ROOT

HOSTILE = '=1+1 <script>&_%$[x]"'


def rows(path):
    return list(csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig"))))


def test_check_counts_estimates_and_stops_on_problems_before_the_network(folder, capsys, passes):
    assert main(["check", str(folder), *SMALL_OPTIONS, "--methods", "fc,absolute"]) == 0
    out, err = capsys.readouterr()
    assert "3  café" in out and "on 3 folds" in out and "of memory" in out and "relative coding is left out" in err
    passes.clear()
    for name in ("cat/a.jpg", "rocket/b.heic"):
        (folder / name).write_text("")
    for command in ("check", "evaluate", "fit", "run"):
        out = [] if command == "check" else ["--out", str(folder / ".out")]
        assert main([command, str(folder), *out, *SMALL_OPTIONS]) == 1
        err = capsys.readouterr().err
        assert "2 problems" in err and "a.jpg" in err and "b.heic" in err and not passes


def test_evaluate_writes_one_offline_report_in_which_names_stay_text(folder, tmp_path, empty_cache, passes, capsys):
    (folder / "cat").rename(folder / HOSTILE)
    Image.open(folder / "rocket/rocket 0.png").rotate(2).save(folder / HOSTILE / "<img src=x>.png")
    out = tmp_path / "out"
    command = ["evaluate", str(folder), "--out", str(out), *SMALL_OPTIONS]
    assert main(command) == 0 and {path.name for path in out.iterdir()} == set(FILES)
    assert len(passes) == 10 * 3  # for all folds: the zooms, the pooled feature and MOP's map
    text = (out / "report.html").read_text(encoding="utf-8")
    page = BeautifulSoup(text, "html.parser")
    assert not page.script and HOSTILE in page.get_text() and "<img src=x>.png" in page.get_text()
    assert page.img and all(image["src"].startswith("data:image/jpeg") for image in page("img"))
    assert "relative coding is left out" in text and str(tmp_path) not in text + (out / "run.json").read_text("utf-8")
    assert [row[0] for row in rows(out / "scores.csv")[1:]] == ["fc", "mop-spp", "fv", "fv-equal", "absolute", "fused"]
    assert len(rows(out / "comparisons.csv")) == 1 + 15
    confusion = np.array([row[1:] for row in rows(out / "confusion.csv")[1:]], int)
    assert rows(out / "confusion.csv")[0][1] == f"'{HOSTILE}" and confusion.sum(axis=1).tolist() == [4, 3, 3]
    assert np.trace(confusion) == sum(row[1] == row[2] for row in rows(out / "predictions.csv")[1:]) >= 6
    assert main(command) == 1 and "report.html exists" in capsys.readouterr().err


def test_a_full_disk_leaves_no_half_report_and_the_rerun_works(folder, tmp_path, capsys):
    command = ["evaluate", str(folder), "--out", str(tmp_path / "out"), *SMALL_FC]
    write_bytes = Path.write_bytes

    def filling(path, *arguments, **options):
        if path.name == "classes.csv":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        assert main(command) == 1
    assert f"{tmp_path / 'out'} (No space left" in capsys.readouterr().err and not (tmp_path / "out").exists()
    assert main(command) == 0


def test_a_tilde_is_the_home_folder(folder, tmp_path, monkeypatch):
    replicate.run(folder, ["fc"], backbone="resnet18")  # finds the weights while the home folder is still the real one
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert main(["evaluate", "~/photos", "--out=~/report", *SMALL_FC]) == 0
    assert (tmp_path / "report/report.html").exists() and not (folder / "~").exists()


def test_a_saved_model_predicts_the_same_in_a_new_process(table, tmp_path, monkeypatch):
    path = tmp_path / "model"
    assert main(["fit", str(table()), "--out", str(path), *SMALL_OPTIONS, "--method", "fused"]) == 0
    model = replicate.fit(table(), **SMALL)
    listing = table(lambda lines: lines[:3])
    persons = read_new([listing]).samples
    expected = np.hstack([model.scores(persons), model.probabilities(persons).max(axis=1, keepdims=True)])
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")  # like a code page that lacks a label's letters
    command = [sys.executable, "-m", "replicate", "predict", path, listing, "--explain", tmp_path / "why"]
    header, *found = csv.reader(io.StringIO(subprocess.check_output(command, encoding="utf-8")))
    assert header[:8] == ["path", "left", "top", "right", "bottom", "label", "score", "score café"]
    assert found[1][1:6] == ["40", "5", "140", "95", "café"] and header[10:12] == ["probability", "probability café"]
    np.testing.assert_allclose(np.array([row[7:11] for row in found], float), expected, atol=2e-4)
    np.testing.assert_allclose(np.array([row[11:] for row in found], float).sum(axis=1), 1, atol=1e-3)
    assert len(list((tmp_path / "why").glob("*.png"))) == 2


def test_attributes_go_through_check_evaluate_fit_and_predict(people, tmp_path, capsys):
    assert main(["check", str(people), *SMALL_FC]) == 0
    assert "6  hat (not visible in 2)" in capsys.readouterr().out
    assert main(["evaluate", str(people), "--out", str(tmp_path / "out"), *SMALL_OPTIONS, "--methods", "fc,fused"]) == 0
    assert "balanced accuracy" in capsys.readouterr().out
    assert [sum(map(int, row[1:])) for row in rows(tmp_path / "out/confusion.csv")[1:]] == [18, 16]
    assert replicate.load_record(tmp_path / "out").run.metrics["fused"].accuracy > 75
    assert main(["fit", str(people), "--out", str(tmp_path / "model"), *SMALL_OPTIONS]) == 0
    capsys.readouterr()
    assert main(["predict", str(tmp_path / "model"), str(people)]) == 0
    found = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [row["label"] for row in found[2:]] == [""] * 4 + ["furry"] * 6 + ["hat"] * 6
    assert all((float(row["probability hat"]) > 0.5) == (row["label"] == "hat") for row in found)


def test_a_run_on_own_data_takes_every_sweep_and_can_be_compared_and_reproduced(people, monkeypatch, capsys):
    monkeypatch.chdir(people.parent)
    sweeps = "controls,partitions,thresholds,zooms,thinned,vocabularies"
    options = ["--methods", "fc,fv,absolute", "--set", "growth=1.25", "--seed", "2", *SMALL_OPTIONS]
    assert main(["run", "people.csv", *options, "--sweeps", sweeps, "--out", "mine"]) == 0
    record = replicate.load_record("mine")
    assert (record.run.experiment.growth, record.run.data.extent, record.run.data.folds) == (1.25, "own", 3)
    assert {"fv-equal", "absolute-2", "absolute@0.175,0.25", "fv-k4", "fv-to-0.4"} <= set(record.run.metrics)
    assert not np.array_equal(record.scores("absolute"), record.scores("fv"))
    capsys.readouterr()
    assert main(["compare", "mine", "--methods", "absolute@0.175,0.25,fc"]) == 0
    assert f"{record.gain('absolute', 'fc').estimate:+6.1f} (" in capsys.readouterr().out
    assert main(["run", "people.csv", *options, "--out", "few"]) == 0
    assert main(["compare", "mine", "few"]) == 0
    assert capsys.readouterr().out.count("within noise") == 3
    assert main(["reproduce", "few"]) == 0
    people.rename("moved.csv")
    assert main(["reproduce", "few"]) == 1 and "give its path as --data" in capsys.readouterr().err
    assert main(["reproduce", "few", "--data", "moved.csv"]) == 0
    assert main(["compare", "mine", "willow"]) == 1 and "same data" in capsys.readouterr().err


def test_the_manuals_commands_on_own_data_run(people, monkeypatch):
    monkeypatch.chdir(people.parent)
    lines = (ROOT / "book/running.md").read_text(encoding="utf-8").splitlines()
    commands = [line.split()[1:] for line in lines if re.match(r"replicate (run people|compare|export)", line)]
    assert [command[0] for command in commands] == ["run", "compare", "compare", "compare", "export"]
    assert not any(main(command + SMALL_OPTIONS * (command[0] == "run")) for command in commands)


def test_pretrain_reads_a_split_and_heic_as_the_other_commands_do(folder, tmp_path, monkeypatch):
    for path in list(folder.glob("*/*")):
        target = tmp_path / "sorted" / ("test" if "2" in path.name else "train") / path.parent.name
        target.mkdir(parents=True, exist_ok=True)
        Image.open(path).save(target / f"{path.stem}.heic")
    given = []
    monkeypatch.setattr(pretraining, "pretrain", lambda dataset, *_: given.append(dataset) or [])
    assert main(["pretrain", str(tmp_path / "sorted"), "--out", str(tmp_path / "zf5.safetensors")]) == 0
    assert given[0].counts[:3] == (3, 6, 3) and given[0].classes == ["café", "cat", "rocket"]


def test_the_defaults_are_those_that_the_measurement_chose():
    study = benchmark("defaults")
    for name, chosen in (("photos", study["chosen"]), ("thorough", study["thorough"])):
        profile = PROFILES[name]
        assert (profile["backbone"], main_method(profile["methods"])) == (chosen["backbone"], chosen["method"])


def test_by_default_one_pass_gives_the_pooled_feature_and_the_fisher_vector(folder, tmp_path, empty_cache, passes):
    assert main(["evaluate", str(folder), "--out", str(tmp_path / "out")]) == 0
    record = replicate.load_record(tmp_path / "out")
    assert record.methods == ["fc-area", "fv-area", "one-pass"] and len(passes) == 9
    shutil.rmtree(empty_cache / "fc")
    alone = replicate.run(folder, ["fc-area"])
    np.testing.assert_array_equal(alone.scores("fc-area"), record.scores("fc-area"))
    model = replicate.fit(folder)
    store = store_of(model.experiment, model.network(), replicate.read_dataset(folder).samples, None)
    ((vector,),) = classifier_vectors(model.coders, store, [0]).values()
    (pooled,) = replicate.PooledFeature(settings={"fc_view": {"size": "area"}}).fit_transform(store.regions[0].image)
    np.testing.assert_allclose(vector[-384:], pooled, atol=1e-6)
    assert np.linalg.norm(vector[:-384]) == pytest.approx(1)
    assert model.method == "one-pass" and replicate.fit(folder, **SMALL).method == "fused"


def test_a_timm_network_on_attributes_gives_a_record_to_compare_export_and_control(people, monkeypatch, capsys):
    monkeypatch.chdir(people.parent)
    command = "run people.csv --backbone timm/convnext_tiny.fb_in22k --scales 0.2,0.3,0.4 --methods fc,fv,absolute"
    assert main([*command.split(), "--sweeps", "controls", "--set", "growth=1.25", "--out", "mine"]) == 0
    assert replicate.load_record("mine").run.network["architecture"] == "timm/convnext_tiny.fb_in22k"
    assert main(["compare", "mine"]) == main(["export", "mine", "--out", "tables"]) == 0
    assert {path.suffix for path in Path("tables").iterdir()} >= {".csv", ".tex", ".pdf"}


@pytest.mark.parametrize("command", ["run", "check", "evaluate", "fit"])
def test_a_setting_that_can_have_no_effect_is_refused(folder, tmp_path, capsys, passes, command):
    out = [] if command == "check" else ["--out", str(tmp_path / "out")]
    assert main([command, str(folder), *out, "--set", "mop_sizes.centres=4"]) == 1
    assert "mop_sizes.centres can have no effect" in capsys.readouterr().err and not passes


def test_every_command_takes_an_engine(folder, tmp_path, monkeypatch):
    engines, original = set(), Network._run
    monkeypatch.setattr(Network, "_run", lambda network, *rest: engines.add(network.engine) or original(network, *rest))
    model, small = str(tmp_path / "model"), ["--backbone", "resnet18", "--set", "area_view.side=64"]
    for command in (
        ["evaluate", str(folder), "--out", str(tmp_path / "out"), *small],
        ["fit", str(folder), "--out", model, *small],
        ["predict", model, str(folder / "cat")],
    ):
        assert main([*command, "--engine", "torch"]) == 0 and engines == {"torch"}
