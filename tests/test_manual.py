import re

from replicate.reporting.sources import ROOT


def test_the_python_examples_run(data, tmp_path, monkeypatch):
    monkeypatch.setenv("REPLICATE_DATA", str(data))
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "book/api.md").read_text(encoding="utf-8"), re.DOTALL)
    for example in examples:
        exec(example, {})
    assert (tmp_path / "mine/run.json").exists()
