"""The papers' claims, and what a record finds on each. The rules that judge them are in `verdicts.py`."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from replicate.datasets import BENCHMARKS
from replicate.evaluation.bootstrap import Interval, mean_interval
from replicate.evaluation.intervals import Sampling
from replicate.experiments.methods import METHODS
from replicate.experiments.records import Record
from replicate.experiments.sampling import CachedSampling
from replicate.experiments.sweeps import MORE_SEEDS
from replicate.reporting import verdicts
from replicate.reporting.names import in_words
from replicate.reporting.readings import Outcome, readings_of
from replicate.reporting.scope import is_benchmark, only_small_zooms, short_scope, with_zooms
from replicate.reporting.sources import index, measured, our_runs, published, recorded, records_of
from replicate.reporting.verdicts import DECISIVE, NEGLIGIBLE, SMALLEST_TEST_SET, Trial

# A method whose point is a layer that we train, and the one trained alike without it. If their scores correlate this
# closely, the training never put the layer to use.
TRAINED_ALIKE = {"mop-spp-multi": "mop-spp-trained"}
SAME_SCORES = 0.99
PLUS = " + "


class Claim(NamedTuple):
    """`better` beats `worse`. Where `worse` is a control of ours, `in_paper` is the row that it stands for."""

    text: str
    better: str
    worse: str
    in_paper: str | None = None


class Plateau(NamedTuple):
    """No variant `PREFIX + N` with N past `setting` gains on `base`. N may be a `field` of the vocabulary."""

    text: str
    prefix: str
    setting: int
    base: str
    field: str | None = None


@dataclass(frozen=True)
class Finding:
    """What a record shows of a claim. `paper` is the paper's gain, and `expected` that gain at the record's errors.

    `ours` is None if the record lacks a method. `why` is a sentence on why the claim is undecided, where it is.
    """

    claim: Claim
    paper: float
    ours: Interval | None
    verdict: str
    record: Record
    expected: float
    why: str = ""
    plateau: Plateau | None = None

    @property
    def size(self) -> str:
        """Our gain is "smaller", "larger" or "as in the paper". Empty unless the claim is of a gain, and decided."""
        if not self.ours or self.plateau or self.verdict not in DECISIVE:
            return ""
        return verdicts.size(self.ours, self.expected)

    @property
    def power(self) -> float | None:
        """The chance, from 0 to 1, that this run would show the expected gain. For a plateau, a gain of 1 mAP."""
        if not self.ours:
            return None
        return verdicts.power(self.ours, NEGLIGIBLE if self.plateau else self.expected)

    @functools.cached_property
    def trials(self) -> list[Trial]:
        """The claim's other tests. They take seconds each on a large record."""
        return _trials(self) if self.ours else []

    @property
    def robustness(self) -> str:
        """Such as "depends on the reading". Empty unless the claim is decided."""
        return verdicts.robustness(self.verdict, self.trials) if self.verdict in DECISIVE else ""


class Invariance(NamedTuple):
    """MOP's pooled levels against its global one, when the picture changes.

    `steadier` is how much less they move, in percent of the distance to another image. `accuracy_kept` is how many
    points less accuracy is lost with them.
    """

    steadier: Interval
    accuracy_kept: Interval
    images: int
    verdict: str


class Portion(NamedTuple):
    """Some test samples and classes of a record with one split."""

    rows: tuple[int, ...]
    columns: tuple[int, ...]


