"""The playground's episodes in Chromium, on the real server and model."""

import json
import re

import jsonschema
import pytest
from browsing import PHONE, button, figure, look, number, on_screen, press, settle, tokens
from playwright.sync_api import Page, expect
from running import MODEL, Server, serve


def column(page: Page, index: int, rows: str = "tr") -> list[float]:
    cells = page.locator(f".bars tbody {rows} td:nth-child({index})").all()
    return [0 if "<" in cell.inner_text() else number(cell) for cell in cells]


def test_the_opening_shows_what_a_token_is(page: Page, server: Server) -> None:
    page.goto(server.url)
    expect(page.locator("#model")).to_have_text(MODEL)
    settle(page)
    look(page, "start")
    page.get_by_label("Text").fill("tea\n\n🫖")
    pieces = page.get_by_role("listitem")
    expect(pieces.last).to_contain_text("part of a character: ")
    shown = "|".join(pieces.all_inner_texts())
    assert "line break" in shown and "\N{REPLACEMENT CHARACTER}" not in shown
    page.get_by_role("link", name="Next").press("Enter")
    expect(page.get_by_role("heading", name="The mask")).to_be_focused()


def test_the_masks_rows_cover_the_whole_vocabulary(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#mask")
    settle(page)
    assert number(figure(page, "Chance kept")) > 50
    expect(page.locator(".bars tbody tr").first).not_to_have_class("is-masked")

    page.get_by_role("radio", name="Letters").check()
    settle(page)
    expect(page.locator(".bars tbody tr").first).to_contain_text("Yes")
    expect(page.locator(".bars tbody tr").first).not_to_have_class("is-masked")
    assert sum(column(page, 2)) == pytest.approx(100, abs=1)
    assert sum(column(page, 3, "tr:not(.is-masked)")) == pytest.approx(100, abs=1)

    press(page, "A bad case")
    look(page, "mask")
    assert number(figure(page, "Chance kept")) < 5
    allowed = page.locator(".bars tbody tr:not(.is-masked) .token").all_inner_texts()
    assert allowed and all(token.isdigit() for token in allowed)
    expect(page.locator(".bars tbody tr").first).to_have_class("is-masked")

    page.get_by_label("The rule, as a regex").fill("(Yes")
    expect(page.get_by_role("alert")).to_contain_text("unclosed")
    expect(page.locator(".bars")).to_be_hidden()


def test_token_by_token(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#automaton")
    settle(page)
    written = page.get_by_label("Your JSON", exact=True)
    expect(page.locator(".bars button:disabled").first).to_be_visible()
    expect(page.locator(".expected")).to_contain_text("{")
    page.locator(".bars button:enabled").first.focus()
    page.keyboard.press("Enter")
    expect(written).not_to_be_empty()
    expect(page.locator(".bars button:focus")).to_be_enabled()
    press(page, "Undo")
    assert written.text_content() == ""
    expect(button(page, "Undo")).to_be_focused()

    place, expectations = button(page, "Take the likeliest").bounding_box(), set()
    for _ in range(40):
        if "age" in page.get_by_label("Place").inner_text():
            break
        press(page, "Take the likeliest")
        expectations.add(page.locator(".expected").inner_text())
    assert page.get_by_label("Place").locator("li").all_inner_texts() == ["the answer", "age"]
    assert "Next must come any text, or a closing quote" in expectations
    assert button(page, "Take the likeliest").bounding_box() == place
    look(page, "automaton")

    press(page, "A bad case")
    for _ in range(40):
        if button(page, "Take the likeliest").is_disabled():
            break
        press(page, "Take the likeliest")
    expect(page.get_by_text("Finished.")).to_be_visible()
    expect(button(page, "Take the likeliest")).to_be_focused()
    schema = json.loads(page.locator("pre.well").last.inner_text())
    jsonschema.validate(json.loads(written.inner_text()), schema)


def test_asking_against_forcing(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#validity")
    expect(page.locator("pre", has_text="IMPORTANT: Reply")).to_have_count(3)
    page.get_by_label("Answers for each").fill("4")
    press(page, "A bad case")
    assert [number(count) for count in figure(page, "Answers").all()] == [4, 4, 4]
    bare, _, constrained = (number(rate) for rate in figure(page, "Valid").all())
    assert bare < constrained == 100
    expect(page.locator(".lane").last).not_to_contain_text("% to ")
    for summary in page.locator("summary").all():
        summary.click()
    schema = json.loads(page.get_by_role("textbox", name="Schema").input_value())
    for text in page.locator(".lane").last.locator("pre").all_inner_texts():
        jsonschema.validate(json.loads(text), schema)
    mismatches = page.locator("details", has_text="but not the schema").locator(".samples > div")
    assert mismatches.count() > 0
    for mismatch in mismatches.all():
        value, _ = json.JSONDecoder().raw_decode(mismatch.locator("pre").inner_text().strip())
        assert not jsonschema.Draft202012Validator(schema).is_valid(value)
        expect(mismatch).to_contain_text("there had to be")
    look(page, "validity")

    page.get_by_role("textbox", name="Schema").fill('{"type": "object", "requird": ["a"]}')
    expect(page.locator("summary")).to_have_count(0)
    expect(page.get_by_label("Grammar check")).to_contain_text("requird")

    abandoned = server.metric("requests_abandoned_total")
    page.get_by_label("Answers for each").fill("500")
    button(page, "A good case").click()
    expect(page.locator(".activity")).to_contain_text("of 1500 answers")
    press(page, "Stop")
    expect(button(page, "Stop")).to_be_focused()
    server.wait_for("requests_abandoned_total", abandoned + 1)


def test_the_tokenizer_trap(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#tokenizer")
    page.get_by_label("Outputs for each").fill("2")
    press(page, "A good case")
    assert any('":' in token for token in tokens(page).all_inner_texts())
    press(page, "A bad case")
    assert tokens(page).count()
    assert not any('":' in token for token in tokens(page).all_inner_texts())
    aware, naive = (number(surprise) for surprise in figure(page, "Surprise").all())
    assert naive > aware
    tokens(page).first.click()
    expect(page.locator(".readout").first).to_contain_text("a chance of")
    look(page, "tokenizer")

    page.get_by_label("Outputs for each").fill("1")
    page.get_by_role("textbox", name="Schema").fill('{"type": "string", "minLength": 9000}')
    expect(tokens(page)).to_have_count(0)
    press(page, "Generate")
    expect(page.get_by_text("stopped after 64 tokens")).to_be_visible()
    expect(page.get_by_text("0 of 1 outputs finished")).to_have_count(2)


def test_locks_are_compared_on_the_same_problems(page: Page, server: Server) -> None:
    def rows() -> list[list[str]]:
        return [row.locator("td").all_inner_texts() for row in page.locator("tbody tr").all()]

    page.goto(f"{server.url}/#reasoning")
    page.get_by_label("Problems").fill("2")
    press(page, "A bad case")
    at_once = rows()[0]
    expect(page.get_by_role("heading", name="locked at once")).to_be_visible()
    for summary in page.locator("summary").all_inner_texts():
        assert re.search(r"✓ It said \d+\.$|✗ It said \S+; the answer is \d+\.$", summary)
    page.locator("summary").first.click()
    expect(page.locator("pre").first).to_contain_text('{"answer": ')

    page.get_by_label("When to lock").fill("32")
    expect(page.locator("summary")).to_have_count(0)
    page.get_by_label("Problems").fill("1")
    press(page, "Solve")
    assert [row[0] for row in rows()] == ["At once", "After 32 tokens", "No lock"]
    assert [row[2] for row in rows()[:2]] == ["100%"] * 2
    look(page, "reasoning")
    page.get_by_label("Problems").fill("2")
    assert rows()[:2] == [at_once, ["After 32 tokens", "only 1 of 2 solved", ""]]


def test_masking_moves_the_capital_and_exact_sampling_does_not(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#bias")
    page.get_by_label("Answers for each").fill("6")
    press(page, "Compare")
    expect(page.locator("pre.well")).to_contain_text("Paris")
    masked, exact = page.locator("table").all()
    assert number(masked.locator("tr", has_text="The Hague").locator(".gauge")) > 50
    assert number(exact.locator("tr", has_text="Paris").locator(".gauge")) == 100
    look(page, "bias")
    page.get_by_label("Prompt").fill("Name a city.")
    expect(page.locator("table")).to_have_count(0)


@pytest.mark.parametrize(
    ("view", "control", "effect"),
    [
        ("mask", ".case", ".bars tbody tr"),
        ("automaton", "button.primary", ".bars tbody tr"),
        ("validity", "button.primary", ".lane .meter"),
        ("tokenizer", "button.primary", ".empty"),
        ("reasoning", "input[type=range]", ".empty"),
        ("bias", "button.primary", ".empty"),
        ("workbench", "button.primary", ".empty"),
    ],
)
def test_a_phone_shows_a_control_with_its_effect(
    page: Page, server: Server, view: str, control: str, effect: str
) -> None:
    page.set_viewport_size(PHONE)
    page.goto(f"{server.url}/#{view}")
    settle(page)
    page.locator(control).first.evaluate("element => element.scrollIntoView()")
    assert on_screen(page, page.locator(effect).first)
    assert page.locator("main [title]").count() == 0, "a title shows only on hover"


def test_an_episode_keeps_what_was_typed(page: Page, server: Server) -> None:
    page.goto(f"{server.url}/#mask")
    prompt, rule = page.get_by_label("Prompt"), page.get_by_label("The rule, as a regex")
    prompt.fill("Name a colour.")
    rule.fill("Red|Blue")
    page.reload()
    expect(rule).to_have_value("Red|Blue")
    press(page, "A bad case")
    press(page, "A good case")
    page.reload()
    press(page, "Restore what I typed")
    assert (prompt.input_value(), rule.input_value()) == ("Name a colour.", "Red|Blue")
    page.get_by_role("radio", name="Digits").check()
    press(page, "Restore what I typed")
    expect(rule).to_have_value("Red|Blue")


def test_a_wrong_key_and_a_lost_server_say_what_to_do(page: Page) -> None:
    with serve("--api-key", "open sesame") as server:
        page.goto(f"{server.url}/#mask")
        key, refusal = page.get_by_label("API key", exact=True), page.locator("#key-refused")
        expect(key).to_be_visible()
        expect(refusal).to_be_hidden()
        key.fill("open barley")
        page.keyboard.press("Enter")
        expect(refusal).to_be_visible()
        key.fill("open sesame")
        page.keyboard.press("Enter")
        expect(figure(page, "Chance kept")).to_be_visible()
    button(page, "A bad case").click()
    expect(page.get_by_role("alert")).to_contain_text("Start maskwright serve again")
