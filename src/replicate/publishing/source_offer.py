"""How a reader of the site gets the code: from its repository where the build knows that, or else as an archive."""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from replicate.experiments.provenance import DISTRIBUTION

ARCHIVE = f"{DISTRIBUTION}.zip"


def offer_source(root: Path, folder: Path) -> str:
    """A paragraph of Markdown for a page in `folder`, where the archive is written if the paragraph links to it."""
    commit = _commit(root)
    if not commit:  # nothing tells the project's files from those that its user has put among them
        return "This site was built from a copy of the code that names no repository. Ask its publisher for that copy."
    if address := repository_address(root):
        return f"The code is in the repository at <{address}>. This site was built from commit `{commit}`."
    # The commit and not the folder, whose notebooks may hold outputs, and paths in them.
    _git(root, "archive", "--format=zip", f"--prefix={DISTRIBUTION}/", f"--output={folder / ARCHIVE}", "HEAD")
    megabytes = (folder / ARCHIVE).stat().st_size / 1e6
    return f"[Download the source]({ARCHIVE}) at commit `{commit}`, a ZIP archive of {megabytes:.1f} MB."


def repository_address(root: Path) -> str | None:
    """Where a browser finds the checkout at `root`, with no name or password in the address."""
    server, name, workspace = (os.environ.get(f"GITHUB_{part}") for part in ("SERVER_URL", "REPOSITORY", "WORKSPACE"))
    if server and name and Path(workspace or root).resolve() == root.resolve():  # not another project's workflow
        remote = f"{server}/{name}"
    else:
        remote = _git(root, "config", "--default=", "--get", "remote.origin.url")
    try:
        parts = urlsplit(remote)
        port = f":{parts.port}" if parts.port else ""
    except ValueError:
        return None
    address = f"{parts.scheme}://{parts.hostname}{port}{parts.path.rstrip('/').removesuffix('.git')}"
    return address if re.fullmatch(r"https://[\w-]+(\.[\w-]+)+(:\d+)?(/[\w.~%-]+)+", address) else None


def _git(root: Path, *arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True, text=True).stdout.strip()


def _commit(root: Path) -> str | None:
    if not (root / ".git").exists():  # an install may lie inside someone else's checkout
        return None
    try:
        return _git(root, "rev-parse", "--short=12", "HEAD")
    except (OSError, subprocess.CalledProcessError):
        return None