PERSON_CLAIMS = (
    Claim("Absolute coding beats scale-invariant coding", "absolute", "fv"),
    Claim("Relative coding beats scale-invariant coding", "relative", "fv"),
    Claim("Relative beats absolute", "relative", "absolute"),
    Claim("Scale-invariant coding beats the FC feature", "fv", "fc"),
    Claim("A spatial pyramid beats scale-invariant coding", "fv-sp", "fv"),
    Claim("Absolute coding beats the spatial pyramid", "absolute", "fv-sp"),
    Claim("Fusion adds to relative coding", "fused", "relative"),
    Claim("Scale-invariant coding beats MOP", "fv", "mop"),
    Claim("Absolute coding beats MOP", "absolute", "mop"),
    Claim("Fusion beats MOP", "fused", "mop"),
)
PERSON_DATASETS = ("willow", "voc2010", "voc2012", "stanford40", "hat27")
CLAIMS = dict.fromkeys(PERSON_DATASETS, PERSON_CLAIMS) | {
    "mit67": (
        Claim("On scenes, absolute coding beats scale-invariant coding", "absolute", "fv"),
        Claim("On scenes, the FC feature adds to absolute coding", "fused", "absolute"),
    ),
    "sun397": (
        Claim("One shared pass is less accurate than a pass for each patch", "mop-patches", "mop-spp"),
        Claim("A pyramid of bins beats one level, trained alike", "mop-spp-multi", "mop-spp-trained", "mop-spp"),
        Claim("A shared pass with a pyramid beats a pass for each patch", "mop-spp-multi", "mop-patches"),
    ),
}
PLATEAUS = (
    Plateau("No gain past 3 groups of zooms", "absolute-", 3, "absolute-3"),
    Plateau("No gain past 16 components", "relative-k", 16, "relative", "components"),
    Plateau("No gain past 100 descriptors an image", "relative-d", 100, "relative", "descriptors"),
)


def has(record: Record, *variants: str) -> bool:
    """Whether the record has the scores of all these variants."""
    return set(variants) <= set(record.with_scores)


def has_metrics(record: Record, *variants: str) -> bool:
    """Whether it has at least their metrics, as a thinned record does."""
    return set(variants) <= set(record.run.metrics)


def paper_scores(record: Record) -> dict[str, float]:
    """By method, what the paper reports on the record's data set. Nothing, for a user's own or generated data."""
    return published(record.run.experiment.dataset)["scores"] if is_benchmark(record.run.data) else {}


def measure_of(record: Record) -> str:
    """The one that the paper uses on the record's data set, or else mAP."""
    return published(record.run.experiment.dataset)["measure"] if is_benchmark(record.run.data) else "map"


def numbered(record: Record, prefix: str) -> dict[float, str]:
    """The record's variants `PREFIX + N`, by rising N."""
    found = (re.fullmatch(re.escape(prefix) + r"(\d+(?:\.\d+)?)", name) for name in record.run.metrics)
    return dict(sorted((float(match[1]), match[0]) for match in found if match))


@functools.lru_cache(maxsize=16)
def _sampling(record: Record, portion: Portion) -> Sampling:
    labels, images = record.arrays["1/labels"], record.arrays["1/images"]
    return CachedSampling([labels[np.ix_(*portion)]], [images[list(portion.rows)]])


def difference(
    record: Record, first: str, second: str | Sequence[str], measure: str = "map", portion: Portion | None = None
) -> Interval:
    """`first` minus `second`, or minus the mean of several, with its 95% paired interval. "a + b" sums two's scores."""
    if isinstance(second, str) and not portion and has(record, first, second):
        return record.gain(first, second, measure)
    names = [first, second] if isinstance(second, str) else [first, *second]
    scores = [record.summed_scores(name.split(PLUS)) for name in names]
    if not portion:
        return record.sampling.gain(measure, *scores)
    return _sampling(record, portion).gain(measure, *([splits[0][np.ix_(*portion)]] for splits in scores))


def over_seeds(record: Record, first: str, second: str) -> list[float]:
    """`first` minus `second` in mAP, under each draw of the vocabulary. Empty if the record has only one."""
    if not _has_vocabulary(first) and not _has_vocabulary(second):
        return []
    gains = []
    for suffix in ("", *(f"-seed{seed}" for seed in MORE_SEEDS)):
        pair = [name + suffix if _has_vocabulary(name) else name for name in (first, second)]
        if not has_metrics(record, *pair):
            return []
        gains.append(record.run.metrics[pair[0]].map - record.run.metrics[pair[1]].map)
    return gains


def _has_vocabulary(variant: str) -> bool:
    return variant not in METHODS or METHODS[variant].coder not in ("pooled", "mop")


def claims_on(dataset: str) -> dict[Claim, dict[str, float]]:
    """Each claim that a data set can test, with the paper's scores. A stand-in borrows other sets' claims."""
    papers = published(dataset).get("stands_for", [dataset])
    return {claim: published(name)["scores"] for name in papers for claim in CLAIMS[name]}


