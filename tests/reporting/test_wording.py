"""The sentences, names and marks that all result pages share."""

import pytest

from replicate.evaluation.bootstrap import Interval
from replicate.reporting import display, paper_tables, photographs, results, sweep_figures
from replicate.reporting.claims import PERSON_DATASETS, judge
from replicate.reporting.names import class_in_words, in_prose
from replicate.reporting.sentences import contrast
from replicate.reporting.sources import published, recorded
from replicate.reporting.table_files import as_csv, as_latex
from replicate.reporting.tables import printed


@pytest.mark.parametrize(
    ("gain", "expected"),
    [
        ((2.0, 1.7, 2.3), "A beats B by 2.0 points (95% interval 1.7 to 2.3)"),
        ((-0.6, -1.2, -0.1), "A falls short of B by 0.6 points (95% interval 0.1 to 1.2)"),
        ((0.3, 0.02, 0.6), "A beats B by 0.30 points (95% interval 0.02 to 0.60)"),
        ((0, -0.4, 0.9), "A cannot be told from B (the 95% interval runs from a loss of 0.4 to a gain of 0.9 points)"),
    ],
)
def test_a_difference_is_worded_by_its_interval(gain, expected):
    assert contrast("A", "B", Interval(*gain)).split() == expected.split()


def test_our_names_are_words_and_a_users_stay_as_they_are():
    assert in_prose("relative-k32") == "relative coding with 32 components"
    assert (in_prose("fc"), in_prose("my_idea")) == ("the FC feature", "`my_idea`")
    assert [class_in_words(name) for name in ("RidingHorse", "ridinghorse", "riding_horse")] == ["riding horse"] * 3


def test_methods_are_printed_in_words_and_keep_their_code_names_in_a_csv_file():
    record = recorded("mit67-sample")
    for frame in (results.score_table(record), results.class_table(record), results.pair_table(record)):
        assert "FC feature" in as_latex(frame) and "FC feature" not in as_csv(frame) and "fc" in as_csv(frame)


def test_verdicts_stand_second_and_are_marked_on_a_page_alone(monkeypatch):
    claims, outputs = results.claim_table(recorded("willow")), []
    monkeypatch.setattr(display, "display", outputs.append)
    display.show(claims)
    assert printed(claims)[1].title == "Verdict"
    assert "\N{CHECK MARK}</span>\N{NO-BREAK SPACE}reproduced" in outputs[0].data
    assert "\N{CHECK MARK}" not in as_latex(claims) + as_csv(claims)
    assert len({mark for mark, _ in display.VERDICT_MARKS.values()}) == len(display.VERDICT_MARKS)


def test_the_papers_comparison_has_its_mean_first_and_turns_to_fit_a_page():
    comparison = paper_tables.comparison_table("willow", recorded("willow"))
    assert list(comparison)[:2] == ["Method", "mAP"]
    by_class = paper_tables.best_by_class(comparison).set_index("Class")
    assert by_class.loc["Photographing", ["Khan et al.", "Best earlier", "Which"]].tolist() == [89.2, 90.5, "EDM"]
    assert by_class.iloc[0, 1] == pytest.approx(recorded("willow").run.metrics["fused"].map)


def test_photographs_that_are_not_on_disk_are_not_listed_by_name():
    assert isinstance(photographs.top_predictions(recorded("mit67-sample"), None), display.Missing)


def test_notes_say_why_there_is_no_verdict():
    notes = "\n".join(results.claim_notes(judge(recorded("willow"))))
    assert "“Relative beats absolute”. The run's chance" in notes
    (note,) = results.claim_notes(judge(recorded("mit67-sample")))
    assert "68 test samples are too few" in note


@pytest.mark.parametrize(
    ("dataset", "earlier", "lead", "classes_lost"),
    [
        ("willow", 10, 10.2, ["Photographing"]),
        ("voc2010", 7, 18.6, ["Reading"]),
        ("voc2012", 9, -0.1, None),
        ("stanford40", 6, 4.6, []),
        ("hat27", 5, 1.0, []),
    ],
)
def test_what_the_pages_type_about_the_papers_tables(dataset, earlier, lead, classes_lost):
    comparison = paper_tables.comparison_table(dataset)
    by_class = paper_tables.best_by_class(comparison).set_index("Class")
    leads = by_class["Khan et al."] - by_class["Best earlier"]
    assert len(comparison) - 1 == earlier and leads["mAP"] == pytest.approx(lead)
    assert classes_lost is None or list(leads.index[leads < 0]) == classes_lost


def test_in_the_papers_table_1_each_method_beats_the_one_above():
    for dataset in PERSON_DATASETS:
        scores = list(published(dataset)["scores"].values())
        assert scores == sorted(set(scores))


def test_a_sweep_of_which_only_the_metrics_are_kept_is_drawn_with_no_interval():
    whole = recorded("stanford40-sample")
    figure = sweep_figures.partition_figure(whole.thinned([f"absolute-{count}" for count in range(4, 8)]))
    assert figure.alt == sweep_figures.partition_figure(whole).alt and "where the record keeps them" in figure.caption
    (upright_lines,) = figure.axes[0].collections
    assert len(upright_lines.get_segments()) == 3
