"""Sentences, tables and figures from a run record. Each carries the record's scope."""

from collections.abc import Sequence

import numpy as np

from replicate.datasets.dataset import Dataset
from replicate.datasets.images import open_image
from replicate.evaluation.metrics import per_class
from replicate.experiments.records import Record
from replicate.features.sizes import grow
from replicate.reporting.claims import difference, judge, score
from replicate.reporting.display import (
    COLOURS,
    GREEN,
    GREY,
    MEASURE_NAMES,
    RED,
    direction,
    panels,
    plain,
    say,
    show,
    table,
    with_interval,
)
from replicate.reporting.scope import machine, scope
from replicate.reporting.sources import published

EXTENTS = {"complete": "complete", "subset": "a sample", "generated": "generated data"}
PAPER_ROWS = {"stanford40": "Paper (VGG-19, 40 classes)", "sun397": "Paper (ZF-5, 397 classes)"}


def compare(record: Record, first: str, second: str, measure: str = "map") -> str:
    """A clause such as "`absolute` is above `fv`, +2.6 (+0.4 to +4.9) mAP"."""
    gain = difference(record, first, second, measure)
    unit = "mAP" if measure == "map" else "points"
    return f"`{first}` is {direction(gain)} `{second}`, at {with_interval(gain)} {unit}"


def score_table(record: Record, measure: str = "map", kind: str = "Live") -> None:
    """Each method's score with its interval, beside the paper's where it has one. `kind` is Live or Recorded."""
    dataset = record.run.experiment.dataset
    theirs = published(dataset)["scores"] if dataset in PAPER_ROWS else {}
    ours = [name for name in record.run.metrics if name in COLOURS]
    rows: list[dict[str, object]] = []
    for method in (name for name in COLOURS if name in theirs or name in ours):
        row: dict[str, object] = {"Method": method} | (
            {PAPER_ROWS[dataset]: str(theirs.get(method, ""))} if theirs else {}
        )
        cell = with_interval(score(record, method, measure), signed=False) if method in ours else "not run"
        rows.append(row | {f"Ours ({EXTENTS[record.run.data.extent]})": cell})
        if method in ours and record.counts.splits > 1:
            spread = np.std(getattr(record.run.metrics[method], f"{measure}_by_split"), ddof=1)
            rows[-1]["Deviation over partitions"] = f"{spread:.1f}"
    table(rows, f"{kind}: {MEASURE_NAMES[measure]} in percent, with 95% intervals. {scope(record.run)}")


def claim_table(record: Record) -> None:
    """The paper's claims with its gain, ours and the verdict."""
    unit = MEASURE_NAMES[published(record.run.experiment.dataset)["measure"]]
    rows: list[dict[str, object]] = [
        {
            "Claim": found.claim.text,
            "Paper": f"{found.paper:+.3g}",
            "Ours": with_interval(found.ours) if found.ours else "not run",
            "Verdict": found.verdict,
        }
        for found in judge(record)
    ]
    table(rows, f"Recorded: gains in {unit}, with 95% paired intervals. {scope(record.run)}")


def claim_figure(record: Record) -> None:
    """Each claimed gain as a point with its interval, against the paper's."""
    findings = [(claim, theirs, ours) for claim, theirs, ours, _ in judge(record) if ours]
    names = [f"{claim.better} \N{MINUS SIGN} {claim.worse}" for claim, _, _ in findings]
    unit = MEASURE_NAMES[published(record.run.experiment.dataset)["measure"]]
    figure, (axes,) = panels(1.1 + 0.38 * len(findings))
    for row, (claim, theirs, ours) in enumerate(findings):
        axes.plot([ours.low, ours.high], [row, row], color=COLOURS[claim.better], linewidth=2)
        axes.plot(ours.estimate, row, "o", color=COLOURS[claim.better])
        axes.plot(theirs, row, "D", color="black", fillstyle="none")
    axes.plot([], "o-", color=GREY, label=f"ours ({EXTENTS[record.run.data.extent]}), 95% interval")
    axes.plot([], "D", color="black", fillstyle="none", label="paper")
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(range(len(findings)), names)
    axes.set(xlabel=f"Difference in {unit} (points)", ylim=(len(findings) - 0.5, -0.5))
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    alt = "; ".join(f"{name}: {with_interval(ours)}" for name, (_, _, ours) in zip(names, findings, strict=True))
    show(figure, f"Recorded: our gains against the paper's. {scope(record.run)}", f"Points with intervals. {alt}.")


