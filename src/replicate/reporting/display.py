"""How sentences, tables and figures reach a page. The same output serves JupyterLab and the site."""

import io
import re
from collections.abc import Iterable

import pandas as pd
import seaborn as sns
from IPython.display import Image, Markdown, display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from replicate.evaluation.bootstrap import Interval

# Okabe and Ito's palette, safe for colour-blind readers. A method keeps its colour on every page.
BLUE, SKY, GREEN, ORANGE, RED, PINK, GREY = "#0072B2", "#56B4E9", "#009E73", "#E69F00", "#D55E00", "#CC79A7", "#666666"
COLOURS = {
    "fc": GREY, "mop": PINK, "fv": BLUE, "fv-sp": SKY, "absolute": ORANGE, "relative": GREEN, "fused": RED,
    "mop-patches": PINK, "mop-spp": BLUE, "mop-spp-trained": SKY, "mop-spp-multi": GREEN,
}  # fmt: skip
MEASURE_NAMES = {"map": "mAP", "accuracy": "accuracy"}
WIDTH = 6.4  # inches: narrow enough that the type can be read on a phone


def colour(variant: str) -> str:
    """A variant takes the colour of the method that its name starts with. The main control has its own."""
    if variant.startswith("fv-equal"):
        return "#332288"
    return COLOURS.get(max((method for method in COLOURS if variant.startswith(method)), key=len, default=""), GREY)


def panels(height: float, rows: int = 1, columns: int = 1, **options: object) -> tuple[Figure, NDArray]:
    """A figure in the book's style, and its axes as a flat array. It is white in dark mode too."""
    sns.set_theme(style="ticks", font_scale=0.9, rc={"axes.spines.top": False, "axes.spines.right": False})
    figure = Figure((WIDTH, height), layout="constrained", facecolor="white")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()  # type: ignore[call-overload]


def network_legend(axes: Axes, markers: dict[str, str], methods: Iterable[str]) -> None:
    """For points whose shape is a network's marker and whose colour is a method's."""
    for network, marker in markers.items():
        axes.plot([], marker, color=GREY, fillstyle="none", label=network)
    for method in dict.fromkeys(methods):
        axes.plot([], color=colour(method), linewidth=5, label=method)
    axes.figure.legend(loc="outside right upper", frameon=False)


def say(text: str) -> None:
    """A paragraph of Markdown, for sentences whose numbers are computed."""
    display(Markdown(text))


def plain(text: object) -> str:
    """Text that Markdown shows as it is, such as a class or file name."""
    return re.sub(r"([\\`*_\[\]<>|$&#~{}])", r"\\\1", re.sub(r"[\r\n]+", " ", str(text)))


def show(figure: Figure, caption: str, alt: str) -> None:
    """A figure with its caption, and its alternative text for readers who cannot see it."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    display(Image(picture.getvalue(), alt=alt))
    say(f"*{caption}*")


def table(rows: pd.DataFrame | list[dict[str, object]], caption: str) -> None:
    """A table with its caption. Cells are shown as text, so format numbers first."""
    frame = pd.DataFrame(rows).fillna("").map(plain).rename(columns=plain)
    lines = [frame.columns, ["---"] * frame.shape[1], *frame.to_numpy()]
    say("\n".join(f"| {' | '.join(line)} |" for line in lines) + f"\n\n*{caption}*")


def with_interval(value: Interval, signed: bool = True, digits: int = 1) -> str:
    """Such as "+2.6 (+0.4 to +4.9)". An end that rounds to zero keeps its sign, since verdicts depend on it."""
    if signed and not any(value):  # resampling then finds no spread, which must not read as certainty
        return f"{0:+.{digits}f} (a\N{NO-BREAK SPACE}tie)"
    value = value._replace(estimate=round(value.estimate, digits) or 0.0)
    estimate, low, high = (f"{part:{'+' if signed else ''}.{digits}f}".replace("-", "\N{MINUS SIGN}") for part in value)
    return f"{estimate} ({low}\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}{high})"


def signed_range(gains: list[float]) -> str:
    """Such as "+0.4 to +0.6"."""
    return f"{min(gains):+.1f}\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}{max(gains):+.1f}".replace("-", "\N{MINUS SIGN}")


def direction(gain: Interval) -> str:
    """What a difference's interval allows one to say: "above", "below" or "within noise of"."""
    return "above" if gain.low > 0 else "below" if gain.high < 0 else "within noise of"
