import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from replicate.publishing.navigation import START, outdated, write_links


def test_the_links_follow_the_contents_and_the_folds_the_tags_and_both_are_written_once(tmp_path):
    def list_pages(*pages):
        chapters = ", ".join(f"{{file: {page}}}" for page in pages)
        (tmp_path / "_toc.yml").write_text(f"root: book/index\nparts: [{{caption: Part, chapters: [{chapters}]}}]")

    def ending(page):
        _, folded, unfolded, last = nbformat.read(tmp_path / f"{page}.ipynb", 4).cells
        assert folded.metadata.jupyter == {"source_hidden": True} and unfolded.metadata == {}
        assert "remove-cell" in last.metadata.tags
        return last.source.splitlines()[-1]

    for page in ("book/index", "notebooks/a", "notebooks/b"):
        (tmp_path / page).parent.mkdir(exist_ok=True)
        title = new_markdown_cell(f"# {page.partition('/')[2].title()}\n\nText")
        code = [new_code_cell(metadata=each) for each in ({"tags": ["solution"]}, {"jupyter": {"source_hidden": True}})]
        nbformat.write(new_notebook(cells=[title, *code]), tmp_path / f"{page}.ipynb")
    (tmp_path / "book/manual.md").write_text("# Manual\n")
    (tmp_path / START).write_text("# Start\n\n## Every page\n\n- [Gone](gone.md)\n")

    list_pages("notebooks/a", "book/manual, title: Handbook", "notebooks/b")
    assert len(write_links(tmp_path)) == 4 and not outdated(tmp_path)
    assert ending("book/index") == "[Start](../notebooks/start.md) · Next: [A](../notebooks/a.ipynb)"
    assert ending("notebooks/a") == "Previous: [Index](../book/index.ipynb) · [Start](start.md) · Next: [B](b.ipynb)"
    assert (tmp_path / START).read_text().endswith("- [A](a.ipynb)\n- [Handbook](../book/manual.md)\n- [B](b.ipynb)\n")
    assert "Gone" not in (tmp_path / START).read_text()

    list_pages("notebooks/b", "notebooks/a")
    assert len(write_links(tmp_path)) == 4
    assert ending("notebooks/a") == "Previous: [B](b.ipynb) · [Start](start.md)"