def class_table(record: Record) -> None:
    """Average precision by class."""
    columns = {
        name: np.mean(
            [per_class("map", *pair) for pair in zip(*map(record.by_split, ("labels", f"scores/{name}")), strict=True)],
            axis=0,
        )
        for name in record.run.metrics
    }
    rows: list[dict[str, object]] = [
        {"Class": label.replace("_", " ")} | {name: f"{values[row]:.1f}" for name, values in columns.items()}
        for row, label in enumerate(record.run.data.classes)
    ]
    table(rows, f"Recorded: average precision in percent. {scope(record.run)}")


def level_table(record: Record) -> None:
    """Each MOP method's levels alone and together."""
    names = {"Level 1": "-level1", "Level 2": "-level2", "Level 3": "-level3", "Together": ""}
    metrics = record.run.metrics
    rows: list[dict[str, object]] = [
        {"Method": method}
        | {title: f"{metrics[method + suffix].accuracy:.1f}" for title, suffix in names.items()}
        | {"Together \N{MINUS SIGN} level 1": with_interval(difference(record, method, f"{method}-level1", "accuracy"))}
        for method in metrics
        if f"{method}-level1" in metrics
    ]
    table(rows, f"Recorded: accuracy in percent, and a gain with its 95% paired interval. {scope(record.run)}")


def partition_figure(record: Record, partitions: Sequence[int]) -> None:
    """Our Figure 3: the gain of absolute coding over `fv`, by the number of partitions."""
    gains = [difference(record, f"absolute-{count}", "fv") for count in partitions]
    estimates, lows, highs = np.transpose(gains)
    figure, (axes,) = panels(2.8)
    axes.vlines(partitions, lows, highs, color=COLOURS["absolute"])
    axes.plot(partitions, estimates, "o-", color=COLOURS["absolute"])
    axes.axhline(0, color=COLOURS["fv"], linewidth=1)
    axes.set(xlabel="Partitions", ylabel="Gain over fv (mAP)", xticks=partitions)
    alt = "; ".join(f"{count}: {with_interval(gain)}" for count, gain in zip(partitions, gains, strict=True))
    show(figure, f"Live: gains with 95% paired intervals. {scope(record.run)}", f"Gain by partitions. {alt}.")


def top_photographs(record: Record, dataset: Dataset, classes: int = 4, each: int = 5) -> None:
    """The test photographs that the record's last method ranks highest, for its first few classes."""
    method = [name for name in record.run.metrics if name in COLOURS][-1]
    ids, labels, scores = (record.by_split(name)[0] for name in ("ids", "labels", f"scores/{method}"))
    samples = {sample.id: sample for sample in dataset.samples}
    names = record.run.data.classes[:classes]
    figure, axes = panels(1.35 * len(names), len(names), each, subplot_kw={"xticks": [], "yticks": []})
    for column, row_of_axes in enumerate(axes.reshape(-1, each)):
        for panel, row in zip(row_of_axes, np.argsort(-scores[:, column]), strict=False):
            _, path, box = samples[ids[row]]
            image = open_image(path)
            panel.imshow((image.crop(grow(box, image.size)) if box else image).resize((160, 160)))
            right = labels[row, column] > 0
            panel.set_title("right" if right else "wrong", color=GREEN if right else RED, pad=2)
            panel.spines[:].set_visible(False)
        row_of_axes[0].set_ylabel(names[column].replace("_", "\n").replace("/", "\n"), parse_math=False)
    caption = f"Live: the test photographs that `{method}` ranks first. They are for research use. {scope(record.run)}"
    show(figure, caption, f"The {each} best-scored photographs for {', '.join(names)}, marked right or wrong.")


def describe_run(record: Record) -> None:
    """When, where and how long."""
    run = record.run
    say(
        f"Run on {run.date} from commit `{(run.commit or 'unknown')[:10]}` with seed {run.seed}, in "
        f"{run.seconds['total'] / 60:.0f} minutes on {plain(machine(run.hardware))}, "
        f"with the {run.network['engine']} engine."
    )
