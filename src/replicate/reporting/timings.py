"""Sentences, tables and figures from the benchmarks' measurements."""

from typing import Any

from replicate.reporting.display import BLUE, panels, plain, say, show, table
from replicate.reporting.scope import machine
from replicate.reporting.sources import published

Measurement = dict[str, Any]


def _where(measurement: Measurement) -> str:
    return f"on {plain(machine(measurement['hardware']))}"


def network_pass(measurement: Measurement) -> None:
    """From benchmarks/network_pass.py."""
    seconds = measurement["seconds"]
    slowest = seconds["plain torchvision loop"]
    say(
        f"The Winograd engine has **{slowest / seconds['winograd engine']:.1f} times** the throughput of a plain "
        f"torchvision loop. Its feature maps are within {measurement['error']:.0e} of torch's, in relative L2 error."
    )
    rows: list[dict[str, object]] = [
        {"Engine": name, "GFLOP/s": f"{measurement['flop'] / spent / 1e9:.0f}", "Speed-up": f"{slowest / spent:.1f}"}
        for name, spent in sorted(seconds.items(), key=lambda item: item[1])
    ]
    caption = (
        f"Recorded: VGG-16 on {measurement['samples']} Stanford-40 crops at seven scales, decoding and resizing "
        f"included, {_where(measurement)}. Operations are counted as a direct convolution would need them."
    )
    table(rows, caption)


def memory(measurement: Measurement) -> None:
    """From benchmarks/memory.py."""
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
    caption = f"Recorded: VGG-16, the other crops at scale 0.8, {_where(measurement)}."
    show(figure, caption, f"Memory after each crop, from {first} GB at the first to {last} GB at the last.")


def speed_up(measurement: Measurement) -> float:
    """Of `mop-spp` over `mop-patches`, from benchmarks/mop_speed.py."""
    return measurement["seconds"]["mop-patches"] / measurement["seconds"]["mop-spp"]


def mop_speed(measurement: Measurement) -> None:
    """The speed-up, and why it is not the paper's."""
    seconds, flop, paper = measurement["seconds"], measurement["flop"], published("sun397")["seconds"]
    rows: list[dict[str, object]] = [
        {
            "Method": method,
            "Paper (s)": str(paper.get(method, "")),
            "Ours (s)": f"{seconds[method]:.2f}",
            "Our speed-up": f"{seconds['mop-patches'] / seconds[method]:.1f}",
        }
        for method in ("mop-patches", "mop-spp", "mop-spp-multi")
    ]
    caption = (
        f"Recorded: seconds for one image's patch features, over {measurement['samples']} images, with VGG-16 and "
        f"the {measurement['engine']} engine {_where(measurement)}. The paper's are for ZF-5 on a GPU, and it does "
        "not say which of its two networks it timed."
    )
    table(rows, caption)
    patches, shared, head = flop["patch convolutions"], flop["shared convolutions"], flop["head"]
    say(
        f"We measure **{speed_up(measurement):.1f} times**, where the paper's times give "
        f"{paper['mop-patches'] / paper['mop-spp']:.0f}. The arithmetic sets a limit. The patches, each at 224 x 224, "
        f"have {patches / shared:.1f} times the pixels of one 480 x 480 image, whatever the network. The fully "
        f"connected layers run once a patch on either route, which leaves {(patches + head) / (shared + head):.1f} "
        f"for VGG-16. Winograd's saving applies to the convolutions alone, so pooling and those layers take "
        f"{1 - seconds['shared convolutions alone'] / seconds['mop-spp']:.0%} of `mop-spp`'s time. A factor of 20 "
        "therefore needs a cost for each patch beyond its arithmetic, such as cropping on the CPU or calling a GPU "
        "one small patch at a time. The paper does not say how its baseline was run."
    )


def mop_full_size(measurement: Measurement) -> None:
    """From benchmarks/mop_full_size.py."""
    say(
        f"On generated features for {measurement['train']:,} training and as many test images, all that follows the "
        f"network takes **{sum(measurement['seconds'].values()) / 60:.0f} minutes** and peaks at "
        f"**{measurement['peak']:.1f} GB**."
    )
    rows: list[dict[str, object]] = [{"Stage": stage, "Seconds": s} for stage, s in measurement["seconds"].items()]
    table(rows, f"Recorded, on generated features: one partition of one method, {_where(measurement)}.")
