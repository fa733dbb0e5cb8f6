import pytest
from markdown_it import MarkdownIt

from replicate.evaluation.bootstrap import Interval
from replicate.reporting.claims import judge, verdict
from replicate.reporting.display import plain
from replicate.reporting.scope import scope
from replicate.reporting.sources import recorded


@pytest.mark.parametrize(
    ("low", "high", "samples", "expected"),
    [
        (0.1, 0.5, 200, "reproduced"),
        (-3, -1, 200, "not reproduced"),
        (-1, 1.9, 200, "not reproduced"),
        (-1, 2.1, 200, "inconclusive"),
        (0, 2.1, 200, "inconclusive"),
        (1, 3, 199, "no verdict"),
    ],
)
def test_the_rule(low, high, samples, expected):
    assert verdict(Interval((low + high) / 2, low, high), paper_gain=2, test_samples=samples) == expected


def test_findings_set_the_papers_gain_beside_the_records():
    record = recorded("stanford40-sample")
    claim, paper, ours, _ = judge(record)[0]
    assert (claim.better, claim.worse) == ("absolute", "fv") and paper == pytest.approx(77.5 - 74.6)
    assert ours.estimate == pytest.approx(record.run.metrics["absolute"].map - record.run.metrics["fv"].map)


def test_the_scope_names_every_substitution():
    assert scope(recorded("stanford40-sample").run) == (
        "A sample of Stanford-40: 10 of 40 classes, 400 of 4,000 training, 400 of 5,532 test samples; "
        "VGG-16 in place of the paper's VGG-19; 7 scales in place of its 21."
    )


def test_names_stay_text_in_a_table():
    html = MarkdownIt("commonmark").enable("table").render(f"| {plain('<b>*a*|[b](c)')} |\n|---|")
    assert "<th>&lt;b&gt;*a*|[b](c)</th>" in html
