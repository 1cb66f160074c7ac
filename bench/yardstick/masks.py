"""Coverage and speed on MaskBench: every engine gets each schema in turn, once, with no warm-up."""

import argparse
import json
import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path

import report
from replay import Job


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = report.arguments(description, 'xz-compressed lines of {"name", "schema", "tests"}')
    parser.add_argument("--every", type=int, default=1, help="take every Nth schema")
    parser.add_argument("--indent", type=int, help="pretty-print the instances")
    parser.add_argument("--key-order", default="any", choices=("any", "relaxed", "schema"))
    parser.add_argument("--whitespace", default="any", choices=("any", "bounded", "compact"))
    return parser


def jobs(args: argparse.Namespace, slack: int | None = None) -> Iterator[Job]:
    with lzma.open(args.data, "rt") as file:
        lines = sorted(file, key=lambda line: zlib.crc32(line.partition(",")[0].encode()))
    for case in map(json.loads, lines[:: args.every]):
        if args.only in case["name"]:
            texts = [
                (json.dumps(test["data"], ensure_ascii=False, indent=args.indent), test["valid"])
                for test in case["tests"]
            ]
            options = {"whitespace": args.whitespace, "key_order": args.key_order}
            source = json.dumps(case["schema"])
            yield Job(case["name"], "json_schema", source, texts, options, slack)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--slack", type=int, help="budget each valid text its length plus this")
    parser.add_argument("--plot", type=Path, help="draw the spread of the times in this file")
    args = parser.parse_args()
    results = report.run(jobs(args, args.slack), args)
    if args.plot:
        import plot

        plot.latency(report.passed_by_all(results), args.plot)
    report.show(report.summarise(results), args)
