"""The first mask, the steps and the memory of `x-quote`, for sources of growing size.

The source is real prose: the help topics of Python's own documentation, repeated as need be. Each
output is a list of random spans of it, with a matcher of its own.
"""

import argparse
import json
import random
import re
import resource
import time
from pydoc_data.topics import topics

import numpy as np

import llama3
from engines import Maskwright

SCHEMA = json.dumps({"type": "array", "items": {"type": "string", "x-quote": True}})


def source_of(size: int) -> str:
    """Each repeat has its paragraphs in another order, so that it is not one long match."""
    rng, paragraphs = random.Random(0), "\n\n".join(topics.values()).split("\n\n")
    parts: list[str] = []
    while sum(map(len, parts)) < size:
        parts.append("\n\n".join(rng.sample(paragraphs, len(paragraphs))))
    return "".join(parts)[:size]


def measure(engine: Maskwright, size: int, outputs: int) -> str:
    source, rng = source_of(size), random.Random(1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    began = time.perf_counter()
    fresh = engine.start("json_schema", SCHEMA, quote_source=source)
    fresh()[0]()
    first_mask = time.perf_counter() - began
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak

    words, steps = [word.span() for word in re.finditer(r"\w+", source)], []
    for _ in range(outputs):
        starts = [rng.randrange(len(words) - 12) for _ in range(5)]
        spans = [source[words[at][0] : words[at + rng.randrange(12)][1]] for at in starts]
        fill, accept = fresh()
        for token in llama3.encode(json.dumps(spans, ensure_ascii=False)):
            began = time.perf_counter()
            fill()
            is_allowed = accept(token)
            steps.append(1e6 * (time.perf_counter() - began))
            assert is_allowed, spans
    return (
        f"{size:>10,} characters: first mask {1e3 * first_mask:6.1f} ms; step mean "
        f"{np.mean(steps):.1f}, p99 {np.percentile(steps, 99):.1f}, slowest {max(steps):.0f} us; "
        f"peak memory +{growth / 1024:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10**4, 10**6, 4 * 10**6])
    parser.add_argument("--outputs", type=int, default=200)
    args = parser.parse_args()
    engine = Maskwright()
    for size in args.sizes:
        print(measure(engine, size, args.outputs), flush=True)


if __name__ == "__main__":
    main()
