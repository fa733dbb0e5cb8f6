"""The papers' claims, and the rule that judges them. The rule was fixed before any run."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import NDArray

from replicate.evaluation.bootstrap import Interval, resampled
from replicate.experiments.records import Record
from replicate.reporting.sources import published

SMALLEST_TEST_SET = 200


class Claim(NamedTuple):
    """`better` beats `worse`. Where `worse` is a control of ours, `in_paper` is the row that it stands for."""

    text: str
    better: str
    worse: str
    in_paper: str | None = None


class Finding(NamedTuple):
    """A claim with the paper's gain, ours if the record has both its methods, and the verdict."""

    claim: Claim
    paper: float
    ours: Interval | None
    verdict: str


CLAIMS = {
    "stanford40": (
        Claim("Absolute scale coding beats scale-invariant coding", "absolute", "fv"),
        Claim("Relative scale coding beats scale-invariant coding", "relative", "fv"),
        Claim("Relative beats absolute", "relative", "absolute"),
        Claim("Scale-invariant coding beats the FC feature", "fv", "fc"),
        Claim("A spatial pyramid beats scale-invariant coding", "fv-sp", "fv"),
        Claim("Absolute coding beats the spatial pyramid", "absolute", "fv-sp"),
        Claim("Fusion adds to relative coding", "fused", "relative"),
    ),
    "sun397": (
        Claim("Sharing the convolutions costs accuracy", "mop-patches", "mop-spp"),
        Claim(
            "The pyramid wins it back, against one level trained alike",
            "mop-spp-multi",
            "mop-spp-trained",
            in_paper="mop-spp",
        ),
        Claim("The pyramid beats patch-by-patch MOP", "mop-spp-multi", "mop-patches"),
    ),
}


@functools.lru_cache(maxsize=256)
def _resampled(record: Record, variant: str, measure: str) -> NDArray:
    labels, scores, images = map(record.by_split, ("labels", f"scores/{variant}", "images"))
    return resampled(measure, labels, scores, images)


def score(record: Record, variant: str, measure: str = "map") -> Interval:
    """A variant's mAP or accuracy, with its 95% interval."""
    return Interval.of(_resampled(record, variant, measure))


def difference(record: Record, first: str, second: str, measure: str = "map") -> Interval:
    """`first` minus `second`, with its 95% paired interval."""
    return Interval.of(_resampled(record, first, measure) - _resampled(record, second, measure))


def verdict(gain: Interval, paper_gain: float, test_samples: int) -> str:
    """On a claim that one method beats another, from the interval of their difference."""
    if test_samples < SMALLEST_TEST_SET:
        return "no verdict"
    if gain.low > 0:
        return "reproduced"
    return "not reproduced" if gain.high < max(paper_gain, 0) else "inconclusive"


def judge(record: Record) -> Sequence[Finding]:
    """Each claim on the record's data set."""
    dataset = record.run.experiment.dataset
    paper = published(dataset)
    findings = []
    for claim in CLAIMS[dataset]:
        theirs = paper["scores"][claim.better] - paper["scores"][claim.in_paper or claim.worse]
        if {claim.better, claim.worse} <= set(record.run.metrics):
            ours = difference(record, claim.better, claim.worse, paper["measure"])
            findings.append(Finding(claim, theirs, ours, verdict(ours, theirs, record.counts.test)))
        else:
            findings.append(Finding(claim, theirs, None, "not tested"))
    return findings
