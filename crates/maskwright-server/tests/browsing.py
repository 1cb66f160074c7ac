"""Chromium, and the ways in which the playground's tests use the page.

Set MASKWRIGHT_SCREENSHOTS to a folder to keep a picture of each view, in each theme and width.
"""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

DESKTOP: Any = {"width": 1280, "height": 800}
PHONE: Any = {"width": 375, "height": 740}
PATIENCE_MS = 120_000
# Chromium would otherwise call its makers at every start.
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    path = os.environ.get("MASKWRIGHT_CHROMIUM") or shutil.which("chromium")
    assert path, "install Chromium, or set MASKWRIGHT_CHROMIUM to its path"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """Fails the test if the page throws, breaks its security policy or asks another host."""
    faults: list[str] = []
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(
        viewport=DESKTOP, permissions=permissions, reduced_motion="reduce"
    ) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: faults.append(line.text))
        page.on("request", lambda sent: faults.extend(re.findall(r"//(?!127\.).*", sent.url)))
        yield page
    assert [fault for fault in faults if "Failed to load resource" not in fault] == []


def button(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=re.compile(f"^{name}"))


def figure(page: Page, label: str) -> Locator:
    return page.locator(".figures > div", has_text=label).locator("dd")


def tokens(page: Page) -> Locator:
    return page.get_by_role("listbox").get_by_role("option")


def number(element: Locator) -> float:
    found = re.search(r"[\d,.]+", element.inner_text())
    assert found
    return float(found[0].replace(",", ""))


def on_screen(page: Page, element: Locator) -> bool:
    box, screen = element.bounding_box(), page.viewport_size
    assert box and screen
    return 0 <= box["y"] <= screen["height"] - box["height"]


def settle(page: Page) -> None:
    """Waits for the work in progress, which must not fail."""
    expect(page.locator("h1")).to_be_visible()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    assert "".join(page.get_by_role("alert").all_inner_texts()) == ""


def press(page: Page, name: str) -> None:
    button(page, name).click()
    settle(page)


def look(page: Page, name: str) -> None:
    """Checks that the view fits each width, in each theme."""
    for theme, other in (("light", "Dark"), ("dark", "Light")):
        for width, size in (("phone", PHONE), ("desktop", DESKTOP)):
            page.set_viewport_size(size)
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
            if folder := os.environ.get("MASKWRIGHT_SCREENSHOTS"):
                page.evaluate("scrollTo(0, 0)")
                page.screenshot(path=Path(folder, f"{name}-{theme}-{width}.png"), full_page=True)
        background = "getComputedStyle(document.body).backgroundColor"
        before = page.evaluate(background)
        button(page, f"{other} theme").click()
        assert page.evaluate(background) != before
