"""A Sphinx extension, named in _config.yml, that fails builds that would pass while wrong."""

import json
import shutil
import subprocess
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.errors import ExtensionError
from sphinx.util import logging

from replicate.publishing.sphinx_scripts import MATHJAX

logger = logging.getLogger(__name__)


def _require_outputs(app: Sphinx, page: str, source: list[str]) -> None:
    cells = json.loads(source[0])["cells"] if str(app.env.doc2path(page)).endswith(".ipynb") else []
    if any(cell["cell_type"] == "code" and cell["execution_count"] is None for cell in cells):
        raise ExtensionError(f"{page} has not been executed. Build with `replicate book`, which executes the notebooks")


def _check_mathematics(app: Sphinx, env: BuildEnvironment) -> None:
    """Sphinx passes TeX on unread. Here the MathJax that the pages load reads it first, under Node.js."""
    if not shutil.which("node"):
        return
    formulas = [
        (page, node.astext())
        for page in sorted(env.found_docs)
        for node in env.get_doctree(page).findall(lambda node: isinstance(node, nodes.math | nodes.math_block))
    ]
    command = ["node", str(Path(__file__).with_name("check_tex.cjs")), str(MATHJAX)]
    result = subprocess.run(command, input=json.dumps(formulas), stdout=subprocess.PIPE, encoding="utf-8", check=True)
    for page, tex, message in json.loads(result.stdout):
        logger.warning("broken TeX (%s): %s", message, tex, location=page)


def setup(app: Sphinx) -> None:
    """Sphinx's entry point."""
    app.connect("source-read", _require_outputs)
    app.connect("env-updated", _check_mathematics)