def judge(record: Record) -> Sequence[Finding]:
    """Each claim on the record's data set, that one method beats another. The papers make none on other data."""
    if not is_benchmark(record.run.data):
        return []
    return [judge_claim(record, claim) for claim in claims_on(record.run.experiment.dataset)]


def judge_claim(record: Record, claim: Claim) -> Finding:
    """One of `claims_on` the record's data set."""
    paper, expected = _gains(record, claim)
    if not has(record, claim.better, claim.worse):
        return Finding(claim, paper, None, "not tested", record, expected, "The run lacks one of the two methods.")
    ours = record.gain(claim.better, claim.worse, measure_of(record))
    found = verdicts.verdict(ours, expected, record.counts.test)
    if found == "no verdict":
        why = f"{record.counts.test} test samples are too few: a verdict needs {SMALLEST_TEST_SET}."
    elif why := _barely_trained(record, claim.better):
        found = "not tested"
    elif found not in DECISIVE:
        why = f"The run's chance of showing a gain of {expected:.2f} points was {verdicts.power(ours, expected):.0%}."
    return Finding(claim, paper, ours, found, record, expected, why)


def _gains(record: Record, claim: Claim) -> tuple[float, float]:
    """The paper's gain, and what it leads us to expect of this record."""
    scores = claims_on(record.run.experiment.dataset)[claim]
    theirs = scores[claim.in_paper or claim.worse]
    gain = scores[claim.better] - theirs
    if not has(record, claim.worse):
        return gain, gain
    return gain, verdicts.expected_gain(gain, theirs, getattr(record.run.metrics[claim.worse], measure_of(record)))


def _barely_trained(record: Record, method: str) -> str:
    """Why the record cannot test a trained method, or nothing if it can."""
    if method not in TRAINED_ALIKE or not has(record, method, TRAINED_ALIKE[method]):
        return ""
    own, control = (np.concatenate(record.scores(name), dtype=float) for name in (method, TRAINED_ALIKE[method]))
    correlation = np.corrcoef(own.ravel(), control.ravel())[0, 1]
    if correlation < SAME_SCORES:
        return ""
    disagreements = np.sum(own.argmax(axis=1) != control.argmax(axis=1))
    return (
        f"Our head with a pyramid barely differs from the one without: their scores correlate at {correlation:.3f}, "
        f"and they disagree on {disagreements} of {len(own):,} images."
    )


def judge_plateau(record: Record, plateau: Plateau) -> Finding | None:
    """The claim must hold for every larger setting, so it is judged on the one that speaks most against it.

    Our thinned records keep that one's scores.
    """
    settings = numbered(record, plateau.prefix).items()
    larger = [name for setting, name in settings if setting > plateau.setting and has(record, name)]
    if not larger or not has(record, plateau.base):
        return None
    vocabulary = record.run.experiment.variants[plateau.base].vocabulary
    if plateau.field and getattr(vocabulary, plateau.field) != plateau.setting:
        return None  # the run was given another setting, so it has no base for this claim
    gains = {name: difference(record, name, plateau.base) for name in larger}
    name = max(gains, key=lambda name: (gains[name].low > NEGLIGIBLE, gains[name].high))
    found = verdicts.plateau_verdict(gains[name], record.counts.test)
    return Finding(Claim(plateau.text, name, plateau.base), 0, gains[name], found, record, 0, plateau=plateau)


def invariance() -> Invariance:
    """Li and Zhou's motive, as a mean over the shifts, turns and zooms that we recorded."""
    features = measured("sun397-sample-invariance")["features"]
    # Each is in percent, (changes, images), and the first change is none.
    moved = {name: 100 * np.array(feature["moved"]) for name, feature in features.items()}
    gained = 100 * np.subtract(features["all levels"]["correct"], features["level 1"]["correct"])
    steadier = mean_interval((moved["level 1"] - (moved["level 2"] + moved["level 3"]) / 2)[1:].mean(axis=0))
    images = gained.shape[1]
    kept = mean_interval((gained[1:] - gained[0]).mean(axis=0))
    return Invariance(steadier, kept, images, verdicts.direction(steadier, 0, images))


def _network(record: Record) -> str:
    return record.run.network["architecture"]


