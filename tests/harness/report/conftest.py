import shutil
from pathlib import Path

import pytest

from support.commands import harness, require


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, which async tests in other modules must not meet."""
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        require(False, "needs playwright")
    require(shutil.which("chromium"), "needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Open the report of a run or a list of runs. A script error, a breach of its policy or a request fails."""
    pages, trouble = [], []

    def open_report(run, link="", width=1366, height=768, scheme="light"):
        out = Path(f"{len(pages)}.html").resolve()
        assert harness("report", *(run if isinstance(run, list) else [run]), "--out", out).status == 0
        pages.append(page := browser.new_page(viewport={"width": width, "height": height}, color_scheme=scheme))
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda request: request.url.startswith(out.as_uri()) or trouble.append(request.url))
        page.goto(out.as_uri() + link)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert not trouble
