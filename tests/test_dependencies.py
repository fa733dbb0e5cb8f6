"""Whatever is imported is declared, with a lower bound for users and a tested series of versions for `make`."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from replicate.reporting.sources import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]


def versions_by_name(lines):
    lines = filter(None, (line.partition("#")[0].strip() for line in lines))
    return {requirement.name: requirement.specifier for requirement in map(Requirement, lines)}


TESTED = versions_by_name((ROOT / "constraints.txt").read_text("utf-8").splitlines())


def declared(*extras):
    return versions_by_name(PROJECT["dependencies"] + [line for extra in extras for line in EXTRAS[extra]])


def conda_packages(name):
    return yaml.safe_load((ROOT / name).read_text("utf-8"))["dependencies"]


def imported(folder, distributions):
    """The distributions from which the code in `folder` imports."""
    paths = list((ROOT / folder).rglob("*.py"))
    modules = set()
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.Import):
            modules |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module.split(".")[0])
    ours = {"replicate", *(path.stem for path in paths)}
    return {canonicalize_name(distributions.get(name, [name])[0]) for name in modules - ours - sys.stdlib_module_names}


def test_every_import_is_declared():
    known = packages_distributions()
    assert imported("src", known) - declared("cluster").keys() == set()
    assert (imported("tests", known) | imported(".ci", known)) - declared("cluster", "test").keys() == set()
    assert imported("benchmarks", known) - declared("benchmarks", "cluster", "test").keys() == set()


def test_only_a_known_break_has_an_upper_bound():
    operators = {name: {end.operator for end in versions} for name, versions in declared(*EXTRAS).items()}
    assert {name: each for name, each in operators.items() if each != {">="}} == {"jupyter-book": {">=", "<"}}


def test_the_package_can_join_an_older_environment():
    for name, version in {"torch": "2.11.0", "numpy": "2.0.2", "pandas": "2.2.2", "ipython": "7.34.0"}.items():
        assert version in declared()[name]


def test_pi_heif_is_asked_for_only_where_it_has_a_build():
    (pi_heif,) = [Requirement(line) for line in PROJECT["dependencies"] if line.startswith("pi-heif")]
    assert pi_heif.marker.evaluate({"python_version": "3.14"})
    assert not pi_heif.marker.evaluate({"python_version": "3.15"})


def test_each_package_has_a_tested_series_within_its_bounds():
    for name, versions in declared(*EXTRAS).items():
        assert {end.operator for end in TESTED[name]} in ({"~="}, {"=="}, {">=", "<"}), name
        assert all(end.version in versions for end in TESTED[name] if end.operator != "<"), name


@pytest.mark.parametrize("name", ["environment.yml", "environment-gpu.yml"])
def test_each_environment_takes_the_tested_versions(name):
    assert "--constraint constraints.txt" in conda_packages(name)[-1]["pip"]


def test_conda_installs_versions_that_pip_keeps():
    lines = conda_packages("environment.yml")
    repeated = [Requirement(line.replace("pytorch-cpu", "torch")) for line in lines if "~=" in line]
    assert repeated and all(requirement.specifier == TESTED[requirement.name] for requirement in repeated)
