"""Figures that the reader can move. Every state is in the figure itself, so it needs no kernel and no network."""

import html
import json
from collections.abc import Mapping, Sequence

import pandas as pd
import plotly.graph_objects as go
from IPython.display import display
from plotly.basedatatypes import BaseTraceType

from replicate.reporting.display import fold, markdown, say

PLOTLY_TYPE = "application/vnd.plotly.v1+json"  # JupyterLab draws this, and the site the HTML beside it
CONFIG = {"displayModeBar": False}
# White in dark mode too, like the other figures. A drag scrolls a phone's page, and does not zoom the plot.
STYLE = go.layout.Template(
    layout={
        "height": 420,
        "margin": {"l": 10, "r": 10, "t": 40, "b": 10},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "font": {"size": 13, "color": "#222222"},
        "title": {"font": {"size": 14}, "x": 0.02},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemclick": False},
        "dragmode": False,
        **{axis: {"automargin": True, "showgrid": False, "ticks": "outside"} for axis in ("xaxis", "yaxis")},
        "sliderdefaults": {"bgcolor": "#bbbbbb", "activebgcolor": "#666666", "bordercolor": "#666666"},
    }
)
# The site adds its own copy of plotly.min.js to each page that has an element of this class.
PAGE = """<div class="movable-figure" role="img" aria-label="{alt}" style="height: {height}px"></div>
<script>
(function (place) {{
  window.addEventListener("load", function () {{
    if (window.Plotly) Plotly.newPlot(place, {figure});
    else place.textContent = place.getAttribute("aria-label");
  }});
}})(document.currentScript.previousElementSibling);
</script>"""


def slider_figure(states: Mapping[str, Sequence[BaseTraceType]], name: str, start: str) -> go.Figure:
    """A figure whose slider shows the traces of one state at a time. Traces that are added later always show."""
    owners = [state for state, traces in states.items() for _ in traces]
    figure = go.Figure([trace for traces in states.values() for trace in traces])
    for trace, owner in zip(figure.data, owners, strict=True):
        trace.visible = owner == start
    steps = []
    for state in states:
        change = {"visible": [owner == state for owner in owners]}
        steps.append({"label": state, "method": "restyle", "args": [change, list(range(len(owners)))]})
    slider = {"steps": steps, "active": list(states).index(start), "currentvalue": {"prefix": f"{name}: "}}
    return figure.update_layout(sliders=[slider | {"pad": {"t": 50}}], hovermode=False)


def show_movable(figure: go.Figure, caption: str, alt: str, numbers: pd.DataFrame) -> None:
    """A plotly figure with sliders or buttons, its caption, and its numbers folded beneath.

    `alt` says what moving it shows, and `numbers` holds its states. What the figure's layout sets overrides `STYLE`.
    """
    styled = go.Figure(figure)
    styled.layout.template = STYLE
    styled.layout.height = styled.layout.height or STYLE.layout.height  # JupyterLab does not look in the template
    content = json.loads(styled.to_json()) | {"config": CONFIG}
    alt = alt.replace("`", "")
    # JupyterLab's box takes its height from the figure, so there a responsive one would shrink to nothing when moved.
    responsive = content | {"config": CONFIG | {"responsive": True}}
    script_safe = json.dumps(responsive, separators=(",", ":")).replace("<", "\\u003c")
    page = PAGE.format(alt=html.escape(alt), height=styled.layout.height, figure=script_safe)
    display({PLOTLY_TYPE: content, "text/html": page, "text/plain": alt}, raw=True)
    say(f"*{markdown(caption)}*")
    fold("This figure's numbers", numbers)
