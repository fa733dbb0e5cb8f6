import json

import pytest
from PIL import Image

from miniatures import annotation
from replicate.cli import main
from replicate.experiments.records import load_record


def command(data, out, *options):
    return ["run", "stanford40", "--data", str(data), "--out", str(out), "--profile", "quick", *options]


def test_run_writes_a_labelled_record_and_keeps_it_from_other_runs(data, tmp_path, capsys):
    options = ("--methods", "FV, fused", "--scales", "2,0.7", "--seed", "3", "--set", "fc_view.side=64")
    assert main(command(data, tmp_path / "out", *options)) == 0
    assert "A sample of Stanford-40: 3 of 40 classes" in capsys.readouterr().out
    text = (tmp_path / "out/run.json").read_text()
    record = json.loads(text)
    assert list(record["metrics"]) == ["fv", "fused"] and record["metrics"]["fused"]["map"] > 80
    assert (record["seed"], record["experiment"]["scales"]) == (3, [0.7, 2.0])
    assert str(tmp_path) not in text
    assert main(command(data, tmp_path / "out")) == 1
    assert "different run" in capsys.readouterr().err and (tmp_path / "out/run.json").read_text() == text
    assert main(command(data, tmp_path / "out", *options)) == 0


def write(name, content):
    return lambda folder: (folder / name).write_text(content)


def truncate(folder):
    path = folder / IMAGE
    Image.effect_noise((400, 400), 60).save(path, "JPEG")
    path.write_bytes(path.read_bytes()[:-3000])


IMAGE, XML, LIST = "JPEGImages/waving_hands_005.jpg", "XMLAnnotations/waving_hands_005.xml", "ImageSplits/test.txt"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda folder: (folder / IMAGE).unlink(), f"{IMAGE} is missing"),
        (write(IMAGE, "<html>"), IMAGE),
        (truncate, "part of the picture is missing"),
        (lambda folder: (folder / XML).unlink(), XML),
        (write(XML, "<annotation><object>"), f"{XML} is not valid XML"),
        (write(XML, "<annotation/>"), f"{XML} has 0 objects"),
        (write(XML, annotation("waving_hands", 1, 1, "", 9)), f"{XML} lacks a number"),
        (write(XML, annotation("waving_hands", 9, 1, 2, 9)), f"{XML} has an empty box"),
        (write(XML, annotation("waving_hands", 500, 1, 600, 9)), f"{IMAGE} lies outside"),
        (write(LIST, "\n"), f"{LIST} lists no images"),
        (write(LIST, "drinking_004.jpg\n" * 2), "2 times"),
        (write(LIST, "drinking_001.jpg"), "both training and test"),
        (write(LIST, "drinking_004.jpg"), "'flying_a_kite' of stanford40 has no test sample"),
        (["--methods", "fisher"], "unknown method 'fisher'"),
        (["--profile", "fast"], "unknown profile"),
        (["--backbone", "vgg"], "neither a weights file"),
        (["--layer", "fc9"], "no layer 'fc9'"),
        (["--scales", "0,1"], "scales"),
        (["--scales", "1,nan"], "scales"),
        (["--scales", "1,1"], "twice"),
        (["--scales", "100"], "past the limit"),
        (["--thresholds", "2,1"], "must increase"),
        (["--partitions", "4"], "1 to 3 partitions"),
        (["--seed", "-1"], "seed"),
        (["--sweeps", "all"], "unknown sweep 'all'"),
        (["--precision", "float16"], "no precision 'float16'"),
        (["--device", "abacus"], "'abacus'"),
        (["--out", f"{__file__}/out"], "cannot write"),
    ],
)
def test_bad_input_gets_one_line_before_the_network_runs(data, tmp_path, capsys, passes, fault, words):
    if callable(fault):
        fault(data / "Stanford40")
    assert main(command(data, tmp_path / "out", *([] if callable(fault) else fault))) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line and not passes


def test_reproduce_compares_and_refuses_other_data(data, tmp_path, capsys, passes):
    assert main(command(data, tmp_path / "first", "--methods", "relative", "--precision", "int16")) == 0
    again = ["reproduce", str(tmp_path / "first"), "--data", str(data)]
    assert main([*again, "--out", str(tmp_path / "second")]) == 0
    assert "no mAP differs by more than 0.00" in capsys.readouterr().out
    assert load_record(tmp_path / "second").run.network["precision"] == "int16"
    assert main([*again, "--out", str(tmp_path / "first")]) == 1 and "would replace" in capsys.readouterr().err
    summary = json.loads((tmp_path / "first/run.json").read_text())
    summary["metrics"]["relative"]["map"] -= 5
    (tmp_path / "first/run.json").write_text(json.dumps(summary))
    assert main(again) == 1 and "differs from the record by +5.00" in capsys.readouterr().err
    passes.clear()
    assert main(["reproduce", "stanford40-sample", "--data", str(data)]) == 1
    assert "3 classes, 9 train, 6 test, 1 splits here, but 10 classes" in capsys.readouterr().err and not passes


def test_the_cache_shows_its_size_and_clears_nothing_but_its_own(data, tmp_path, empty_cache, capsys):
    assert main(command(data, tmp_path / "out", "--methods", "fc", "--set", "fc_view.side=32")) == 0
    mine = [empty_cache.parent / "thesis.txt", empty_cache.parent / "maps/holiday.png"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    size = sum(path.stat().st_size for path in empty_cache.rglob("*") if path.is_file())
    assert main(["cache"]) == 0 and f"{size / 1e6:.0f} MB in {empty_cache}" in capsys.readouterr().out
    assert main(["cache", "--clear"]) == 0
    assert {path for path in empty_cache.parent.rglob("*") if path.is_file()} == {*mine, empty_cache / "CACHEDIR.TAG"}
