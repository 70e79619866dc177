"""Print the JSON Schema of all results, from their dataclasses: python docs/make_schema.py > docs/report.schema.json"""

import json
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import onnxscan
from onnxscan.findings.codes import ERROR, NOTE, WARNING
from onnxscan.report.serial import SCHEMA_VERSION, Result

SCALARS = {int: "integer", float: "number", str: "string", bool: "boolean", NoneType: "null"}
VERSION = {"schema_version": {"const": SCHEMA_VERSION}}


def result_types() -> list[type]:
    """A row is no document of its own."""
    exported = [getattr(onnxscan, name) for name in onnxscan.__all__ if name != "AuditRow"]
    return [kind for kind in exported if isinstance(kind, type) and issubclass(kind, Result)]


def describe(kind: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    if kind in SCALARS:
        return {"type": SCALARS[kind]}
    if is_dataclass(kind):
        definitions[kind.__name__] = describe_fields(kind, definitions)
        return {"$ref": f"#/$defs/{kind.__name__}"}
    parts = [describe(part, definitions) for part in get_args(kind) if part is not Ellipsis]
    if get_origin(kind) is UnionType:
        return {"type": [part["type"] for part in parts]} if all([*p] == ["type"] for p in parts) else {"anyOf": parts}
    if get_origin(kind) in (Mapping, dict):
        return {"type": "object", "additionalProperties": parts[1]}
    if len(parts) > 1:
        return {"type": "array", "prefixItems": parts}
    return {"type": "array", "items": parts[0]}


def describe_fields(kind: type, definitions: dict[str, Any]) -> dict[str, Any]:
    """A field with a default is not required: the files of earlier releases may lack it."""
    hints = get_type_hints(kind)
    by_key = {item.name.rstrip("_"): item for item in fields(kind) if not item.name.startswith("_")}
    return {
        "type": "object",
        "properties": {key: describe(hints[item.name], definitions) for key, item in by_key.items()},
        "required": [key for key, item in by_key.items() if item.default is item.default_factory is MISSING],
    }


def schema() -> dict[str, Any]:
    definitions: dict[str, Any] = {}
    results = [describe(kind, definitions) for kind in result_types()]
    definitions["AuditRow"]["properties"]["status"] = {"enum": ["ok", "partial", "over_budget", "failed"]}
    definitions["Finding"]["properties"]["severity"] = {"enum": [ERROR, WARNING, NOTE]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The JSON of the commands of onnxscan. Later releases may add properties.",
        "type": "object",
        "properties": VERSION,
        "required": list(VERSION),
        "anyOf": results,
        "$defs": definitions,
    }


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
