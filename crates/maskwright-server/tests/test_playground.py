"""The playground in Chromium, on the real server and model.

Set MASKWRIGHT_SCREENSHOTS to a folder to keep a picture of each view, in each theme and width.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonschema
import pytest
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright
from running import MODEL, Server, serve

DESKTOP: Any = {"width": 1280, "height": 800}
PHONE: Any = {"width": 375, "height": 740}
PATIENCE_MS = 120_000
# Chromium would otherwise call its makers at every start.
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
POSITION = "token => [...token.parentNode.children].indexOf(token)"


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


def number(element: Locator) -> float:
    found = re.search(r"[\d,.]+", element.inner_text())
    assert found
    return float(found[0].replace(",", ""))


def settle(page: Page) -> None:
    """Waits for the work in progress, which must not fail."""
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


def test_the_mask(page: Page, server: Server) -> None:
    page.goto(server.url)
    expect(page.locator("#model")).to_have_text(MODEL)
    settle(page)
    assert number(figure(page, "Mass kept")) > 25
    after = page.locator(".bars tr:not(.is-masked) td:nth-child(3)")
    assert sum(number(cell) for cell in after.all()) == pytest.approx(100, abs=1)

    press(page, "A bad case")
    look(page, "mask")
    assert number(figure(page, "Mass kept")) < 5
    allowed = page.locator(".bars tbody tr:not(.is-masked) .token").all_inner_texts()
    assert allowed and all(token.isdigit() for token in allowed)
    expect(page.locator(".bars tbody tr").first).to_have_class("is-masked")

    page.get_by_role("radio", name="None").check()
    expect(figure(page, "Mass kept")).to_contain_text("100%")
    page.get_by_label("The rule, as a regex").fill("(Yes")
    expect(page.get_by_role("alert")).to_contain_text("unclosed")
    page.get_by_role("link", name="Next").press("Enter")
    expect(page.get_by_role("heading", name="The automaton")).to_be_focused()


def test_the_automaton(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#automaton")
    settle(page)
    expect(page.locator(".bars button:disabled").first).to_be_visible()
    expect(page.locator(".expected")).to_contain_text("{")
    page.locator(".bars button:enabled").first.focus()
    page.keyboard.press("Enter")
    expect(page.locator(".tape > span")).to_have_count(1)
    expect(page.locator(".bars button:focus")).to_be_enabled()
    press(page, "Undo")
    expect(page.locator(".tape > span")).to_have_count(0)
    for _ in range(40):
        if "age" in page.get_by_label("Stack").inner_text():
            break
        press(page, "Take the likeliest")
    assert page.get_by_label("Stack").locator("li").all_inner_texts() == ["root", "age"]
    look(page, "automaton")

    press(page, "A bad case")
    for _ in range(40):
        if button(page, "Take the likeliest").is_disabled():
            break
        press(page, "Take the likeliest")
    expect(page.get_by_text("Finished.")).to_be_visible()
    text = page.locator(".tape").inner_text().replace("↵", "")
    jsonschema.validate(json.loads(text), json.loads(page.locator("pre.well").inner_text()))


def test_prayer_against_lock(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#validity")
    page.get_by_label("Requests in each lane").fill("4")
    press(page, "A bad case")
    assert [number(count) for count in figure(page, "Requests").all()] == [4, 4, 4]
    bare, _, constrained = (number(rate) for rate in figure(page, "Valid").all())
    assert bare < constrained == 100
    schema = json.loads(page.get_by_label("Schema").input_value())
    lanes = page.locator(".even > .panel")
    for lane in (lanes.first, lanes.last):
        lane.locator("summary").first.click()
        expect(lane.locator("pre").first).to_be_visible()
    for text in lanes.last.locator("pre").all_inner_texts():
        jsonschema.validate(json.loads(text), schema)
    look(page, "validity")

    abandoned = server.metric("requests_abandoned_total")
    page.get_by_label("Requests in each lane").fill("500")
    button(page, "A good case").click()
    expect(page.get_by_role("status")).to_contain_text("of 1500 requests")
    press(page, "Stop")
    server.wait_for("requests_abandoned_total", abandoned + 1)


def test_the_tokenizer_trap(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#tokenizer")
    page.get_by_label("Outputs").fill("2")
    press(page, "A good case")
    tokens = page.locator(".tape > span")
    assert any('":' in token for token in tokens.all_inner_texts())
    page.get_by_role("radio", name="Naive").check()
    assert tokens.count() and not any('":' in token for token in tokens.all_inner_texts())
    aware, naive = (number(surprise) for surprise in figure(page, "Nats a byte").all())
    assert naive > aware
    look(page, "tokenizer")


def test_the_reasoning_tax(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#reasoning")
    page.get_by_label("Problems").fill("2")
    press(page, "A bad case")
    page.get_by_label("When to lock").focus()
    for _ in range(4):
        page.keyboard.press("ArrowRight")
    press(page, "Solve")
    rows = [row.locator("td").all_inner_texts() for row in page.locator("tbody tr").all()]
    locks = ["At once", "After 32 tokens", "Never: free text"]
    assert [row[0].split("\n\n") for row in rows] == [[lock, "2 tried"] for lock in locks]
    assert [row[2] for row in rows[:2]] == ["100%"] * 2
    page.locator("summary").first.click()
    expect(page.locator("pre").first).to_contain_text('{"answer": ')
    look(page, "reasoning")


def output(page: Page) -> str:
    texts = page.get_by_role("listbox").get_by_role("option").all_inner_texts()
    return "".join(texts[:-1]).replace("↵", "")


def test_the_workbench_generates_and_branches(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#workbench")
    schema = json.loads(page.get_by_role("textbox", name="Grammar").input_value())
    press(page, "Generate")
    first = output(page)
    jsonschema.validate(json.loads(first), schema)

    tokens = page.get_by_role("listbox").get_by_role("option")
    page.locator("[role=option][title$='at /climate']").first.click()
    page.keyboard.press("ArrowRight")
    settle(page)
    look(page, "workbench")
    texts = tokens.all_inner_texts()
    picked = texts[: int(page.locator("[aria-selected=true]").evaluate(POSITION))]
    other = page.locator(".bars button:enabled").nth(1)
    other_text = other.inner_text().replace("␣", " ")
    other.click()
    settle(page)
    assert tokens.all_inner_texts()[: len(picked) + 1] == [*picked, other_text]
    jsonschema.validate(json.loads(output(page)), schema)


def test_the_workbench_says_when_the_limit_closed_an_output(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#workbench")
    page.get_by_role("radio", name="Regex").check()
    page.get_by_label("Temperature").fill("0")
    for regex, is_closed in (("[A-Za-z ]+!", True), ("No!", False)):
        page.get_by_role("textbox", name="Grammar").fill(regex)
        page.get_by_label("Max tokens").fill("4")
        press(page, "Generate")
        assert output(page).endswith("!")
        expect(page.get_by_text("Closed early")).to_have_count(int(is_closed))


@pytest.mark.parametrize(
    ("syntax", "method", "pattern", "broken", "marked"),
    [
        ("Regex", "smc", r"\d{4}-\d\d-\d\d", "é[z-a]", "z-a"),
        ("GBNF", "beam", r"(- [A-Z][a-z]+\n){3}", 'root ::= "é"\n  | missing', "missing"),
        ("Lark", "speculative", r"[\d()+* ]+", 'start: "é" missing', "missing"),
    ],
)
def test_the_workbench_takes_each_syntax(
    page: Page, server: Server, syntax: str, method: str, pattern: str, broken: str, marked: str
) -> None:
    page.goto(f"{server.url}/#workbench")
    page.get_by_role("radio", name=syntax).check()
    page.get_by_label("Method").select_option(method)
    page.get_by_label("Max tokens").fill("20")
    press(page, "Generate")
    assert re.fullmatch(pattern, output(page))
    page.get_by_role("textbox", name="Grammar").fill(broken)
    expect(page.get_by_label("Grammar check")).to_contain_text("Error at line")
    assert page.locator(".editor mark").inner_text() == marked


def test_the_workbench_measures(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#workbench")
    schema = {"properties": {"city": {"enum": ["Lima", "Oslo"]}}, "required": ["city"]}
    closed = {"type": "object", **schema, "additionalProperties": False}
    page.get_by_role("textbox", name="Grammar").fill(json.dumps(closed, indent=2))
    page.get_by_label("Prompt").fill('Ada lives in London. Give her "city" in JSON.')
    page.get_by_label("Max tokens").fill("16")
    press(page, "Doctor")
    expect(page.get_by_text("Grammar-dominated.")).to_be_visible()
    expect(page.locator("tr.bad", has_text="/city")).to_be_visible()
    look(page, "doctor")

    press(page, "Pressure")
    assert number(figure(page, "Push")) > 1
    assert page.locator("svg .curve").count() == 2
    page.get_by_role("textbox", name="Grammar").fill('{"items": {"pattern": "(.)\\\\1"}}')
    expect(page.get_by_label("Grammar check")).to_contain_text("#/items/pattern")
    look(page, "pressure")


def test_text_stays_text_in_the_page_the_link_and_the_snippets(page: Page, server: Server) -> None:
    awkward = "<b>$(echo) `x` '''é\"</b>&a=1#"
    page.goto(f"{server.url}/#workbench")
    page.get_by_role("radio", name="GBNF").check()
    grammar = f"# it's a comment\nroot ::= {json.dumps(awkward, ensure_ascii=False)}"
    page.get_by_role("textbox", name="Grammar").fill(grammar)
    page.get_by_label("Prompt").fill(f"{awkward}\nJSON\n\\")

    def copy(name: str) -> str:
        button(page, name).click()
        expect(page.get_by_text("Copied.")).to_be_visible()
        return str(page.evaluate("navigator.clipboard.readText()"))

    def run(*command: str) -> str:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    reply = json.loads(run("sh", "-c", copy("Copy as curl")))
    assert reply["choices"][0]["message"]["content"] == awkward
    assert run(sys.executable, "-c", copy("Copy as Python")) == f"{awkward}\n"

    link = copy("Copy link")
    page.goto("about:blank")
    page.goto(link)
    expect(page.get_by_label("Prompt")).to_have_value(f"{awkward}\nJSON\n\\")
    page.get_by_label("Prompt").press("Control+Enter")
    settle(page)
    assert output(page) == awkward and page.locator("main b").count() == 0


def test_the_page_asks_for_the_key_and_notices_a_lost_server(page: Page) -> None:
    with serve("--api-key", "open sesame") as server:
        page.goto(server.url)
        page.get_by_label("API key", exact=True).fill("open sesame")
        page.keyboard.press("Enter")
        expect(figure(page, "Mass kept")).to_be_visible()
    button(page, "A bad case").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
