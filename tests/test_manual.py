import re

from replicate.reporting.sources import ROOT


def test_the_python_examples_run(data, tmp_path, monkeypatch):
    monkeypatch.setenv("REPLICATE_DATA", str(data))
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "book/api.md").read_text(encoding="utf-8"), re.DOTALL)
    for example in examples:
        exec(example, {})
    assert (tmp_path / "mine/run.json").exists()


def test_the_map_of_equations_names_real_functions_and_tests():
    rows = re.findall(
        r"\| `(\S+\.py)`: `(\w+)` \| `(\S+\.py)`(?:: `(\w+)`)?", (ROOT / "book/departures.md").read_text("utf-8")
    )
    assert len(rows) > 10
    for source, function, tests, test in rows:
        assert re.search(rf"(def|class) {function}\b", (ROOT / "src/replicate" / source).read_text("utf-8"))
        assert (f"def {test}(" if test else function) in (ROOT / "tests" / tests).read_text("utf-8"), function
