"""Steps near a token limit on MaskBench, in the thread's processor time.

Each valid instance gets a budget of its own length plus --slack, or of --cut times its length. Once
the mask refuses the instance, the output goes on with a random allowed token.
"""

import random
from collections import Counter
from time import thread_time_ns as now

import maskwright
import numpy as np

import llama3
import masks
from engines import ENGINES, Steps, allows
from walks import pick


def follow(steps: Steps, tokens: list[int]) -> tuple[list[int], list[int]]:
    """The tokens that were written, and the time of each."""
    fill, accept = steps
    written: list[int] = []
    times, rng = [], random.Random(0)
    is_following = True
    while not written or written[-1] != llama3.EOS:
        start = now()
        fill()
        spent = now() - start
        is_following = is_following and allows(tokens[len(written)])
        token = tokens[len(written)] if is_following else pick(rng, 0.9)
        start = now()
        assert token is not None and accept(token), "the mask is empty, or disagrees"
        times.append(spent + now() - start)
        written.append(token)
    return written, times


def main() -> None:
    parser = masks.arguments(__doc__)
    parser.add_argument("--slack", type=int, default=0)
    parser.add_argument("--cut", type=float, default=1.0)
    args = parser.parse_args()
    engine, outcomes = ENGINES["maskwright"](), Counter[str]()
    times, slowest = [], []
    for job in masks.jobs(args):
        try:
            fresh = engine.start(job.kind, job.source, **job.options)
        except maskwright.MaskwrightError:
            continue
        for text in (text for text, is_valid in job.texts if is_valid):
            tokens = [*llama3.encode(text), llama3.EOS]
            try:
                steps = fresh(max(1, int(args.cut * len(tokens))) + args.slack)
            except maskwright.BudgetError:
                steps = None
            written, own = follow(steps, tokens) if steps else ([], [])
            outcome = "whole" if written == tokens else "closed early" if written else "refused"
            outcomes[outcome] += 1
            if args.failures and args.cut == 1 and outcome != "whole":
                print(f"{job.name}: {outcome}")
            times += own
            if own:
                before = written[: own.index(max(own))][-8:]
                slowest.append(
                    (max(own), job.name, b"".join(llama3.token_bytes()[t] for t in before))
                )
    print(f"{dict(outcomes)}; {len(times):,} steps, mean {np.mean(times) / 1e3:.1f} us")
    print({f"p{q}": round(np.percentile(times, q) / 1e3) for q in (50, 99, 99.9, 100)})
    for time, name, context in sorted(slowest, reverse=True)[:10]:
        print(f"{time / 1e3:10,.0f} us  {name} after {context!r}")


if __name__ == "__main__":
    main()
