"""Fixtures for the tests that open the program's pages in a real browser.

Run them with `cargo build --release && pytest tests/browser`. They need `pip install pytest playwright` and Chromium.
THREADCAUSE_BINARY and CHROMIUM name other programs than target/release/threadcause and the browser on PATH.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def binary(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The program, set to keep out of the user's own cache."""
    os.environ["THREADCAUSE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    path = Path(os.environ.get("THREADCAUSE_BINARY", ROOT / "target/release/threadcause")).resolve()
    if not path.is_file():
        pytest.fail(f"{path} is missing; run cargo build --release")
    return path


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    names = [os.environ["CHROMIUM"]] if "CHROMIUM" in os.environ else ["chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.fail(f"found none of {', '.join(names)}; install Chromium, or set CHROMIUM to its path")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """A fresh tab. An uncaught script error fails the test."""
    context = browser.new_context(viewport={"width": 1200, "height": 900}, locale="en-US")
    tab = context.new_page()
    errors: list[str] = []
    tab.on("pageerror", lambda error: errors.append(str(error)))
    yield tab
    context.close()
    assert not errors
