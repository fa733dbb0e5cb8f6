"""Open every page of a built book in headless Chromium, offline and at two widths, and list what is wrong.

`check_pages.py SITE` also prints each page's words and height. `check_pages.py SITE NAME ...` checks those pages alone.
"""

import functools
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from bs4 import BeautifulSoup
from playwright.sync_api import BrowserContext, Locator, Page, sync_playwright

PHONE, LAPTOP = 390, 1280
TALLEST = 8000  # pixels: ten screens of a laptop
SEARCHES = ("Figure 4", "Table 6", "confusion matrix", "mAP", "BibTeX")
IN_PAGE = Path(__file__).with_name("page_faults.js").read_text("utf-8")
# The theme's sidebars slide when the width changes, and the tables are fitted a frame behind them.
SETTLE = """async () => {
  const slides = () => document.getAnimations().some((animation) => animation instanceof CSSTransition);
  for (let calm = 0; calm < 4; calm = slides() ? 0 : calm + 1) await new Promise(requestAnimationFrame);
}"""
FOLDS = "(open) => document.querySelectorAll('article details').forEach((fold) => (fold.open = open))"
DRAWING = """(figure) => [...figure.querySelectorAll(".cartesianlayer, .shapelayer, .annotation")]
  .map((layer) => layer.innerHTML).join()"""
HEADING = "(document.querySelector(':target') ?? document.querySelector('article')).querySelector('h1, h2, h3, h4')"
PATIENCE = 5  # seconds for a figure to draw or to move


class Size(NamedTuple):
    """A page as it opens on a laptop, with its folds closed."""

    words: int
    pixels: int


def faults_of(page: Page, path: Path) -> tuple[list[str], Size]:
    """What a reader without a network would find wrong with one page, with all its folds open, and its size."""
    faults: list[str] = []
    page.on("requestfailed", lambda request: faults.append(f"cannot load {request.url}"))
    # The theme declares THEBE_JS_URL twice on every page, to no ill effect.
    page.on("pageerror", lambda error: None if "THEBE_JS_URL" in error.message else faults.append(error.message))
    page.set_viewport_size({"width": PHONE, "height": 800})
    page.goto(path.as_uri())
    page.evaluate("() => window.MathJax?.startup?.promise?.then(() => true)")
    page.evaluate(FOLDS, True)
    faults += page.evaluate(f"{IN_PAGE}.content()")
    for width in (PHONE, LAPTOP):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate(SETTLE)
        faults += [f"at {width} px, {fault}" for fault in page.evaluate(f"{IN_PAGE}.layout({int(width == PHONE)})")]
    for number, figure in enumerate(page.locator(".movable-figure").all(), 1):
        if not (figure.get_attribute("aria-label") or "").strip():
            faults.append(f"movable figure {number} has no text alternative")
        faults += [f"movable figure {number} {fault}" for fault in movement_faults(figure)]
    page.evaluate(FOLDS, False)
    words = page.locator("article.bd-article").inner_text().split()
    size = Size(len(words), page.evaluate("document.documentElement.scrollHeight"))
    if size.pixels > TALLEST:
        faults.append(f"the page is over {TALLEST} pixels tall")
    return faults, size


def movement_faults(figure: Locator) -> Iterator[str]:
    """A movable figure must be drawn, and answer the mouse at each of its controls."""
    if not _changes(figure, ""):
        yield "is not drawn"
        return
    sliders = figure.locator(".slider-rail-touch-rect").all()
    menus = figure.locator(".updatemenu-header-group").all()
    if not sliders and not menus:
        yield "has no slider or button"
    for number, slider in enumerate(sliders, 1):
        if not _slider_moves(figure, slider):
            yield f"does not move with slider {number}"
    for number, menu in enumerate(menus, 1):
        if not _menu_moves(figure, menu):
            yield f"does not move with menu {number}"
    if not figure.is_visible():
        yield "vanishes when it is moved"


