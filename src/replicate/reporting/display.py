"""How sentences, tables and figures reach a page. The same output serves JupyterLab and the site."""

import inspect
import io
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import matplotlib
import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import NDArray

from replicate.errors import ReplicateError
from replicate.evaluation.bootstrap import Interval
from replicate.reporting.sources import rebuilt_folder
from replicate.reporting.tables import Rows, ends, make_table, number, printed

# Okabe and Ito's palette, safe for colour-blind readers. A method keeps its colour on every page.
BLUE, SKY, GREEN, ORANGE, RED, PINK, GREY = "#0072B2", "#56B4E9", "#009E73", "#E69F00", "#D55E00", "#CC79A7", "#666666"
INDIGO = "#332288"
COLOURS = {
    "fc": GREY, "mop": PINK, "fv": BLUE, "fv-sp": SKY, "absolute": ORANGE, "relative": GREEN, "fused": RED,
    "fv-equal": INDIGO, "one-pass": GREEN, "mop-spp": BLUE, "mop-spp-trained": SKY, "mop-spp-multi": GREEN,
}  # fmt: skip
# A verdict's mark, and the colour behind it. The shapes differ, so no reader needs the colours.
VERDICT_MARKS = {
    "reproduced": ("\N{CHECK MARK}", "#00704F"),
    "not reproduced": ("\N{BALLOT X}", "#B34700"),
    "inconclusive": ("?", BLUE),
    "not tested": ("\N{WHITE CIRCLE}", GREY),
    "no verdict": ("\N{EN DASH}", GREY),
}
WIDTH = 6.4  # inches: narrow enough that the type can be read on a phone
STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10.8,
    "axes.labelsize": 10.8,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, PINK, SKY, INDIGO, GREY]),
}


class Plot(Figure):
    """A figure that carries its own words. They are plain text, but for names between backticks."""

    caption = ""
    alt = ""  # for readers who cannot see it
    remark = ""  # to be said after it

    def described(self, caption: str, alt: str, remark: str = "") -> "Plot":
        """The figure itself, with these words."""
        self.caption, self.alt, self.remark = caption, alt, remark
        return self


class Missing(NamedTuple):
    """Stands for a table or a figure that a record cannot give. `reason` also says what would add it."""

    reason: str


def colour(variant: str) -> str:
    """A variant takes the colour of the longest name above that its own starts with."""
    starts = [name for name in COLOURS if variant.startswith(name)]
    return COLOURS[max(starts, key=len)] if starts else GREY


def use_book_style() -> None:
    """Draw every later figure of this process in the book's style. It is for a notebook to call, not the library."""
    matplotlib.rcParams.update(STYLE)


def panels(height: float, rows: int = 1, columns: int = 1, **options: object) -> tuple[Plot, NDArray]:
    """A figure of the book's width, and its axes as a flat array. It is white in dark mode too."""
    figure = Plot((WIDTH, height), layout="constrained", facecolor="white")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()  # type: ignore[call-overload]


def say(text: str) -> None:
    """A paragraph of Markdown, for sentences whose numbers are computed. An empty one leaves no gap."""
    if text:
        display(Markdown(text))


def answer(text: str) -> None:
    """An exercise's answer in Markdown, folded. JupyterLab opens a cell's own fold of its output whenever it runs."""
    fold("Show the answer", text)


def fold(summary: str, content: str | pd.DataFrame) -> None:
    """Markdown or a table for look-up, which shows when the reader opens its summary."""
    text = content if isinstance(content, str) else _markdown_table(content)
    say(f'<details style="margin-bottom: 1em"><summary>{summary}</summary>\n\n{text}\n\n</details>')


def show_source(*functions: Callable[..., object]) -> None:
    """The library's own code, so that what a page shows is what makes the records."""
    say("```python\n" + "\n\n".join(map(inspect.getsource, functions)) + "```")


def plain(text: object) -> str:
    """Text that Markdown shows as it is, such as a class or file name."""
    return re.sub(r"([\\`*_\[\]<>|$&#~{}])", r"\\\1", re.sub(r"[\r\n]+", " ", str(text)))


def markdown(text: str) -> str:
    """As `plain`, but names between backticks are shown as code."""
    pieces = re.split(r"((?<![`}])`[^`\r\n]+`(?!`))", text)  # the names land at the odd positions
    return "".join(piece if position % 2 else plain(piece) for position, piece in enumerate(pieces))


def show(result: Figure | pd.DataFrame | Missing, caption: str = "", alt: str = "") -> None:
    """A figure or a table with its caption, or why there is none. Words given here replace the result's own."""
    if isinstance(result, Missing):
        say(f"*{markdown(result.reason)}*")
    elif isinstance(result, pd.DataFrame):
        say(_markdown_table(result) + "\n\n" + _italics(caption or result.attrs.get("caption", "")))
        say("\n".join(f"- {markdown(note)}" for note in result.attrs.get("notes", [])))
    else:
        words = result if isinstance(result, Plot) else Plot  # any other figure has none
        picture = io.BytesIO()
        result.savefig(picture, format="png", dpi=130)
        display(Image(picture.getvalue(), metadata={"alt": (alt or words.alt).replace("`", "")}))
        say(_italics(caption or words.caption))
        say(markdown(words.remark))


def table(rows: pd.DataFrame | Rows, caption: str, formats: Mapping[str, str] | None = None) -> None:
    """Show a table that serves one page."""
    show(rows if isinstance(rows, pd.DataFrame) else make_table(rows, caption, formats), caption)


def marked(verdict: str) -> str:
    """In Markdown, a verdict after its mark. The style is inline, since JupyterLab reads no style sheet of ours."""
    for word, (mark, background) in VERDICT_MARKS.items():
        if verdict.startswith(word):
            style = f"color: white; background-color: {background}; padding: 0 0.3em; border-radius: 0.3em"
            return f'<span style="{style}" aria-hidden="true">{mark}</span>\N{NO-BREAK SPACE}{plain(verdict)}'
    return plain(verdict)


def _italics(caption: str) -> str:
    return f"*{markdown(caption)}*" if caption else ""


def _markdown_table(frame: pd.DataFrame) -> str:
    columns = []
    for title, cells, intervals, _ in printed(frame):
        if intervals:
            cells = [f"{cell} {interval}".strip() for cell, interval in zip(cells, intervals, strict=True)]
        columns.append([plain(title), "---", *map(marked if title == "Verdict" else plain, cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def with_interval(value: Interval, signed: bool = True, digits: int = 1) -> str:
    """Such as "+2.6 (+0.4 to +4.9)"."""
    form = f"{'+' if signed else ''}.{digits}f"
    return f"{number(value.estimate, form)} ({ends(value.low, value.high, form)})"


def holds(condition: object, words: str) -> None:
    """Stop a page whose typed `words` its numbers no longer bear out, so that the book's build fails."""
    if not condition and rebuilt_folder():  # a reader's own results must be seen, above all if they disagree
        say(f"**Your results do not bear out what this page says, that {plain(words)}.**")
    elif not condition:
        raise ReplicateError(f"the page says that {words}, which its results no longer show: rewrite that sentence")
