"""The official JSON Schema Test Suite, replayed token by token under the mask.

A group passes when all its tests do; refusing a schema passes only where no test is valid.
Whole numbers are written without fraction or exponent.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import report
from replay import Job

DRAFTS = {
    "draft4": "http://json-schema.org/draft-04/schema#",
    "draft6": "http://json-schema.org/draft-06/schema#",
    "draft7": "http://json-schema.org/draft-07/schema#",
    "draft2019-09": "https://json-schema.org/draft/2019-09/schema",
    "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
}


def number(text: str) -> int | float:
    return int(value) if (value := float(text)).is_integer() else value


def jobs(root: Path) -> Iterator[Job]:
    remotes = {
        f"http://localhost:1234/{path.relative_to(root / 'remotes')}": path.read_text()
        for path in (root / "remotes").rglob("*.json")
    }
    for path in sorted((root / "tests").rglob("*.json")):
        name = path.relative_to(root / "tests").with_suffix("")
        for group in json.loads(path.read_text(), parse_float=number):
            schema = group["schema"]
            if isinstance(schema, dict):
                schema = {"$schema": DRAFTS[name.parts[0]]} | schema
            source = json.dumps(schema)
            options: dict[str, object] = {"whitespace": "any", "key_order": "any"}
            options["assert_formats"] = "optional" in name.parts
            if "localhost:1234" in source:
                options["resources"] = remotes
            texts = [
                (json.dumps(t["data"], ensure_ascii=False), t["valid"]) for t in group["tests"]
            ]
            yield Job(f"{name}: {group['description']}", "json_schema", source, texts, options)


if __name__ == "__main__":
    args = report.arguments(__doc__, "a clone of the JSON Schema Test Suite").parse_args()
    chosen = [job for job in jobs(args.data) if args.only in job.name]
    table = {}
    for engine, results in report.run(chosen, args).items():
        counts: Counter[str] = Counter()
        for job, result in zip(chosen, results, strict=True):
            part = "optional" if "/optional/" in job.name else "required"
            unsatisfiable = not any(valid for _, valid in job.texts)
            excused = result.status == "refused" and unsatisfiable
            counts[f"{part} groups"] += 1
            counts[f"{part} pass"] += result.status == "pass" or excused
            for status in report.STATUSES[1:]:
                counts[f"{part} {status}"] += result.status == status and not excused
        table[engine] = dict(counts)
    report.show(table, args)
