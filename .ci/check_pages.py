"""Open every page of a built book in headless Chromium, offline and at a phone's width, and list what is wrong."""

import os
import shutil
import sys
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

FAULTS = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const article = document.querySelector("article.bd-article").cloneNode(true);
  article.querySelectorAll("pre, code, .math").forEach((node) => node.remove());
  return [
    ...all("[data-mjx-error]").map((node) => `broken TeX: ${node.dataset.mjxError}`),
    ...all(".math").filter((node) => !node.querySelector("svg")).map((node) => `not typeset: ${node.textContent}`),
    ...all("article img").filter((img) => !img.naturalWidth).map((img) => `image missing: ${img.src}`),
    ...all("article img").filter((img) => !img.alt || img.alt.endsWith(".png")).map((img) => `no alt: ${img.src}`),
    ...all(".output.stderr, .output.traceback").map((node) => `error output: ${node.textContent}`),
    ...(/\\bnan\\b|\\$\\$/.exec(article.textContent) ?? []).map((text) => `stray text: ${text}`),
    ...(document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : []),
  ];
}"""


def faults_of(page: Page, path: Path) -> list[str]:
    """What a reader without a network would find wrong with one page."""
    faults: list[str] = []
    page.on("requestfailed", lambda request: faults.append(f"cannot load {request.url}"))
    # The theme declares THEBE_JS_URL twice on every page, to no ill effect.
    page.on("pageerror", lambda error: None if "THEBE_JS_URL" in error.message else faults.append(error.message))
    page.goto(path.as_uri())
    page.evaluate("() => window.MathJax?.startup?.promise?.then(() => true)")
    return faults + page.evaluate(FAULTS)


def main(site: Path) -> int:
    """Check the pages under `site`, with the browser that `CHROMIUM` names or the one on the path."""
    pages = sorted([*site.glob("book/*.html"), *site.glob("notebooks/*.html")])
    browser = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not pages or not browser:
        sys.exit(f"This needs a built book in {site}, and Chromium on the path or in CHROMIUM.")
    faults = []
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=browser).new_context(
            offline=True, viewport={"width": 390, "height": 800}
        )
        for path in pages:
            with context.new_page() as page:
                faults += [f"{path.relative_to(site)}: {fault}" for fault in faults_of(page, path.resolve())]
    print("\n".join([*faults, f"{len(pages)} pages checked, {len(faults)} faults"]))
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
