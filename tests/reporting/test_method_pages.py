"""The pages on scale coding: what a student edits reaches the score, and their typed results are true."""

import nbformat
import pytest
from matplotlib.patches import Circle

from notebook_cells import run_cell
from replicate import ReplicateError, load_record
from replicate.reporting import display, movable
from replicate.reporting.sources import ROOT

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(autouse=True)
def _no_output(monkeypatch):
    monkeypatch.setattr(display, "display", lambda output: None)
    monkeypatch.setattr(movable, "display", lambda bundle, raw: None)


def execute(page, until=None, **parameters):
    """The page's variables at its end, or once it has set `until`."""
    namespace = {}
    for cell in nbformat.read(ROOT / f"notebooks/{page}.ipynb", as_version=4).cells:
        if cell.cell_type == "code" and until not in namespace:
            run_cell(cell.source, namespace)
            if "parameters" in cell.metadata.get("tags", []):
                namespace |= parameters
    return namespace


def gain(page, first, second):
    return page["trial"].gain(page[first], page[second])


def test_equal_weights_and_small_zooms_beat_pooling():
    page = execute("scale_invariance", components=2, words=3, scales=[0.5, 1])
    assert len(page["vector"]) == 2 * 2 * 256 and len(page["vocabulary"]) == 3 and len(page["maps"]) == 2
    assert gain(page, "equal", "pooled").low > 0 and page["gain"].low > 0
    assert page["trial"].statistics.shape == (1200, 7, 2, 1 + 2 * 128)


def test_absolute_coding_beats_pooling_and_groups_that_mix_the_zooms():
    page = execute("absolute")
    assert gain(page, "absolute", "pooled").low > 0 and gain(page, "absolute", "dealt").estimate > 0
    assert min(page["gains"], key=page["gains"].get) == max(page["gains"])


def test_a_pages_parameters_reach_its_score():
    page = execute("absolute", "trial", thresholds=[0.75], scales=[0.6, 2.4], seed=1)
    trial = page["trial"]
    assert page["absolute"](trial.zooms[0]).tolist() == [[1, 0], [0, 1]] and trial.seed == 1


def test_relative_coding_leads_and_needs_the_persons_own_box():
    page = execute("relative")
    assert gain(page, "relative", "absolute").estimate > 0 and page["gain"].high < 0
    rings = [sum(isinstance(patch, Circle) for patch in panel.patches) for panel in page["axes"][:2]]
    assert rings == [6, 5]  # an empty group has none


def test_it_is_the_smallest_zoom_that_needs_a_group():
    assert execute("partitions")["gain"].low > 0


def test_the_whole_model_has_the_papers_length_and_the_records_fusion():
    page = execute("bag_of_deep_features")
    assert len(page["vector"]) == 49152
    assert page["fusion"].estimate == pytest.approx(page["willow"].run.metrics["fused"].map, abs=0.05)
    assert page["zeros"]["after"] > 0.5 and page["zeros"]["before"] < 0.01


def test_an_idea_runs_with_the_given_settings_and_keeps_another_runs_record(tmp_path):
    out = str(tmp_path / "record")
    execute("your_idea", out=out, settings=["scales=0.3,0.4"])["folder"].cleanup()
    saved = load_record(out).run.experiment
    assert saved.scales == (0.3, 0.4) and list(saved.variants) == ["fv", "absolute", "soft_groups", "gem"]
    with pytest.raises(ReplicateError, match="choose another name"):
        execute("your_idea", out=out, settings=["scales=0.3,0.5"])
