"""The front page's tables: every claim of both papers, each judged on the largest record that tests it."""

from replicate.experiments.records import Record
from replicate.reporting import timings
from replicate.reporting.claims import (
    CLAIMS,
    PERSON_CLAIMS,
    PERSON_DATASETS,
    PLATEAUS,
    Finding,
    judge,
    judge_plateau,
    score,
)
from replicate.reporting.display import table, with_interval
from replicate.reporting.paper_tables import scopes
from replicate.reporting.results import finding_row, measure_of, without_empty_columns
from replicate.reporting.scope import NAMES, machine, short_extent
from replicate.reporting.sources import measured, published, records_of


def person_records() -> list[Record]:
    """Ours on the data sets of Table 1, the largest test set first."""
    return sorted((each for name in PERSON_DATASETS for each in records_of(name)), key=lambda each: -each.counts.test)


def _where(record: Record) -> str:
    return f"{NAMES[record.run.experiment.dataset]}, {short_extent(record.run)}"


def _first_tested(text: str, paper: str, candidates: list[tuple[Record, Finding | None]]) -> dict[str, object]:
    for record, found in candidates:
        if found and found.ours:
            return finding_row(record, found) | {"Run on": _where(record)}
    return {"Claim": text, "Paper": paper, "Ours": "not run", "Over seeds": "", "Verdict": "not tested", "Run on": ""}


def _paper_gains(datasets: tuple[str, ...], better: str, worse: str) -> str:
    gains = [published(name)["scores"][better] - published(name)["scores"][worse] for name in datasets]
    return " to ".join(dict.fromkeys(f"{gain:+.1f}" for gain in (min(gains), max(gains))))


def scale_coding_claims() -> None:
    """Khan et al.'s comparisons."""
    persons, scenes = person_records(), records_of("mit67")
    rows = [
        _first_tested(text, _paper_gains(PERSON_DATASETS, better, worse), [(each, judge(each)[n]) for each in persons])
        for n, (text, better, worse, _) in enumerate(PERSON_CLAIMS)
    ]
    rows += [_first_tested(p.text, "no gain", [(each, judge_plateau(each, p)) for each in persons]) for p in PLATEAUS]
    rows += [
        _first_tested(text, _paper_gains(("mit67",), better, worse), [(each, judge(each)[n]) for each in scenes])
        for n, (text, better, worse, _) in enumerate(CLAIMS["mit67"])
    ]
    used = [each for each in persons + scenes if any(row["Run on"] == _where(each) for row in rows)]
    rows = without_empty_columns(rows)
    seeds = "Over seeds is the range under three draws of the vocabulary. " if "Over seeds" in rows[0] else ""
    text = "Recorded: gains in mAP, or in accuracy on scenes, with 95% paired intervals."
    table(rows, f"{text} The paper's gain is for the same data set. {seeds}{scopes(used)}")


def best_scores() -> None:
    """The papers' claims to the best score of their day, which only their own networks and splits could test."""
    rows: list[dict[str, object]] = []
    records = []
    for name in (*PERSON_DATASETS, "mit67", "sun397"):
        paper, method = published(name), "mop-spp-multi" if name == "sun397" else "fused"
        row = {
            "Data set": NAMES[name],
            "Paper": paper["table"]["rows"]["Khan et al."][-1] if "table" in paper else paper["scores"][method],
        }
        row["Ours"] = "not run"
        for record in records_of(name)[:1]:
            records.append(record)
            row["Ours"] = (
                f"{with_interval(score(record, method, measure_of(record)), signed=False)}, {short_extent(record.run)}"
            )
        rows.append(row | {"Verdict": "not tested"})
    table(rows, f"Recorded: each paper's best method, in mAP, or in accuracy on scenes. {scopes(records)}")


def mop_claims() -> None:
    """Li and Zhou's."""
    record, speed, paper = records_of("sun397")[0], measured("benchmarks/mop-speed"), published("sun397")["seconds"]
    rows = [finding_row(record, found) for found in judge(record)]
    theirs = paper["mop-patches"] / paper["mop-spp"]
    speed_row = {
        "Paper": f"{theirs:.0f} times",
        "Ours": f"{timings.speed_up(speed):.1f} times",
        "Verdict": "not tested",
    }
    rows.append({"Claim": "One shared pass is 20 times as fast", **speed_row})
    text = (
        f"Recorded: gains in accuracy, with 95% paired intervals. {scopes([record])} Our speed-up is on "
        f"{machine(speed['hardware'])}, and theirs on a GPU with another network, so its size is shown but not tested."
    )
    table(without_empty_columns(rows), text)
