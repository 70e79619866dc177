"""The one reader of reports and audits that were saved as JSON."""

import json
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from onnxscan.errors import UsageError
from onnxscan.report import Report
from onnxscan.report.audit import Audit
from onnxscan.report.serial import SCHEMA_VERSION
from onnxscan.stored.upgrades import upgraded_audit, upgraded_report
from onnxscan.support.outputs import protect

Kind = TypeVar("Kind")


def read_saved(path: Path) -> Report | Audit | None:
    """In today's types, whichever release saved it. None if it is JSON of some other kind."""
    protect(path.expanduser())
    try:
        document = parse(path.expanduser().read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check the path") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON ({error}). Save a report with -o {path.stem}.json") from None
    if not isinstance(document, dict) or "schema_version" not in document:
        return None
    if (version := document["schema_version"]) != SCHEMA_VERSION:
        raise UsageError(
            f"{path} has schema version {version}, and this release reads {SCHEMA_VERSION}. Upgrade onnxscan"
        )
    try:
        if "models" in document:
            return msgspec.convert(upgraded_audit(document), Audit)
        return msgspec.convert(upgraded_report(document), Report)
    except (KeyError, TypeError, AttributeError, msgspec.ValidationError) as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"{path} is not a whole report of a scan or an audit: {cause}") from None


def from_json(text: str, kind: type[Kind]) -> Kind:
    """A part of a result of this release. Raises ValueError if the text does not fit its type."""
    return msgspec.convert(parse(text), kind)


def parse(text: str | bytes) -> Any:
    return json.loads(text, object_hook=_with_names_of_fields)


def _with_names_of_fields(members: dict[str, Any]) -> dict[str, Any]:
    """`global` is a keyword of Python, so the field of a receptive field has another name."""
    if "global" in members and "covers_input" in members:
        members["global_"] = members.pop("global")
    return members
