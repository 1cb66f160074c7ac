"""Seeded random walks under the mask on MaskBench, judged by an independent validator.

Half of the walks first follow one of the schema's instances, valid or not, until the mask stops
them. A walk must never meet an empty mask, and what it finishes must validate. With --budget the
product is given that many tokens, and every walk must finish within them.
"""

import json
import random
from collections import Counter
from decimal import Decimal
from functools import partial

import jsonschema_rs
import numpy as np

import llama3
import masks
import report
from engines import MASK, Engine, Steps, allows
from replay import Job, Result

WALKS, LONGEST = 8, 400
OUTCOMES = ("valid", "invalid", "dead end", "mask disagrees", "unfinished")
CLOSERS = [llama3.EOS, *(llama3.encode(char)[0] for char in '"}],:')]
SINGLE_BYTES = 256  # the vocabulary's first ids
LATER_FORMATS = {  # asserted in the drafts that predate them, too
    name: jsonschema_rs.Draft202012Validator({"format": name}, validate_formats=True).is_valid
    for name in [
        "uuid",
        "duration",
        "iri",
        "iri-reference",
        "uri-reference",
        "uri-template",
        "json-pointer",
    ]
}


def pick(rng: random.Random, hurry: float) -> int | None:
    closers = [token for token in CLOSERS if allows(token)]
    if closers and rng.random() < hurry:
        return closers[0] if rng.random() < 0.7 else rng.choice(closers)
    allowed = np.flatnonzero(np.unpackbits(MASK.view(np.uint8), bitorder="little").view(bool))
    short = allowed[: np.searchsorted(allowed, SINGLE_BYTES)]
    pool = short if short.size and rng.random() < 0.6 else allowed
    return int(pool[rng.randrange(pool.size)]) if pool.size else None


def walk(steps: Steps, guide: list[int], rng: random.Random, limit: int) -> tuple[str, bytes]:
    fill, accept = steps
    text, free = b"", 0
    for position in range(limit):
        fill()
        token: int | None
        if not free and position < len(guide) and allows(guide[position]):
            token = guide[position]
        else:
            free += 1
            token = pick(rng, min(0.9, 0.15 + free / 60))
        if token is None:
            return "dead end", text
        if not accept(token):
            return "mask disagrees", text
        if token == llama3.EOS:
            return "finished", text
        text += llama3.token_bytes()[token]
    return "unfinished", text


def distinct(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("duplicate key")
    return members


def judge(validator: jsonschema_rs.Validator, text: bytes) -> str:
    try:
        validator.validate(
            json.loads(text.decode(), parse_float=Decimal, object_pairs_hook=distinct)
        )
    except (ValueError, ArithmeticError) as error:
        return str(error).splitlines()[0][-120:]
    return ""


def no_remote(uri: str) -> None:
    raise KeyError(uri)


def walk_job(budget: int | None, engine: Engine, job: Job) -> Result:
    try:
        schema = json.loads(job.source, parse_float=Decimal)
        validator = jsonschema_rs.validator_for(
            schema, validate_formats=True, formats=LATER_FORMATS, retriever=no_remote
        )
    except Exception:
        return Result("skipped", "the validator refuses this schema")
    try:
        fresh = engine.start(job.kind, job.source, **job.options)
        fresh(budget)
    except Exception as error:
        return Result("refused", str(error)[:160])
    result, rng = Result(), random.Random(job.name)
    guides = [json.dumps(json.loads(text), separators=(",", ":")) for text, _ in job.texts]
    for index in range(WALKS):
        guide = llama3.encode(rng.choice(guides)) if guides and index % 2 else []
        outcome, text = walk(fresh(budget), guide, rng, budget or LONGEST + len(guide))
        why = judge(validator, text) if outcome == "finished" else ""
        if outcome == "finished":
            outcome = "invalid" if why else "valid"
        result.outcomes.append(outcome)
        if outcome != "valid" and (budget or outcome != "unfinished"):
            result.status, result.detail = outcome, f"{why} {text[-200:]!r}"
    return result


if __name__ == "__main__":
    parser = masks.arguments(__doc__)
    parser.add_argument("--budget", type=int, help="tokens a walk may take, the end token included")
    parser.set_defaults(whitespace="compact")
    args = parser.parse_args()
    table = {}
    task = partial(walk_job, args.budget)
    for engine, results in report.run(masks.jobs(args), args, task=task).items():
        walks = Counter(outcome for result in results for outcome in result.outcomes)
        statuses = Counter(result.status for result in results)
        table[engine] = {
            "schemas": len(results),
            **{f"schemas {status}": statuses[status] for status in ("skipped", "refused", "died")},
            **{f"walks {outcome}": walks[outcome] for outcome in OUTCOMES},
        }
    report.show(table, args)
