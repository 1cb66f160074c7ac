"""Grammars of any kind with texts to accept and to reject, one JSON object a line."""

import json
from typing import Any

import report
from replay import Job


def job_for(case: dict[str, Any]) -> Job:
    texts = [(text, True) for text in case["accept"]] + [(text, False) for text in case["reject"]]
    options = {"whitespace": "any", "key_order": "any"} if case["kind"] == "json_schema" else {}
    return Job(case["name"], case["kind"], case["grammar"], texts, options)


if __name__ == "__main__":
    args = report.arguments(
        __doc__, 'lines of {"name", "kind", "grammar", "accept", "reject"}'
    ).parse_args()
    with args.data.open() as file:
        jobs = [job_for(case) for case in map(json.loads, file) if args.only in case["name"]]
    report.show(report.summarise(report.run(jobs, args)), args)
