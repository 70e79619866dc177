"""The result of `onnxscan check` in each format."""

from collections.abc import Iterator
from itertools import groupby

from onnxscan.findings import Finding
from onnxscan.render.columns import assumption
from onnxscan.render.formats import Block, Formats
from onnxscan.render.grid import to_csv
from onnxscan.render.prediction import placement_text
from onnxscan.render.text import first_few
from onnxscan.report.check import Check


def _blocks(result: Check) -> Iterator[Block]:
    yield list(_loading(result))
    yield list(_facts(result))
    if not result.passed:
        yield [f"Failed on {', '.join(result.failed_on)}."]
    elif result.findings:
        yield [f"Passed for onnxruntime {result.runtime}, as none of these findings fails it."]
    else:
        yield [f"No finding for onnxruntime {result.runtime}."]
    yield from (list(_finding(each)) for each in result.findings)
    yield [note for note in result.notes if note not in [each.message for each in result.findings]]


def _csv(result: Check) -> str:
    rows = [[each.code, each.message, " ".join(each.nodes), each.fix, each.severity] for each in result.findings]
    return to_csv(["code", "message", "nodes", "fix", "severity"], rows)


def releases_where(result: Check, names: list[str]) -> str:
    """Such as "1.16 to 1.20 and 1.23"."""
    runs = [list(run) for is_named, run in groupby(result.loads, key=names.__contains__) if is_named]
    return " and ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)


def _loading(result: Check) -> Iterator[str]:
    loading, unknown = ([name for name, loads in result.loads.items() if loads is answer] for answer in (True, None))
    provider = ", with CUDA" if result.provider == "cuda" else ""
    if loading:
        yield f"Loads in onnxruntime {releases_where(result, loading)}{provider}."
    elif unknown:
        yield f"Not known to load in any release of onnxruntime{provider}."
    else:
        yield f"Loads in no release of onnxruntime from {releases_where(result, list(result.loads))}{provider}."
    by_reason: dict[str, list[str]] = {}
    for name, reason in result.refusals.items():
        by_reason.setdefault(reason, []).append(name)
    yield from (f"Not in {releases_where(result, names)}: {reason}." for reason, names in by_reason.items())
    if unknown:
        yield f"Not known for {releases_where(result, unknown)}."


def _facts(result: Check) -> Iterator[str]:
    opsets = ", ".join(f"{domain} {version}".removeprefix("ai.onnx ") for domain, version in result.opsets.items())
    yield f"{result.model or 'ModelProto'}: IR version {result.ir_version}, opset {opsets}"
    yield from assumption(result.assumed_dims)
    causes = sum(finding.code == "cpu_fallback" for finding in result.findings)
    if result.placement and causes > 1:
        yield f"In all, {placement_text(result.placement)}."
    elif result.placement and not causes:
        yield "Every node that handles data stays on the GPU."


def _finding(finding: Finding) -> Iterator[str]:
    yield str(finding)
    if finding.nodes:
        yield f"Nodes: {first_few(finding.nodes, 3)}"
    if finding.fix:
        yield f"Fix: {finding.fix}"


CHECK_FORMATS = Formats(blocks=_blocks, csv=_csv)
