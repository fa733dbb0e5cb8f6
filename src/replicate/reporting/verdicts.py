"""From an interval to a verdict, with its size, power and robustness. book/departures.md gives the rules in words.

The rule for the direction was fixed before any run. The rest was added after the first results.
"""

from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import ndtr

from replicate.evaluation.bootstrap import Interval
from replicate.evaluation.intervals import Z
from replicate.reporting.sentences import listed

SMALLEST_TEST_SET = 200
NEGLIGIBLE = 1.0  # mAP, for a claim of no further gain
FAR = 2  # our scores are far from the paper's when one has this many times the other's errors
LEAST_POWER = 0.5
DECISIVE = ("reproduced", "not reproduced")
KEY = f"""\
Most claims say that one method beats another, and are judged on the 95% interval of that gain.

- **Reproduced:** the interval lies above zero. For a claim of no further gain, it lies below {NEGLIGIBLE:g} point.
- **Not reproduced:** it does not, and it rules out what the paper claims.
- **Inconclusive:** it allows both the paper's claim and its failure.
- **Not tested:** our run could hardly have shown the effect, even if it is real.
- **No verdict:** the test set has under {SMALLEST_TEST_SET} samples."""


class Trial(NamedTuple):
    """A further test of a claim. `varies` is what it changes, such as "data set", "network" or "reading"."""

    varies: str
    dataset: str
    where: str
    gain: Interval
    verdict: str


def expected_gain(paper_gain: float, paper_baseline: float, our_baseline: float) -> float:
    """The paper's gain or, where our baseline is far from its own, the same share of our errors. All in percent."""
    errors = (100 - our_baseline) / (100 - paper_baseline)
    return paper_gain if 1 / FAR < errors < FAR else paper_gain * errors


def power(gain: Interval, true_gain: float) -> float:
    """The chance that an interval as wide as `gain` would lie above zero, if the gain were in truth `true_gain`."""
    standard_error = (gain.high - gain.low) / (2 * Z)
    return float(ndtr(true_gain / standard_error - Z))


def direction(gain: Interval, paper_gain: float, test_samples: int) -> str:
    """The rule as it was first fixed, on a claim that one method beats another."""
    if test_samples < SMALLEST_TEST_SET:
        return "no verdict"
    if gain.low > 0:
        return "reproduced"
    return "not reproduced" if gain.high < max(paper_gain, 0) else "inconclusive"


def verdict(gain: Interval, expected: float, test_samples: int) -> str:
    """`direction`, but a run that tells nothing and was unlikely to show the `expected` gain has not tested it."""
    found = direction(gain, expected, test_samples)
    return "not tested" if found == "inconclusive" and power(gain, expected) < LEAST_POWER else found


def plateau_verdict(gain: Interval, test_samples: int) -> str:
    """On a claim that a larger setting gains nothing, from the interval of its gain."""
    if test_samples < SMALLEST_TEST_SET:
        return "no verdict"
    if gain.high < NEGLIGIBLE:
        return "reproduced"
    return "not reproduced" if gain.low > NEGLIGIBLE else "inconclusive"


def size(gain: Interval, expected: float) -> str:
    """Our gain against the one that the paper leads us to expect."""
    if gain.high < expected:
        return "smaller"
    return "larger" if gain.low > expected else "as in the paper"


def robustness(found: str, trials: Sequence[Trial]) -> str:
    """Whether the verdict `found` holds in the other trials, and if not, what it depends on."""
    if found not in DECISIVE:
        return ""
    if against := [trial for trial in trials if {found, trial.verdict} == set(DECISIVE)]:
        # Where another data set already disagrees, a reading or a network on it is not what turned the verdict.
        turned = {trial.dataset for trial in against if trial.varies == "data set"}
        causes = dict.fromkeys("data set" if trial.dataset in turned else trial.varies for trial in against)
        return "depends on " + listed([f"the {cause}" for cause in causes])
    if not trials:
        return "one test only"
    agreeing = sum(trial.verdict == found for trial in trials)
    if agreeing == len(trials):
        return f"the same in {agreeing} other tests" if agreeing > 1 else "the same in one other test"
    if not agreeing:
        return "no other test can tell"
    return f"the same in {agreeing} of {len(trials)} other tests, and the rest cannot tell"
