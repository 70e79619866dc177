"""Reports as the plain values of JSON."""

from dataclasses import fields
from functools import cache
from typing import Any

SCHEMA_VERSION = 1


def plain(value: Any, analyses: tuple[str, ...] = ()) -> Any:
    """A report or a part of one as dicts, lists and scalars."""
    if value is None or isinstance(value, int | str | float):
        return value
    if isinstance(value, tuple | list):
        return [plain(item, analyses) for item in value]
    if isinstance(value, dict):
        return {key: plain(item, analyses) for key, item in value.items()}
    found = {key: plain(getattr(value, name), analyses) for key, name in _keys(value.__class__, analyses)}
    for key, default in _rare(value.__class__):
        if found[key] == default:
            del found[key]
    return found


def document(value: Any, analyses: tuple[str, ...] = ()) -> dict[str, Any]:
    """What a command prints as JSON."""
    return {"schema_version": SCHEMA_VERSION, **plain(value, analyses)}


@cache
def _rare(kind: type) -> list[tuple[str, Any]]:
    rare = [item for item in fields(kind) if item.metadata.get("rare")]
    return [
        (item.name, plain(item.default_factory() if callable(item.default_factory) else item.default)) for item in rare
    ]


@cache
def _keys(kind: type, analyses: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each JSON key with its field. What names a row comes first, and what further analyses add comes last."""
    is_row = any(item.name == "complete" and item.metadata for item in fields(kind))
    wanted = [item for item in fields(kind) if item.metadata.get("analysis") in (None, *analyses)]
    wanted.sort(key=lambda item: ("analysis" in item.metadata, is_row and "figure" in item.metadata))
    return [(item.name.rstrip("_"), item.name) for item in wanted if not item.name.startswith("_")]
