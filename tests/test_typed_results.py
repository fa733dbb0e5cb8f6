"""Every result that the README or the book's Markdown types out, against the records and benchmarks."""

import re

import nbformat
import pytest

from replicate.reporting import claims
from replicate.reporting.benchmarks import benchmark, mop_speed_up
from replicate.reporting.display import with_interval
from replicate.reporting.sources import PACKAGE, ROOT, published, recorded

PAGES = ["README.md"] + [
    path.relative_to(ROOT).as_posix()
    for folder in ("book", "notebooks")
    for path in sorted((ROOT / folder).iterdir())
    if path.suffix in (".md", ".ipynb")
]
# A signed gain, a decimal with the unit of a score or of a speed-up, a speed-up, or a range of percentages.
RESULT = re.compile(
    r"(?<![\w.])[+\N{MINUS SIGN}]\d+\.\d+"
    r"|\d+\.\d+(?=%| mAP| points?\b)"
    r"|\d+(\.\d+)?(?= times (as fast|the throughput))"
    r"|\d+ to \d+%"
)


def prose(page):
    """Its Markdown on one line, without code or formulas."""
    text = (ROOT / page).read_text(encoding="utf-8")
    if page.endswith(".ipynb"):
        text = "\n".join(cell.source for cell in nbformat.reads(text, 4).cells if cell.cell_type == "markdown")
    return " ".join(re.sub(r"```.*?```|\$\$.*?\$\$|\$[^$\n]+\$", "", text, flags=re.DOTALL).split())


def span(values):
    values = list(values)
    return f"{min(values):.0f} to {max(values):.0f}%"


def finding(better, worse):
    listed = (*claims.PERSON_CLAIMS, *claims.CLAIMS["sun397"])
    return claims.main_finding(next(claim for claim in listed if (claim.better, claim.worse) == (better, worse)))


def readme_findings():
    absolute, relative = finding("absolute", "fv"), finding("relative", "fv")
    assert absolute.verdict == relative.verdict == "reproduced"
    stanford = recorded("stanford40")
    whole, equal = (stanford.gain(f"{name}-tuned", "fv-tuned").estimate for name in ("relative", "fv-equal"))
    assert equal > whole / 2, "the README says that equal weights earn most of the gain"
    assert stanford.gain("fv", "fc").low < 0 < stanford.gain("fv", "fc-growth1.1").low, "it says that this depends"
    modern, lean = recorded("stanford40-modern").score("best"), recorded("stanford40-few-views").score("few-views")
    return [
        f"absolute coding gains {with_interval(absolute.ours)} and their relative coding",
        f"{with_interval(relative.ours)}, where they report {absolute.paper:+.1f} and {relative.paper:+.1f}",
        f"leaves {with_interval(stanford.gain('relative-tuned', 'fv-equal-tuned'))} for scale",
        f"DINOv2-base scores {with_interval(modern, signed=False)}",
        f"scores {with_interval(lean, signed=False)}, and the paper {published('stanford40')['scores']['fused']:.1f}",
        f"costs {finding('mop-patches', 'mop-spp').ours.estimate:.1f} points of accuracy on 15 Scenes",
    ]


def readme_speed():
    passes, runs = benchmark("network-pass")["seconds"], benchmark("evaluate")["runs"].values()
    evaluate = min(run["programs"]["plain script"]["seconds"] / run["programs"]["ours"]["seconds"] for run in runs)
    return [
        f"shared pass** is {mop_speed_up(benchmark('mop-speed')['seconds']):.1f} times as fast",
        f"VGG-16 runs {passes['torchvision, eager'] / passes['ours, int16']:.0f} times as fast",
        f"`evaluate` {evaluate:.1f} times as fast",
    ]


def departures():
    return [
        f"hold the truth {span(case['ours'] for case in benchmark('interval-coverage')['coverage'])}",
        f"The scores of {recorded('stanford40-sample').counts.test} of its test persons",
    ]


def photographs():
    copies = benchmark("copies")
    found = {edit: 100 * share for edit, share in copies["edits_of_stanford40_test"]["share_found"].items()}
    heavy = ("25% cut from one edge", "turned by 30 degrees", "turned by 12 degrees on a larger canvas")
    cases = benchmark("unequal-classes")["results"]
    rare = [case for case in cases if (case["sizes"], case["network"]) == ([60, 4], "dinov2-small")]  # the default
    return [
        span(share for edit, share in found.items() if edit not in heavy),
        f"{found['turned by 30 degrees']:.0f}% after a turn of 30 degrees",
        f"{copies['stanford40']['pictures_joined']} of Stanford-40's {copies['stanford40']['pictures']}",
        f"{copies['scenes15']['pictures_joined']} of the {copies['scenes15']['pictures']}",
        f"recognised {span(case['svm']['rare'] for case in rare)}",
        f"ours {span(case['balanced']['rare'] for case in rare)}",
    ]


def relative_coding():
    scores = [published(name)["scores"] for name in claims.PERSON_DATASETS]
    leads = [own["relative"] - own["absolute"] for own in scores]
    return [f"{min(leads):.1f} to {max(leads):.1f} points"]


def scenes():
    scores = published("sun397")["scores"]
    return [f"the paper loses {scores['mop-patches'] - scores['mop-spp']:.1f} points"]


# By page, functions that give the phrases which it must hold.
CHECKED = {
    "README.md": [readme_findings, readme_speed],
    "book/departures.md": [departures],
    "book/photographs.md": [photographs],
    "notebooks/relative.ipynb": [relative_coding],
    "notebooks/scenes15.ipynb": [scenes],
}


def faults(text, phrases):
    """What to write in place of a stale phrase, and each result that no phrase covers and no paper prints."""
    phrases = [" ".join(phrase.split()) for phrase in phrases]
    found = [f"it should say: {phrase}" for phrase in phrases if phrase not in text]
    for phrase in phrases:
        text = text.replace(phrase, "")
    papers = re.findall(r"\d+\.\d+", (PACKAGE / "reporting/published.yml").read_text(encoding="utf-8"))
    for match in RESULT.finditer(text):
        if match[0] not in papers:
            found.append(f"nothing checks {match[0]} in: {text[max(match.start() - 40, 0) : match.end() + 30]}")
    return found


@pytest.mark.parametrize("page", PAGES)
def test_a_page_types_only_results_that_the_records_bear_out(page):
    found = faults(prose(page), [phrase for phrases in CHECKED.get(page, []) for phrase in phrases()])
    assert not found, "\n".join(found)


def test_a_stale_or_an_unchecked_result_is_caught():
    assert faults("It gains +1.2, and the paper scores 52.23%.", ["gains +1.2"]) == []
    assert faults("It gains +1.2.", ["gains +1.3"])[0] == "it should say: gains +1.3"
    for text in ("It gains 1.25 points.", "It is 7 times as fast.", "It finds 5 to 9%."):
        assert len(faults(text, [])) == 1
