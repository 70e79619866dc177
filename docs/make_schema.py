"""Print the JSON Schema of the reports, from their dataclasses: python docs/make_schema.py > docs/report.schema.json"""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from onnxscan.report import Report
from onnxscan.report.audit import AuditRow
from onnxscan.report.saved import json_fields
from onnxscan.report.serial import SCHEMA_VERSION

SCALARS = {int: "integer", float: "number", str: "string", bool: "boolean", NoneType: "null"}
VERSION = {"schema_version": {"const": SCHEMA_VERSION}}


def describe(kind: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    if kind in SCALARS:
        return {"type": SCALARS[kind]}
    if is_dataclass(kind):
        optional = {item.name for item in fields(kind) if "analysis" in item.metadata or item.metadata.get("rare")}
        definitions[kind.__name__] = {
            "type": "object",
            "properties": {key: describe(hint, definitions) for key, _, hint in json_fields(kind)},
            "required": [key for key, name, _ in json_fields(kind) if name not in optional],
        }
        return {"$ref": f"#/$defs/{kind.__name__}"}
    parts = [describe(part, definitions) for part in get_args(kind) if part is not Ellipsis]
    if get_origin(kind) is UnionType:
        return {"type": [part["type"] for part in parts]} if all([*p] == ["type"] for p in parts) else {"anyOf": parts}
    if get_origin(kind) is Mapping:
        return {"type": "object", "additionalProperties": parts[1]}
    if len(parts) > 1:
        return {"type": "array", "prefixItems": parts}
    return {"type": "array", "items": parts[0]}


def schema() -> dict[str, Any]:
    definitions: dict[str, Any] = {}
    scan, row = describe(Report, definitions), describe(AuditRow, definitions)
    definitions["AuditRow"]["properties"]["status"] = {"enum": ["ok", "partial", "over_budget", "failed"]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The JSON of `onnxscan scan` or of `onnxscan audit`. Later releases may add properties.",
        "type": "object",
        "properties": VERSION,
        "required": list(VERSION),
        "oneOf": [scan, {"properties": {"models": {"type": "array", "items": row}}, "required": ["models"]}],
        "$defs": definitions,
    }


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
