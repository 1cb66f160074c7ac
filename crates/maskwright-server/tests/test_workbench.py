"""The playground's workbench in Chromium, on the real server and model."""

import json
import re
import subprocess
import sys

import jsonschema
import pytest
from browsing import button, figure, look, number, press, settle, tokens
from playwright.sync_api import Locator, Page, expect
from running import ROOT, Server


@pytest.fixture(autouse=True)
def workbench(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#workbench")


def grammar(page: Page) -> Locator:
    return page.get_by_role("textbox", name="Grammar")


def output(page: Page, label: str = "Answer") -> str:
    return page.get_by_label(label, exact=True).text_content() or ""


def copy(page: Page, name: str) -> str:
    page.evaluate("navigator.clipboard.writeText('')")
    button(page, name).click()
    expect(page.get_by_text("Copied.").first).to_be_visible()
    return str(page.evaluate("navigator.clipboard.readText()"))


def run(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def run_curl(page: Page) -> dict:
    return json.loads(run("sh", "-c", copy(page, "Copy as curl")))["choices"][0]["message"]


def test_an_unseeded_output_and_its_branch_are_copied_as_they_stand(page: Page) -> None:
    page.get_by_role("radio", name="Regex").check()
    grammar(page).fill("[a-z]{3} [a-z]{3}\n[0-9]{4}")
    page.get_by_label("Temperature").fill("2")
    page.get_by_label("Seed").fill("")
    press(page, "Generate")
    first = output(page)
    assert copy(page, "Copy answer") == first == run_curl(page)["content"]

    tokens(page).first.click()
    page.keyboard.press("ArrowRight")
    settle(page)
    kept, replaced = tokens(page).all_inner_texts()[:2]
    other = page.locator(".bars button:enabled", has_not_text=replaced).first
    chosen = other.inner_text()
    other.click()
    settle(page)
    assert tokens(page).all_inner_texts()[:2] == [kept, chosen]
    branch = output(page)
    assert first != branch == run_curl(page)["content"]
    link = copy(page, "Copy link")
    page.goto("about:blank")
    page.goto(link)
    settle(page)
    assert output(page) == branch


def test_the_example_gives_valid_json_until_an_edit_clears_it(page: Page) -> None:
    press(page, "Generate")
    jsonschema.validate(json.loads(output(page)), json.loads(grammar(page).input_value()))
    page.locator("[role=option][aria-description$='at /climate']").nth(1).click()
    settle(page)
    look(page, "workbench")
    place = button(page, "Generate").bounding_box()
    grammar(page).fill("{")
    expect(page.locator(".output, .bars, [role=listbox]")).to_have_count(0)
    expect(page.get_by_label("Grammar check")).to_contain_text("Error")
    assert button(page, "Generate").bounding_box() == place


def test_quotes_are_marked_in_the_prompt_and_fields_have_confidences(page: Page) -> None:
    button(page, "Use an example with quotes").click()
    # An emoji is one code point to the server, and two units of a string to the page.
    page.get_by_label("Prompt").fill("🎂 <b> Ada Lovelace was born in London.")
    press(page, "Generate")
    answer = json.loads(output(page))
    assert answer == {"name": "Ada Lovelace", "city": "London"}
    assert page.locator(".quoted mark").all_inner_texts() == list(answer.values())
    assert page.locator(".quoted sup").all_inner_texts() == ["/name", "/city"]
    assert "🎂 <b>" in page.locator(".quoted").inner_text()
    assert 50 < number(page.get_by_role("row", name="/city").locator("td").last) <= 100
    look(page, "quotes")
    page.get_by_label("Prompt", exact=True).fill("Something else")
    expect(page.locator(".quoted")).to_have_count(0)


def test_a_drafted_token_has_one_z(page: Page) -> None:
    page.get_by_role("radio", name="Regex").check()
    page.get_by_label("Method").select_option("draft")
    page.get_by_label("Max tokens").fill("16")
    press(page, "Generate")
    assert output(page, "Draft")
    tokens(page).first.click()
    settle(page)
    readout = page.locator(".readout")
    assert number(readout) == pytest.approx(number(figure(page, "Chance kept")), abs=0.11)


@pytest.mark.parametrize(
    ("syntax", "method", "pattern", "broken", "marked"),
    [
        ("Regex", "smc", r"\d{4}-\d\d-\d\d", "é[z-a]", "z-a"),
        ("GBNF", "beam", r"(- [A-Z][a-z]+\n){3}", 'root ::= "é"\n  | missing', "missing"),
        ("Lark", "speculative", r"[\d()+* ]+", 'start: "é" missing', "missing"),
    ],
)
def test_each_syntax(
    page: Page, syntax: str, method: str, pattern: str, broken: str, marked: str
) -> None:
    page.get_by_role("radio", name=syntax).check()
    page.get_by_label("Method").select_option(method)
    page.get_by_label("Max tokens").fill("20")
    press(page, "Generate")
    assert re.fullmatch(pattern, output(page))
    grammar(page).fill(broken)
    verdict = page.get_by_label("Grammar check")
    expect(verdict).to_contain_text("Error at line")
    assert verdict.inner_text().count("column") == 1
    assert page.locator(".editor mark").inner_text() == marked


def test_an_error_scrolls_to_its_numbered_line(page: Page) -> None:
    page.get_by_role("radio", name="GBNF").check()
    grammar(page).fill("# a comment\n" * 60 + "root ::= missing\n" + "# another\n" * 60)
    expect(page.get_by_label("Grammar check")).to_contain_text("line 61, column 10")
    expect(page.locator(".editor mark")).to_be_in_viewport()
    line = page.locator(".editor:visible pre > div").nth(60)
    assert "missing" in line.inner_text()
    assert line.evaluate("line => getComputedStyle(line, '::before').content") == "counter(line)"


def test_the_token_limit_is_named_by_its_control(page: Page) -> None:
    page.get_by_label("Max tokens").fill("3")
    button(page, "Generate").click()
    expect(page.get_by_role("alert")).to_contain_text(re.compile(r"raise “Max tokens” to \d+"))
    page.get_by_role("radio", name="Regex").check()
    page.get_by_label("Temperature").fill("0")
    page.get_by_label("Max tokens").fill("4")
    for regex, is_closed in (("[A-Za-z ]+!", True), ("No!", False)):
        grammar(page).fill(regex)
        press(page, "Generate")
        assert output(page).endswith("!")
        expect(page.get_by_text("Closed early")).to_have_count(int(is_closed))


def test_tools_and_thinking(page: Page) -> None:
    page.get_by_text("Tools and thinking").click()
    press(page, "Use an example tool")
    page.get_by_label("Prompt").fill("What is the weather in Oslo?")
    page.get_by_label("Tool choice").select_option("required")
    page.get_by_label("Thinking tokens").fill("4")
    page.get_by_label("Temperature").fill("0")
    press(page, "Generate")
    assert output(page, "Thought")
    arguments = page.get_by_label("Call to get_weather", exact=True).first.inner_text()
    assert json.loads(arguments)["city"] == "Oslo"
    look(page, "tools")
    assert "Oslo" in run(sys.executable, "-c", copy(page, "Copy as Python"))

    tools = page.get_by_role("textbox", name="Tools")
    tools.fill(tools.input_value().replace('"string"', '"strung"'))
    expect(page.locator(".editor mark")).to_have_text('"strung"')


def test_the_doctor_and_the_pressure(page: Page) -> None:
    schema = {"properties": {"city": {"enum": ["Lima", "Oslo"]}}, "required": ["city"]}
    closed = {"type": "object", **schema, "additionalProperties": False}
    grammar(page).fill(json.dumps(closed, indent=2))
    page.get_by_label("Prompt").fill('Ada lives in London. Give her "city" in JSON.')
    page.get_by_label("Max tokens").fill("16")
    press(page, "Doctor")
    expect(page.get_by_text("The grammar chooses the values.")).to_be_visible()
    expect(page.locator("tr.bad", has_text="/city")).to_be_visible()
    expect(page.locator(".callout", has_text="Advice").first).to_be_visible()
    look(page, "doctor")

    press(page, "Pressure")
    assert number(figure(page, "Push")) > 1
    assert page.locator("svg .curve").count() == 2
    expect(page.get_by_text(re.compile("Masking (looks fair|is biased) here"))).to_be_visible()
    look(page, "pressure")
    grammar(page).fill('{"items": {"pattern": "(.)\\\\1"}}')
    expect(page.get_by_label("Grammar check")).to_contain_text("#/items/pattern")
    expect(page.locator("svg.plot")).to_have_count(0)


def test_every_flag_in_the_doctors_advice_becomes_a_control(page: Page) -> None:
    doctor = ROOT / "crates/maskwright-decode/src/measure/doctor"
    source = (doctor / "advice.rs").read_text() + (doctor / "causes.rs").read_text()
    phrases = re.findall(r"(?:pass )?`--[^`]+`", re.sub(r"\\\n\s*", "", source))
    reword = "async all => all.map((await import('./parts/wording.js')).inPageTerms)"
    reworded = page.evaluate(reword, phrases)
    assert len(reworded) >= 5 and all("“" in text and "--" not in text for text in reworded)


def test_text_stays_text_in_the_page_the_link_and_the_snippets(page: Page) -> None:
    awkward = "<b>$(echo) `x` '''é🫖\"</b>&a=1#"
    page.get_by_role("radio", name="GBNF").check()
    grammar(page).fill(f"# it's a comment\nroot ::= {json.dumps(awkward, ensure_ascii=False)}")
    page.get_by_label("Prompt").fill(f"{awkward}\nJSON\n\\")
    assert run_curl(page)["content"] == awkward
    assert run(sys.executable, "-c", copy(page, "Copy as Python")) == f"{awkward}\n"

    link = copy(page, "Copy link")
    page.evaluate("localStorage.clear(), sessionStorage.clear()")
    page.goto("about:blank")
    page.goto(link)
    expect(page.get_by_label("Prompt")).to_have_value(f"{awkward}\nJSON\n\\")
    page.get_by_label("Prompt").press("Control+Enter")
    settle(page)
    assert output(page) == awkward and page.locator(".output *, .tokens b").count() == 0
    assert "\N{REPLACEMENT CHARACTER}" not in page.locator("main").inner_text()


def test_nothing_typed_is_lost(page: Page, server: Server) -> None:
    def typed() -> tuple[str, str]:
        return grammar(page).input_value(), page.get_by_label("Prompt").input_value()

    grammar(page).fill('{"type": "integer"}')
    page.get_by_label("Prompt").fill("How many?")
    page.get_by_role("radio", name="Regex").check()
    grammar(page).fill("a+")
    page.reload()
    assert typed() == ("a+", "How many?")
    page.get_by_role("radio", name="JSON Schema").check()
    assert typed() == ('{"type": "integer"}', "How many?")

    version_1 = (
        "version=1&syntax=schema&source=%7B%22type%22%3A+%22null%22%7D&show=true&prompt=Nothing%3F"
        "&method=beam&temperature=0.5&max_tokens=12&seed="
    )
    page.goto(f"{server.url}/#workbench?{version_1}")
    expect(grammar(page)).to_have_value('{"type": "null"}')
    labels = ["Prompt", "Method", "Temperature", "Max tokens", "Seed", "Key order"]
    values = [page.get_by_label(label).input_value() for label in labels]
    assert values == ["Nothing?", "beam", "0.5", "12", "", "schema"]
    expect(page.get_by_role("checkbox")).to_be_checked()

    page.get_by_label("Prompt").fill("Edited")
    page.get_by_role("link", name="Start here").click()
    page.go_back()
    page.reload()
    assert typed() == ('{"type": "null"}', "Edited")
    press(page, "Restore what I typed")
    assert typed() == ('{"type": "integer"}', "How many?")
    press(page, "Restore what I typed")
    assert typed() == ('{"type": "null"}', "Edited")