def records_for(claim: Claim | Plateau) -> list[Record]:
    """Those on a data set that can test the claim: of the paper's protocol, the largest first, then other networks'."""
    if isinstance(claim, Plateau):
        fitting = list(PERSON_DATASETS)
        # A sweep of the vocabulary may have shared its pass with another reading.
        swept = [recorded(name) for name in our_runs("reading")]
    else:
        fitting, swept = [name for name in BENCHMARKS if claim in claims_on(name)], []
    main = [record for name in fitting for record in records_of(name)] + swept
    main.sort(key=lambda record: -record.counts.test)
    return main + [recorded(name) for name in our_runs("network") if index()[name].data in fitting]


def main_finding(claim: Claim | Plateau) -> Finding | None:
    """On the largest record that tests the claim."""
    findings = (_judged(record, claim) for record in records_for(claim))
    return next((found for found in findings if found and found.ours), None)


def _judged(record: Record, claim: Claim | Plateau) -> Finding | None:
    return judge_plateau(record, claim) if isinstance(claim, Plateau) else judge_claim(record, claim)


def _trials(finding: Finding) -> list[Trial]:
    own, trials = finding.record, []
    readings = _other_readings(finding.claim) if finding.claim in PERSON_CLAIMS else []
    verdicts_by_cause = {(trial.varies, trial.dataset, trial.verdict) for trial in readings}
    # One record speaks for a data set and a network, since a sample of it is no further test.
    seen = {(own.run.experiment.dataset, _network(own))}
    for record in records_for(finding.plateau or finding.claim):
        dataset = record.run.experiment.dataset
        if (dataset, _network(record)) in seen:
            continue
        other = _judged(record, finding.plateau or finding.claim)
        if other and other.ours:
            seen.add((dataset, _network(record)))
            varies = "data set" if _network(record) == _network(own) else "network"
            where = with_zooms(record.run) if finding.claim in PERSON_CLAIMS else short_scope(record.run)
            # Without large zooms the main network may give this verdict too, and then the other is not to blame.
            if only_small_zooms(record.run) and ("zooms", dataset, other.verdict) in verdicts_by_cause:
                varies = "zooms"
            trials.append(Trial(varies, dataset, where, other.ours, other.verdict))
    return trials + (_other_codings(own, finding.plateau) if finding.plateau else readings)


def judge_readings(claim: Claim, records: Sequence[Record] | None = None) -> list[tuple[Outcome, str]]:
    """A claim's outcome and verdict under each reading, by default on our records.

    The papers claim no gain on a user's own data, so there only a loss counts against it.
    """
    judged = []
    for outcome in readings_of(claim.better, claim.worse, records):
        record = outcome.record
        if is_benchmark(record.run.data) and claim in claims_on(record.run.experiment.dataset):
            judged.append((outcome, verdicts.verdict(outcome.gain, _gains(record, claim)[1], record.counts.test)))
        else:
            judged.append((outcome, verdicts.direction(outcome.gain, 0, record.counts.test)))
    return judged


def _other_readings(claim: Claim) -> list[Trial]:
    trials, base_verdict = {}, ""  # by their words, since two records may repeat our reading at the same zooms
    for (record, reading, gain, is_base), found in judge_readings(claim):
        experiment = record.run.experiment
        if is_base:  # it comes before the record's other readings
            base_verdict = found
            if any(main.run.experiment.scales == experiment.scales for main in records_of(experiment.dataset)[:1]):
                continue  # the main record's own test again
        # Some records have fewer zooms. A reading is to blame only for a verdict that they do not give without it.
        undecided_without_large_zooms = only_small_zooms(record.run) and base_verdict not in DECISIVE
        varies = "zooms" if found == base_verdict or undecided_without_large_zooms else "reading"
        where = f"{with_zooms(record.run)}, {reading}"
        trials[where] = Trial(varies, experiment.dataset, where, gain, found)
    return list(trials.values())


def _other_codings(record: Record, plateau: Plateau) -> list[Trial]:
    """The paper varies its vocabulary under relative coding alone, but then uses it for all three."""
    trials = []
    for coding in ("fv", "absolute") if plateau.field else ():
        varied = plateau._replace(prefix=plateau.prefix.replace(plateau.base, coding), base=coding)
        if (found := judge_plateau(record, varied)) and found.ours:
            where = f"{short_scope(record.run)}, with {in_words(coding)}"
            trials.append(Trial("coding", record.run.experiment.dataset, where, found.ours, found.verdict))
    return trials
