"""Recorded answers of TensorFlow's parse ops. `also_accept` is the right answer where TensorFlow's is a trap."""

import json
from pathlib import Path

import pytest
from elements import plain

import tfrio

CASES = [json.loads(line) for line in (Path(__file__).parent / "data/parse-cases.jsonl").read_text().splitlines()]


def literal(value):
    if isinstance(value, list):
        return [literal(item) for item in value]
    return bytes.fromhex(value["hex"]) if isinstance(value, dict) else value


def construct(owner, spec):
    arguments = {name: value for name, value in spec.items() if name != "kind"}
    if "default_value" in arguments:
        arguments["default_value"] = literal(arguments["default_value"])
    if "partitions" in arguments:
        arguments["partitions"] = [construct(tfrio.RaggedFeature, part) for part in arguments["partitions"]]
    return getattr(owner, spec["kind"])(**arguments)


def run(case):
    op, records = case["op"], [bytes.fromhex(record) for record in case["records"]]
    groups = ("context_features", "sequence_features") if "sequence" in op else ("features",)
    specs = [{key: construct(tfrio, spec) for key, spec in case[group].items()} for group in groups]
    try:
        result = getattr(tfrio, op)(records[0] if "single" in op else records, *specs)
    except tfrio.errors.InvalidArgumentError:
        return {"error": "InvalidArgumentError"}
    return plain(dict(zip(("context", "sequence", "lengths"), result, strict=False)) if "sequence" in op else result)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_recorded_case(case):
    assert run(case) in [case[name] for name in ("expect", "also_accept") if name in case]