def _slider_moves(figure: Locator, slider: Locator) -> bool:
    slider.scroll_into_view_if_needed()
    before, box, mouse = figure.evaluate(DRAWING), slider.bounding_box(), figure.page.mouse
    middle = box["y"] + box["height"] / 2
    for end in (box["width"] - 3, 3):  # it may start at either
        mouse.move(box["x"] + box["width"] / 2, middle)
        mouse.down()
        mouse.move(box["x"] + end, middle, steps=2)
        mouse.up()
        if _changes(figure, before):
            return True
    return False


def _menu_moves(figure: Locator, menu: Locator) -> bool:
    before = figure.evaluate(DRAWING)
    for choice in (-1, 0):
        buttons = menu.locator(".updatemenu-button")
        if not buttons.count():  # it drops down
            menu.locator(".updatemenu-header").click()
            buttons = figure.locator(".updatemenu-dropdown-button")
        buttons.nth(choice).click()
        if _changes(figure, before):
            return True
    return False


def _changes(figure: Locator, drawing: str) -> bool:
    end = time.monotonic() + PATIENCE
    while figure.evaluate(DRAWING) == drawing:
        if time.monotonic() > end:
            return False
        figure.page.wait_for_timeout(50)
    return True


def link_faults(site: Path, pages: list[Path]) -> Iterator[str]:
    """Links within the site whose file or anchor does not exist. Sphinx does not read those in raw HTML."""
    html = functools.cache(lambda path: BeautifulSoup(path.read_bytes(), "html.parser"))
    for path in pages:
        for address in sorted({link["href"] for link in html(path).select("a[href]")}):
            parts = urlsplit(address)
            if parts.scheme or parts.netloc:
                continue
            target = (path.parent / unquote(parts.path)).resolve() if parts.path else path
            if not target.exists():
                yield f"{path.relative_to(site)}: dead link {address}"
            elif parts.fragment and not html(target).find(id=unquote(parts.fragment)):
                yield f"{path.relative_to(site)}: no anchor for {address}"


def search(page: Page, site: Path, query: str) -> Locator:
    """The links that the site's search gives, the best first."""
    page.goto(f"{(site / 'search.html').as_uri()}?q={quote(query)}")
    page.locator(".search-summary:not(:empty)").wait_for(state="attached")
    return page.locator("ul.search a")


def search_faults(context: BrowserContext, site: Path) -> Iterator[str]:
    """The first result of each search must open at a heading that has the words. "Feature map" is not "mAP"."""
    for query in SEARCHES:
        with context.new_page() as page:
            results, heading = search(page, site, query), ""
            if results.count():
                page.goto(results.first.evaluate("(link) => link.href"))
                heading = page.evaluate(f"{HEADING}?.textContent") or ""
            if not all(re.search(rf"\b((?i:{word[0]})){word[1:]}s?\b", heading) for word in query.split()):
                yield f"a search for {query!r} leads to {heading.rstrip('#') or 'nothing'!r}"


def find_browser() -> str | None:
    """The browser that `CHROMIUM` names, or the one on the path."""
    return os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")


def main(site: Path, *names: str) -> int:
    """Check the pages under `site`: those that are named, or else all of them and the search."""
    site = site.resolve()
    pages = sorted(path for folder in ("book", "notebooks", "records") for path in site.glob(f"{folder}/*.html"))
    pages = [path for path in pages if not names or path.stem in names]
    if not pages or not find_browser():
        sys.exit(f"This needs a built book in {site}, and Chromium on the path or in CHROMIUM.")
    faults, words = list(link_faults(site, pages)), 0
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=find_browser()).new_context(
            offline=True, reduced_motion="reduce"
        )
        for path in pages:
            with context.new_page() as page:
                found, size = faults_of(page, path)
            faults += [f"{path.relative_to(site)}: {fault}" for fault in found]
            words += size.words
            print(f"{size.words:6} words {size.pixels:6} pixels  {path.stem}", flush=True)
        if not names:
            faults += search_faults(context, site)
    print("\n".join([*faults, f"{len(pages)} pages of {words} words checked, {len(faults)} faults"]))
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
