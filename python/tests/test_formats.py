"""Random texts of each standard format, against an independent validator."""

import json

import jsonschema_rs
import pytest
from maskwright import Grammar
from support import random_text

FORMATS = """date date-time duration time email hostname idn-email idn-hostname ipv4 ipv6 iri
    iri-reference json-pointer relative-json-pointer uri uri-reference uri-template uuid regex"""


@pytest.mark.parametrize("name", FORMATS.split())
@pytest.mark.parametrize("negated", [False, True])
def test_outputs_are_valid(name, negated):
    rule = {"format": name}
    schema = {"type": "string", **({"not": rule} if negated else rule)}
    grammar = Grammar.json_schema(schema)
    validator = jsonschema_rs.Draft202012Validator(schema, validate_formats=True)
    for seed in range(30):
        text = random_text(grammar, seed, max_tokens=80)
        assert validator.is_valid(json.loads(text)), text
