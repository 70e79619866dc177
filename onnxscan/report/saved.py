"""Reports that were saved as JSON."""

import json
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from onnxscan.errors import UsageError
from onnxscan.report.serial import SCHEMA_VERSION


def read_saved(path: Path) -> dict[str, Any] | None:
    """The document, or None if it is JSON of some other kind."""
    try:
        document = json.loads(path.expanduser().read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check the path") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON ({error}). Save a report with -o {path.stem}.json") from None
    if not isinstance(document, dict) or "schema_version" not in document:
        return None
    if document["schema_version"] != SCHEMA_VERSION:
        version = document["schema_version"]
        raise UsageError(
            f"{path} has schema version {version}, and this release reads {SCHEMA_VERSION}. Upgrade onnxscan"
        )
    return document


def revive(kind: Any, value: Any) -> Any:
    """The reverse of `plain`, for a report's dataclass or the type of one of its fields."""
    if value is None:
        return None
    if get_origin(kind) is UnionType:
        return revive(next(option for option in get_args(kind) if option is not NoneType), value)
    if get_origin(kind) is tuple:
        return tuple(revive(get_args(kind)[0], item) for item in value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: revive(hint, value[key]) for key, name, hint in json_fields(kind) if key in value})
    return value


@cache
def json_fields(kind: Any) -> list[tuple[str, str, Any]]:
    """Each JSON key of a dataclass, with its field's name and type."""
    hints = get_type_hints(kind)
    return [(item.name.rstrip("_"), item.name, hints[item.name]) for item in fields(kind) if item.name[0] != "_"]
