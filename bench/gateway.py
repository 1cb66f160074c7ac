"""Whether an OpenAI-compatible server's answers follow MaskBench's schemas.

Each request asks the model to repeat one of the schema's invalid instances, or else a valid one, so
a keyword that the server drops shows as an invalid answer. Run it on a model server, and then on
`maskwright serve --model URL` in front of that.
"""

import argparse
import json
import lzma
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import jsonschema_rs
import openai

OUTCOMES = ("valid", "invalid", "token limit", "refused", "failed")
# Short instances, so that an answer has room within the token limit.
LONGEST_INSTANCE, MAX_TOKENS = 120, 100


def cases(path: Path, count: int) -> list[tuple[str, Any, str]]:
    """The name, the schema and the instance of evenly spaced cases."""
    found = []
    with lzma.open(path, "rt") as lines:
        for case in map(json.loads, lines):
            tests = sorted(case["tests"], key=lambda test: test["valid"])
            texts = (json.dumps(test["data"], ensure_ascii=False) for test in tests)
            if text := next((text for text in texts if len(text) <= LONGEST_INSTANCE), None):
                found.append((case["name"], case["schema"], text))
    return [found[index * len(found) // count] for index in range(count)]


def ask(client: openai.OpenAI, args: argparse.Namespace, case: tuple[str, Any, str]) -> str:
    name, schema, instance = case
    try:
        (choice,) = client.chat.completions.create(
            model=args.model,
            messages=[{"role": "user", "content": f"Repeat this JSON exactly:\n{instance}"}],
            response_format={"type": "json_schema", "json_schema": {"name": "a", "schema": schema}},
            temperature=0,
            max_tokens=MAX_TOKENS,
            extra_body=args.extra,
        ).choices
    except openai.APIError as error:
        is_refusal = isinstance(error, openai.BadRequestError | openai.UnprocessableEntityError)
        outcome, shown = "refused" if is_refusal else "failed", str(error)
    else:
        shown = choice.message.content or ""
        outcome = "token limit" if choice.finish_reason == "length" else judge(schema, shown)
    if args.failures and outcome != "valid":
        print(f"{outcome}: {name}: {shown!r:.250}", flush=True)
    return outcome


def judge(schema: Any, text: str) -> str:
    try:
        value = json.loads(text)
    except ValueError:
        return "invalid"
    validator = jsonschema_rs.validator_for(schema, validate_formats=True)
    return "valid" if validator.is_valid(value) else "invalid"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="such as http://127.0.0.1:8000/v1")
    parser.add_argument("data", type=Path, help="MaskBench, as lines of JSON in an .xz file")
    parser.add_argument("--model", default="local")
    parser.add_argument("-n", type=int, default=200)
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--extra", type=json.loads, help="more fields for each request, as JSON")
    parser.add_argument("--failures", action="store_true")
    args = parser.parse_args()
    client = openai.OpenAI(base_url=args.url, api_key="none", timeout=300, max_retries=0)
    with ThreadPoolExecutor(args.clients) as pool:
        counts = Counter(pool.map(partial(ask, client, args), cases(args.data, args.n)))
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES))


if __name__ == "__main__":
    main()
