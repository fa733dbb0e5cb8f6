"""A record's tables and figures as files, to take into a paper or a thesis. They are those of the book's pages."""

from pathlib import Path

import matplotlib
import pandas as pd

from replicate.experiments.records import Record
from replicate.reporting import class_figures, controls, paper_tables, results, sweep_figures
from replicate.reporting.claims import judge, paper_scores
from replicate.reporting.display import STYLE, Missing, Plot, markdown
from replicate.reporting.scope import scope, short_scope
from replicate.reporting.sentences import capitalised
from replicate.reporting.sources import published
from replicate.reporting.table_files import PACKAGES, as_csv, as_latex
from replicate.reporting.verdicts import KEY
from replicate.storage import check_new, new_files

GUIDE = "captions.md"
VERDICTS = f"## Verdicts\n\n{KEY}\n\nThese are one run's. The book's page of claims says what our verdicts depend on."
PRINT_STYLE = STYLE | {"pdf.fonttype": 42}  # publishers refuse the default Type 3 fonts


def tables_of(record: Record) -> dict[str, pd.DataFrame | Missing]:
    """By the name of its files, each table, or why the record cannot give it."""
    tables = {
        "scores": results.score_table(record),
        "differences": results.pair_table(record),
        "classes": results.class_table(record),
        "variants": results.variant_table(record),
        "controls": controls.scale_table(record),
        "box-controls": controls.box_table(record),
        "levels": results.level_table(record),
        "claims": results.claim_table(record),
    }
    dataset = record.run.experiment.dataset
    if paper_scores(record) and "table" in published(dataset):
        tables["earlier-work"] = paper_tables.comparison_table(dataset, record)
    return tables


def figures_of(record: Record) -> dict[str, Plot | Missing]:
    """By the name of its file, each figure, or why the record cannot give it."""
    return {
        "differences": results.method_figure(record),
        "claims": results.claim_figure(record),
        "confusions": class_figures.confusion_figure(record),
        "class-gains": class_figures.gain_figure(record),
        "box-sizes": class_figures.size_figure(record),
        "gain-by-size": controls.size_figure(record),
        "controls": controls.scale_figure(record),
        "partitions": sweep_figures.partition_figure(record),
        "components": sweep_figures.component_figure(record),
        "thresholds": sweep_figures.threshold_figure(record),
        "zooms": sweep_figures.cost_figure(record),
    }


def _for_print(caption: str, record: Record) -> str:
    """A file stands alone, so its caption has the whole scope. Only the book needs the word "Live" or "Recorded"."""
    text, labelled, _ = caption.partition(f" {short_scope(record.run)}.")
    if labelled:
        caption = f"{text} {scope(record.run)}"
    for kind in ("Live: ", "Recorded: "):
        before, found, after = caption.partition(kind)
        if found:
            return before + (after if after.startswith("mAP") else capitalised(after))
    return caption


def export_record(record: Record, out: Path) -> list[Path]:
    """Write every table as .csv and .tex and every figure as .pdf, and return the files.

    One more file holds their captions, and says what was left out and which option adds it. No file is replaced, and
    either all are written or none.
    """
    check_new(out / GUIDE)  # a second export to one folder is refused before the intervals are drawn
    captions, left_out = [], []
    with new_files(out) as staging, matplotlib.rc_context(PRINT_STYLE):
        for name, table in tables_of(record).items():
            if isinstance(table, Missing):
                left_out.append(f"- The table `{name}`. {markdown(table.reason)}")
                continue
            text, label = _for_print(table.attrs["caption"], record), f"tab:{record.run.experiment.dataset}-{name}"
            (staging / f"{name}.csv").write_text(as_csv(table), encoding="utf-8")
            (staging / f"{name}.tex").write_text(as_latex(table, text, label), encoding="utf-8")
            captions.append(f"- `{name}.csv`, `{name}.tex`. {markdown(text)}")
            captions += [f"  - {markdown(note)}" for note in table.attrs.get("notes", [])]
        for name, figure in figures_of(record).items():
            if isinstance(figure, Missing):
                left_out.append(f"- The figure `{name}`. {markdown(figure.reason)}")
                continue
            figure.savefig(staging / f"{name}.pdf", metadata={"CreationDate": None})
            captions.append(f"- `{name}.pdf`. {markdown(_for_print(figure.caption, record))}")

        lines = ["# Tables and figures", "", results.describe_run(record), "", f"The tables need `{PACKAGES}`.", ""]
        lines += [
            *captions,
            "",
            *([VERDICTS, ""] if judge(record) else []),
            "## Left out",
            "",
            *(left_out or ["Nothing."]),
        ]
        (staging / GUIDE).write_text("\n".join(lines) + "\n", encoding="utf-8")
        names = sorted(path.name for path in staging.iterdir())
    return [out / name for name in names]
