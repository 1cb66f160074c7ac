"""Gives every job to each engine in turn and prints coverage and speed side by side."""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from engines import ENGINES
from replay import Job, Result, Task, Worker, replay

STATUSES = ("pass", "refused", "rejects valid", "accepts invalid", "mask disagrees", "died")
FAULTS = ("invalid", "disagrees", "died", "dead end")
Table = Mapping[str, Mapping[str, float]]


def arguments(description: str | None, data_help: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("engines", nargs="+", choices=ENGINES)
    parser.add_argument("--data", type=Path, required=True, help=data_help)
    parser.add_argument("--only", default="", help="names that contain this")
    parser.add_argument("--seconds", type=float, default=30, help="limit for one grammar")
    parser.add_argument("--failures", action="store_true", help="list the first engine's")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parser.add_argument(
        "--strict", action="store_true", help="fail if an engine is unsound, stuck or dies"
    )
    return parser


def run(
    jobs: Iterable[Job], args: argparse.Namespace, task: Task = replay
) -> dict[str, list[Result]]:
    workers = {name: Worker(name, args.seconds, task) for name in args.engines}
    results: dict[str, list[Result]] = {name: [] for name in workers}
    for job in jobs:
        for name, each in workers.items():
            results[name].append(each.run(job))
        last = results[args.engines[0]][-1]
        if args.failures and last.status != "pass":
            print(f"{job.name}: {last.status}: {' '.join(last.detail.split())}", flush=True)
    return results


def spread(label: str, nanoseconds: Iterable[Sequence[int]]) -> dict[str, float]:
    micro = np.concatenate([np.asarray(part, dtype=float) for part in [[], *nanoseconds]]) / 1e3
    micro = micro if micro.size else np.array([np.nan])
    figures = {f"{label} mean us": micro.mean()}
    figures |= {f"{label} p{p} us": np.percentile(micro, p) for p in (50, 99, 99.9)}
    return figures | {f"{label} max us": micro.max()}


def passed_by_all(results: dict[str, list[Result]]) -> dict[str, list[Result]]:
    rows = zip(*results.values(), strict=True)
    common = [index for index, row in enumerate(rows) if all(r.status == "pass" for r in row)]
    return {name: [own[index] for index in common] for name, own in results.items()}


def summarise(results: dict[str, list[Result]]) -> Table:
    """Times are over the grammars that every engine passes, but for the 'all compiled' rows."""
    common = passed_by_all(results)
    table = {}
    for name, own in results.items():
        counts = Counter(result.status for result in own)
        shared = common[name]
        table[name] = {
            "grammars": len(own),
            **{status: counts[status] for status in STATUSES},
            "grammars timed": len(shared),
            **spread("first mask", [[r.first_mask_ns for r in shared]]),
            **spread("step", [times for r in shared for times in r.steps_ns]),
            **spread("cold step", [r.steps_ns[0] for r in shared if r.steps_ns]),
            **spread(
                "all compiled: first mask", [[r.first_mask_ns for r in own if r.first_mask_ns]]
            ),
            **spread("all compiled: step", [times for r in own for times in r.steps_ns]),
            "set-up ms": own[0].set_up_ns / 1e6,
            "process growth MB": max(result.peak_mb for result in own),
        }
    return table


def show(table: Table, args: argparse.Namespace) -> None:
    if args.json:
        args.json.write_text(json.dumps(table, indent=1))
    print(f"{'':36}" + "".join(f"{name:>14}" for name in table))
    for label in next(iter(table.values())):
        digits = 1 if label.endswith(" us") else 0
        print(f"{label:36}" + "".join(f"{t[label]:14,.{digits}f}" for t in table.values()))
    faults = {label for t in table.values() for label in t if label.endswith(FAULTS) and t[label]}
    if args.strict and faults:
        raise SystemExit(f"error: {', '.join(sorted(faults))}")
