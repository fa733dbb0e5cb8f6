"""The words of the report that `evaluate` writes."""

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import replicate
from replicate.evaluation.bootstrap import Interval
from replicate.experiments.records import Record
from replicate.photos.report import write_report
from replicate.reporting.table_files import as_latex


@pytest.mark.parametrize(
    ("gain", "words"),
    [
        (Interval(2, 1, 3), "It ranks them better than the baseline, the FC feature."),
        (Interval(-2, -3, -1), "It ranks them worse than the baseline, the FC feature."),
        (Interval(1, -1, 3), "These samples do not show whether"),
    ],
)
def test_methods_are_named_in_words_and_the_finding_follows_the_interval(gain, words, folder, tmp_path, monkeypatch):
    dataset = replicate.read_dataset(folder)
    record = replicate.run(dataset, ["fc", "fv"], backbone="resnet18", scales=(0.2, 0.3))
    monkeypatch.setattr(Record, "gain", lambda *_: gain)
    write_report(record, dataset, tmp_path / "out")
    page = BeautifulSoup((tmp_path / "out/report.html").read_text(encoding="utf-8"), "html.parser")
    text = " ".join(page.get_text().split())
    assert words in text and "Scale-invariant coding (fv): one Fisher vector" in text
    assert "“photos”" in page.h1.text and "--profile thorough" in text and "replicate fit, with --method fv" in text
    assert "VLAD" not in text  # no method here needs that term


def test_a_class_with_no_test_photograph_is_left_out_of_the_means(folder, tmp_path):
    paths = sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/*.png"))
    tested = [path for path in paths if path.endswith(("1.png", "2.png")) and not path.startswith("cat")]
    rows = [f"{path},{path.split('/')[0]},{'test' if path in tested else 'train'}" for path in paths]
    (folder / "list.csv").write_text("\n".join(["path,label,split", *rows]))
    dataset = replicate.read_dataset(folder / "list.csv")
    write_report(replicate.run(dataset, ["fc"], backbone="resnet18"), dataset, tmp_path / "out")

    classes = pd.read_csv(tmp_path / "out/classes.csv", index_col="class")
    assert classes.loc["cat", "tested"] == 0 and np.isnan(classes.loc["cat", "fc"])
    record = replicate.load_record(tmp_path / "out")
    estimate, low, high = record.score("fc")
    assert low <= estimate <= high
    assert record.run.metrics["fc"].map == pytest.approx(estimate) == pytest.approx(classes["fc"].mean(), abs=0.01)
    page = BeautifulSoup((tmp_path / "out/report.html").read_text(encoding="utf-8"), "html.parser")
    text = " ".join(page.get_text().split())
    assert "means over the classes that have test samples: 2 of the 3" in text and "nan" not in text.split()
    assert pd.read_csv(tmp_path / "out/predictions.csv")["path"].tolist() == tested


def test_a_confusion_matrix_of_600_classes_can_be_exported():
    table = as_latex(pd.DataFrame(np.eye(600, dtype=int), columns=[f"id{number}" for number in range(600)]))
    assert "id599" in table and "..." not in table
