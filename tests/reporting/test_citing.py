"""The page on citing says what CITATION.cff says, and the site offers the code without giving anything else away."""

import re
import subprocess
import tomllib
import zipfile

import pytest
import yaml

from replicate.publishing.source_offer import ARCHIVE, offer_source, repository_address
from replicate.reporting.sources import ROOT


def entries(name):
    """The fields of each BibTeX entry in a file of the book, without braces and line breaks."""
    text = (ROOT / "book" / name).read_text("utf-8")
    return {
        key: {
            field: " ".join(re.sub("[{}]", "", value).split())
            for field, value in re.findall(r"(?s)(\w+) = \{(.*?)\},?\n", body)
        }
        for key, body in re.findall(r"(?s)@\w+\{([\w-]+),(.*?\n)\}", text)
    }


def names(authors):
    return " and ".join(
        author.get("name")
        or f"{author.get('name-particle', '')} {author['family-names']}, {author['given-names']}".strip()
        for author in authors
    )


def test_the_page_agrees_with_the_citation_file_and_the_bibliography():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_bytes())
    page, bibliography = entries("citing.md"), entries("references.bib")
    assert page.pop("replicate-scale") == {
        "author": names(citation["authors"]),
        "title": citation["title"],
        "year": str(citation["date-released"].year),
        "note": f"Software, version {citation['version']}",
    }
    for (key, entry), paper in zip(page.items(), citation["references"], strict=True):
        assert entry == bibliography[key]
        assert entry["author"] == names(paper["authors"])
        assert all(entry[field] == str(paper[field]) for field in ("title", "year", "doi"))
    assert f"the {citation['license']} licence" in (ROOT / "book/citing.md").read_text("utf-8")


def test_the_citation_and_the_changelog_have_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_bytes())
    assert citation["version"] == version
    assert f"\n## {version} ({citation['date-released']})\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def git(root, *arguments):
    author = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *author, *arguments], cwd=root, check=True, capture_output=True)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    root = tmp_path / "checkout"
    root.mkdir()
    (root / "page.md").write_text("committed")
    for command in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        git(root, *command)
    return root


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("https://example.org/lab/book.git", "https://example.org/lab/book"),
        ("https://me:pass@word@example.org:8443/lab/book/?token=word#word", "https://example.org:8443/lab/book"),
        ("https://me:pass/word@example.org/lab/book", None),
        ("https://me.too:123/word@example.org/lab/book", None),
        ("https://localhost/lab/book", None),
        ("git@example.org:lab/book.git", None),
        ("/home/me/book", None),
    ],
)
def test_only_an_https_remote_is_linked_and_never_its_password(checkout, tmp_path, remote, address):
    git(checkout, "remote", "add", "origin", remote)
    text = offer_source(checkout, tmp_path)
    assert f"<{address}>" in text if address else ARCHIVE in text
    assert (tmp_path / ARCHIVE).exists() == (address is None)


def test_github_names_the_repository_only_in_its_own_workflow(checkout, tmp_path, monkeypatch):
    for name, value in {"SERVER_URL": "https://example.org", "REPOSITORY": "lab/book", "WORKSPACE": checkout}.items():
        monkeypatch.setenv(f"GITHUB_{name}", str(value))
    assert repository_address(checkout) == "https://example.org/lab/book"
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    assert repository_address(checkout) is None


def test_the_archive_holds_only_what_is_committed(checkout, tmp_path):
    (checkout / "private.txt").write_text("mine")
    (checkout / "page.md").write_text(f"an output from {tmp_path}")
    assert str(tmp_path) not in offer_source(checkout, tmp_path)
    with zipfile.ZipFile(tmp_path / ARCHIVE) as archive:
        assert archive.namelist() == ["replicate-scale/", "replicate-scale/page.md"]
        assert archive.read("replicate-scale/page.md") == b"committed"


def test_a_copy_inside_another_checkout_offers_none_of_that(checkout, tmp_path):
    git(checkout, "remote", "add", "origin", "https://example.org/lab/other")
    (checkout / "copy").mkdir()
    assert "names no repository" in offer_source(checkout / "copy", tmp_path) and not (tmp_path / ARCHIVE).exists()
