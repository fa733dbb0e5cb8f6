"""The speed page's sentences, tables and figures, from the measurements in results/benchmarks/."""

from typing import Any

import numpy as np

from replicate.experiments.settings import PROFILES
from replicate.reporting.display import BLUE, GREY, panels, plain, say, show, table
from replicate.reporting.scope import machine
from replicate.reporting.sources import measured

EAGER = "torchvision, eager"


def benchmark(name: str) -> dict[str, Any]:
    """What `benchmarks/NAME.py` recorded."""
    return measured(f"benchmarks/{name}")


def where(measurement: dict[str, Any]) -> str:
    """Such as "on 2 threads of an Intel Xeon"."""
    return f"on {plain(machine(measurement['hardware']))}"


def _best_other(seconds: dict[str, float]) -> str:
    return min((name for name in seconds if not name.startswith("ours")), key=seconds.__getitem__)


def summary() -> None:
    """Each stage against what a user would write or pick instead."""
    network, fisher = (benchmark(name)["seconds"] for name in ("network-pass", "fisher-encoding"))
    solvers, runs = benchmark("svms")["solvers"], benchmark("whole-run")["runs"]
    svms, whole = ({name: each["seconds"] for name, each in group.items()} for group in (solvers, runs))
    stages = [
        ("Network pass", network, EAGER),
        ("Network pass", network, _best_other(network)),
        ("Fisher encoding", fisher, _best_other(fisher)),
        ("SVMs", svms, "LinearSVC"),
        ("Whole run, from an empty cache", whole, "plain script"),
    ]
    rows: list[dict[str, object]] = [
        {"Stage": stage, "Beside": other, "Speed-up": f"{seconds[other] / seconds['ours']:.1f}"}
        for stage, seconds, other in stages
    ]
    table(rows, f"Recorded: our defaults, side by side with the other, {where(benchmark('network-pass'))}.")


def network_pass() -> None:
    """Every engine."""
    measurement = benchmark("network-pass")
    rates = {name: measurement["flop"] / spent / 1e9 for name, spent in measurement["seconds"].items()}
    names = sorted(rates, key=rates.__getitem__)
    figure, (axes,) = panels(0.8 + 0.3 * len(names))
    bars = axes.barh(names, [rates[name] for name in names], color=[BLUE if "ours" in name else GREY for name in names])
    axes.bar_label(bars, [f" {rates[name]:.0f} ({rates[name] / rates[EAGER]:.1f} times)" for name in names])
    axes.set(xlabel="GFLOP/s, counted as a direct convolution would need them", xlim=(0, 1.4 * max(rates.values())))
    caption = (
        f"Recorded: VGG-16 on {measurement['samples']} Stanford-40 crops at seven scales, decoding and resizing "
        f"included, {where(measurement)}."
    )
    show(figure, caption, "Throughput in GFLOP/s: " + "; ".join(f"{name} {rates[name]:.0f}" for name in names) + ".")
    done, peak = measurement["winograd_flop"] / measurement["seconds"]["ours"], measurement["product_rate"]
    eager = rates[EAGER] * 1e9 / peak
    say(
        f"Our products alone come to {done / 1e9:.0f} GFLOP/s, which is **{done / peak:.0%}** of the {peak / 1e9:.0f} "
        f"that a large matrix product reaches on this machine. Eager torchvision reaches {eager:.0%}. "
        f"Our feature maps are within {measurement['error']:.0e} of torch's, in relative L2 error."
    )


def precision() -> None:
    """What the 16-bit modes do to the Fisher vectors."""
    measurement = benchmark("precision")
    rows: list[dict[str, object]] = [
        {"Precision": name, "Vector": method, "Median": f"{np.median(values):.4f}", "Worst": f"{min(values):.4f}"}
        for name, methods in measurement["cosines"].items()
        for method, values in methods.items()
    ]
    table(
        rows, f"Recorded: cosine with the float32 vector, over {measurement['samples']} Stanford-40 crops, with VGG-16."
    )


def fisher_encoding() -> None:
    """Three encoders."""
    measurement = benchmark("fisher-encoding")
    rows: list[dict[str, object]] = [
        {"Encoder": name, "Milliseconds": f"{1000 * spent:.0f}"} for name, spent in measurement["seconds"].items()
    ]
    caption = (
        f"Recorded: one vector from {measurement['descriptors']:,} real descriptors and 16 components, "
        f"{where(measurement)}. Ours has a cosine of {measurement['cosine']:.4f} with VLFeat's."
    )
    table(rows, caption)


def _side_by_side(runs: dict[str, dict[str, Any]], caption: str) -> None:
    rows: list[dict[str, object]] = [
        {"": name, "Seconds": f"{each['seconds']:.1f}", "Peak (GB)": f"{each['peak']:.1f}", "mAP": f"{each['map']:.2f}"}
        for name, each in runs.items()
    ]
    table(rows, caption)


