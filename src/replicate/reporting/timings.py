"""Sentences and tables from the benchmarks of MOP."""

from typing import Any

from replicate.reporting.display import say, table
from replicate.reporting.sources import published
from replicate.reporting.speed import where

Measurement = dict[str, Any]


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
        f"the {measurement['engine']} engine {where(measurement)}. The paper's are for ZF-5 on a GPU, and it does "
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
    table(rows, f"Recorded, on generated features: one partition of one method, {where(measurement)}.")
