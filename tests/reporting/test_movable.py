import json
import re

import pandas as pd
import plotly.graph_objects as go
import pytest

from replicate.reporting import display, movable

AWKWARD = '</script><b> "quoted"\n\n*starred*'


@pytest.fixture
def outputs(monkeypatch):
    """The figure's bundle, its caption and its numbers."""
    shown = []
    monkeypatch.setattr(movable, "display", lambda bundle, raw: shown.append(bundle))
    monkeypatch.setattr(display, "display", lambda text: shown.append(text.data))
    steps = [{"method": "restyle", "args": [{"y": [[height]]}], "label": AWKWARD} for height in (1, 2)]
    figure = go.Figure(go.Bar(y=[1]), {"sliders": [{"steps": steps}]})
    movable.show_movable(figure, "A bar.", AWKWARD, pd.DataFrame({"Step": [AWKWARD, "two"], "Height": [1.04, 2.0]}))
    return shown


def test_jupyterlab_and_the_site_get_the_same_states_and_no_library(outputs):
    bundle = outputs[0]
    page = bundle["text/html"]
    on_site, in_lab = json.loads(re.search(r"newPlot\(place, (.*)\);", page)[1]), bundle[movable.PLOTLY_TYPE]
    assert on_site.pop("config")["responsive"] and "responsive" not in in_lab.pop("config")
    assert on_site == in_lab
    assert len(bundle[movable.PLOTLY_TYPE]["layout"]["sliders"][0]["steps"]) == 2
    assert 'class="movable-figure"' in page and "http" not in page and "src=" not in page and len(page) < 3000


def test_text_stays_text_in_the_figure_and_its_alternative(outputs):
    bundle, caption, folded = outputs
    assert bundle["text/html"].count("</script>") == 1 and "<b>" not in bundle["text/html"] and r"\<b\>" in folded
    assert caption == "*A bar.*" and r"\*starred\* | 1.0 |" in folded


def test_a_slider_shows_one_state_and_leaves_later_traces_alone():
    states = {"one": [go.Bar(y=[1])], "two": [go.Bar(y=[2]), go.Scatter(y=[2])]}
    figure = movable.slider_figure(states, "Count", start="two").add_scatter(y=[0], visible=True)
    (slider,) = figure.layout.sliders
    assert slider.active == 1 and [trace.visible for trace in figure.data] == [False, True, True, True]
    figure.plotly_restyle(*slider.steps[0].args)
    assert [trace.visible for trace in figure.data] == [True, False, False, True]