def svms() -> None:
    """Two solvers."""
    sizes = benchmark("svms")
    caption = (
        f"Recorded: {sizes['classes']} SVMs on {sizes['train']} Stanford-40 vectors of {sizes['dimensions']:,} "
        f"dimensions, tested on {sizes['test']}, {where(sizes)}. The vectors are from VGG-16 at three small zooms, so "
        "their mAP only compares the solvers. LinearSVC uses one core."
    )
    _side_by_side(sizes["solvers"], caption)


def whole_run() -> None:
    """From nothing, and from a full cache."""
    cold, warm = benchmark("whole-run"), benchmark("new-thresholds")
    caption = (
        f"Recorded: three codings of {cold['samples']} Stanford-40 persons at the `cpu` profile, {where(cold)}. "
        "The mAP is absolute coding's, on too few persons to be a result."
    )
    _side_by_side(cold["runs"], caption)
    say(
        f"Once a pass over Willow at 21 scales is in the cache, the whole command for both codings with new thresholds "
        f"takes **{np.median(warm['seconds']):.0f} seconds**, {where(warm)}. That cache was filled at a tenth of the "
        "paper's zooms, which gives as many entries, of the same size."
    )


def phone_photographs() -> None:
    """`replicate evaluate` with its defaults."""
    run = benchmark("phone-photographs")
    say(
        f"With its defaults and an empty cache, `replicate evaluate` takes **{run['seconds'] / 60:.1f} minutes** and "
        f"{run['disk'] / 1e6:.0f} MB of cache for {run['samples']} generated JPEGs of 12 megapixels, {where(run)}. "
        f'Beforehand, `replicate check` said: "{run["estimate"]}"'
    )


def scaling() -> None:
    """Ten times the samples, and the dry run's estimates."""
    measurement = benchmark("scaling")
    few, many, *_ = measurement["runs"].values()
    growth = {
        stage: many["stages"][stage] / few["stages"][stage] for stage in ("network: descriptors", "coding and SVMs")
    }
    say(
        f"From {few['samples']} to {many['samples']} samples, the network pass takes "
        f"{growth['network: descriptors']:.1f} times as long, and its peak goes from {few['pass_peak']:.2f} to "
        f"{many['pass_peak']:.2f} GB. Coding and SVMs take {growth['coding and SVMs']:.0f} times as long, with a Gram "
        f"matrix of {(many['samples'] / few['samples']) ** 2:.0f} times the entries."
    )
    columns = {"Seconds": ("seconds", 1, ".0f"), "Peak (GB)": ("peak", 1, ".1f"), "Cache (MB)": ("disk", 1000, ".0f")}
    rows: list[dict[str, object]] = [
        {"Run": name, "Samples": run["samples"]}
        | {
            title: f"{unit * run[key]:{form}} ({unit * run['estimate'][key]:{form}})"
            for title, (key, unit, form) in columns.items()
        }
        for name, run in measurement["runs"].items()
    ]
    table(rows, f"Recorded: VGG-16 on Stanford-40 {where(measurement)}, with the dry run's estimate in brackets.")


def memory() -> None:
    """Over many crop shapes."""
    measurement = benchmark("memory")
    say(
        f"Over {measurement['shapes']} crop shapes, with one as large as Stanford-40's largest at scale 2.5 on "
        f"every thread at once, memory peaks at **{measurement['peak']:.1f} GB**."
    )
    figure, (axes,) = panels(2.3)
    axes.plot(measurement["resident"], color=BLUE)
    axes.axvline(measurement["largest_at"], color="black", linewidth=0.8, linestyle=":", label="the largest crop")
    axes.set(xlabel="Crops done", ylabel="Resident memory (GB)", ylim=(0, 1.2 * measurement["peak"]))
    axes.legend(frameon=False, loc="lower right")
    first, last = measurement["resident"][0], measurement["resident"][-1]
    caption = f"Recorded: VGG-16, the other crops at scale 0.8, {where(measurement)}."
    show(figure, caption, f"Memory after each crop, from {first} GB at the first to {last} GB at the last.")


def projection(persons_a_second: int = 16) -> None:
    """What a GPU would have to reach."""
    measurement = benchmark("network-pass")
    paper, cpu = (np.square(PROFILES[name]["scales"]).sum() for name in ("paper", "cpu"))
    each = measurement["flop"] / measurement["samples"] * paper / cpu / 1e12
    say(
        f"The benchmark's persons would cost {each:.1f} TFLOP each with VGG-16 at the paper's 21 scales. All of "
        f"Stanford-40 in ten minutes is {persons_a_second} a second, or {persons_a_second * each:.0f} TFLOP/s."
    )
