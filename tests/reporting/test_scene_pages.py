import dataclasses
import re

import pytest

from replicate import ReplicateError
from replicate.reporting import scenes


def test_the_cost_of_sharing_is_the_difference_of_the_two_routes_scores():
    apart, shared = (scenes.curve(f"scenes15-few-shot-{name}").score(name, 5) for name in ("mop-patches", "mop-spp"))
    assert scenes.sharing_with_few("scenes15")[5].estimate == pytest.approx(apart.estimate - shared.estimate)


def test_curves_of_other_draws_are_not_joined():
    curve = scenes.curve("sun397-sample-pyramids")
    other = dataclasses.replace(curve, experiment=curve.experiment.model_copy(update={"seed": 1}))
    with pytest.raises(ReplicateError, match="same data, seed"):
        curve.with_variants_of(other)


def test_shuffled_cells_change_a_fine_grid_and_leave_one_bin_as_it_was(shown, capsys):
    shown("spp", backbone="resnet18", bins=[4, 1])
    printed = capsys.readouterr().out
    fine, single = map(float, re.findall(r"bins: cosine (\S+)", printed))
    assert fine < 0.9 and single == 1
    channels = int(re.search(r"(\d+)\)", printed)[1])
    assert f"{17 * channels} {17 * channels}" in printed


def test_mops_vector_forgets_the_order_of_patches_and_tells_photographs_apart(shown, capsys):
    shown("mop", centres=2)
    other, reordered = map(float, re.findall(r"Astronaut.*: (\S+)", capsys.readouterr().out))
    assert other < 0.8 and reordered == 1


@pytest.mark.parametrize("parameters", [{"bins": [40]}, {"window": [0, 0, 100]}, {"window": [200, 0, 100, 100]}])
def test_bins_or_a_window_that_cannot_be_drawn_are_refused(shown, parameters):
    with pytest.raises(ReplicateError, match="cannot be"):
        shown("spp", **parameters)
