import os

import pytest
from playwright.sync_api import sync_playwright

from chromium import find_chromium, launch_chromium
from report.viewer import Viewer


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        if find_chromium(playwright) is None:
            refuse = pytest.fail if os.environ.get("CI") else pytest.skip
            refuse("There is no Chromium on PATH. `make test` installs one.")
        yield launch_chromium(playwright)


@pytest.fixture
def visit(browser, tmp_path):
    """Open HTML from a file. The test fails on any console error, and on any other request."""
    contexts, problems = [], []

    def open_page(text, fragment="", **options):
        path = tmp_path / f"page{len(contexts)}.html"
        path.write_text(text, encoding="utf-8")
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda message: problems.append(message.text))
        own = (path.as_uri(), "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or problems.append(sent.url))
        page.goto(path.as_uri() + fragment)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def view(visit, tmp_path):
    """Save a recording's report and open it."""

    def open_report(recording, fragment="", *, source=True, **options):
        recording.save(tmp_path / "report.html", source=source)
        text = (tmp_path / "report.html").read_text(encoding="utf-8")
        return Viewer(visit(text, fragment, **options))

    return open_report
