"""The result of `onnxscan check` in each format."""

from collections.abc import Iterator
from itertools import groupby

from onnxscan.findings import Finding
from onnxscan.render.columns import assumption
from onnxscan.render.formats import Block, Formats, Verbatim
from onnxscan.render.grid import to_csv
from onnxscan.render.prediction import placement_text
from onnxscan.render.text import at_sizes, first_few
from onnxscan.report.check import Check

_FLAWS = {
    "nan_weights": "its weights are not finite",
    "training_mode": "it is in training mode",
    "constant_output": "it ignores its input",
    "baked_size": "it does not take the sizes that it declares",
}


def _blocks(result: Check) -> Iterator[Block]:
    yield [_answer(result), _other_releases(result)]
    yield list(_facts(result))
    if not result.passed:
        yield [f"Failed on {', '.join(result.failed_on)}."]
    elif result.findings:
        yield [f"Passed for onnxruntime {result.runtime}, as none of these findings fails it."]
    else:
        yield [f"No finding for onnxruntime {result.runtime}."]
    yield from (list(finding_lines(each)) for each in result.findings)
    if result.fix_command:
        cured = " and ".join(dict.fromkeys(finding.code for finding in result.findings if finding.cure))
        yield [f"This cures {cured}, and proves that the outputs stay the same:"]
        yield Verbatim([result.fix_command])
    yield [note for note in result.notes if note not in [each.message for each in result.findings]]


def _csv(result: Check) -> str:
    rows = [[each.code, each.message, " ".join(each.nodes), each.fix, each.severity] for each in result.findings]
    return to_csv(["code", "message", "nodes", "fix", "severity"], rows)


def releases_where(result: Check, names: list[str]) -> str:
    """Such as "1.16 to 1.20 and 1.23"."""
    runs = [list(run) for is_named, run in groupby(result.loads, key=names.__contains__) if is_named]
    return " and ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)


def _answer(result: Check) -> str:
    """For the release that was asked about, with how it is known."""
    loads, tried = result.loads[result.runtime], result.tried
    where = f"onnxruntime {result.runtime}{' with CUDA' if result.provider == 'cuda' else ''}"
    is_shown = tried is not None and (tried.runtime, tried.provider, tried.loads) == (
        result.runtime,
        result.provider,
        loads,
    )
    how = " (tried)" if is_shown else ", going by its tables"
    codes = {finding.code for finding in result.findings}
    if loads is None:
        return f"Not known to load in {where}."
    if not loads:
        return f"Does not load in {where}{how}."
    if "does_not_run" in codes:
        works = (
            f" It does run{_elsewhere(result) or ' at other sizes or values'} ({_trial(result)})." if result.ran else ""
        )
        return f"Loads in {where}{how}, but does not run.{works}"
    flaws = [words for code, words in _FLAWS.items() if code in codes]
    but = f", but {' and '.join(flaws)}" if flaws else ""
    if not result.ran:
        return f"Loads in {where}{how}{but}. It is not known to run."
    if is_shown:
        return f"Loads and runs in {where} ({_trial(result)}){but}."
    return f"Loads in {where}{how}{but}. It runs{_elsewhere(result)} ({_trial(result)})."


def _trial(result: Check) -> str:
    sizes = at_sizes(result.ran)
    zeros = "" if result.tried and result.tried.has_weights else ", with zeros for the absent weights"
    return f"tried at {sizes or 'its fixed sizes'}{zeros}"


def _elsewhere(result: Check) -> str:
    """How the real session differs from the one that was asked about."""
    assert result.tried is not None
    release = f" in {result.tried.runtime}" if result.tried.runtime != result.runtime else ""
    return release + (" on the CPU" if result.tried.provider != result.provider else "")


def _other_releases(result: Check) -> str:
    others = {name: loads for name, loads in result.loads.items() if name != result.runtime}
    loading, unknown = ([name for name, loads in others.items() if loads is answer] for answer in (True, None))
    own_reason = result.refusals.get(result.runtime)
    by_reason: dict[str, list[str]] = {}
    for name in others.keys() & result.refusals.keys():
        by_reason.setdefault(result.refusals[name], []).append(name)
    parts = [f"loads in {releases_where(result, loading)}"] if loading else []
    for reason in dict.fromkeys(result.refusals.values()):
        if reason in by_reason:
            comes_first = len(parts) == bool(loading)
            why = "for the same reason" if reason == own_reason and comes_first else f"as {reason}"
            parts.append(f"not in {releases_where(result, by_reason[reason])}, {why}")
    if unknown:
        parts.append(f"not known for {releases_where(result, unknown)}")
    return f"Other releases: {'; '.join(parts)}."


def _facts(result: Check) -> Iterator[str]:
    opsets = ", ".join(f"{domain} {version}".removeprefix("ai.onnx ") for domain, version in result.opsets.items())
    yield f"{result.model or 'ModelProto'}: IR version {result.ir_version}, opset {opsets}"
    yield from assumption(result.assumed_dims)
    causes = sum(finding.code == "cpu_fallback" for finding in result.findings)
    if result.placement and causes > 1:
        yield f"In all, {placement_text(result.placement)}."
    elif result.placement and not causes:
        yield "Every node that handles data stays on the GPU."


def finding_lines(finding: Finding) -> Iterator[str]:
    yield str(finding)
    if finding.nodes:
        yield f"Nodes: {first_few(finding.nodes, 3)}"
    if finding.fix:
        yield f"Fix: {finding.fix}"


CHECK_FORMATS = Formats(blocks=_blocks, csv=_csv)
