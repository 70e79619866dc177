"""The result of `onnxscan check-deconv` in each format."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from onnxscan.render.columns import assumption
from onnxscan.render.formats import Block, Formats, Verbatim
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.text import shape_text
from onnxscan.render.tiling import per_axis
from onnxscan.report.deconv import DeconvCheck, Layer, Verdict

_STATUSES = ("agree", "differ", "refused", "unavailable")
_LISTED = 12
"""Of more cases than this, the table lists only so many of those that fail."""


def _blocks(result: DeconvCheck) -> Iterator[Block]:
    yield [*assumption(result.assumed_dims), *result.notes]
    if result.cases:
        by_backend = {name: [case.backends[name] for case in result.cases] for name in result.cases[0].backends}
        yield from (*_tables(result, by_backend), *_reasons(by_backend), [_outcome(result)])
    elif result.required:
        yield [f"Failed: nothing was checked, and --require asks for {', '.join(result.required)}."]


def _csv(result: DeconvCheck) -> str:
    keys = ("status", "max_abs_error", "tolerance", "reason", "repeat")
    rows = [
        [number, _describe(case.config), name, *(getattr(verdict, key) for key in keys)]
        for number, case in enumerate(result.cases, 1)
        for name, verdict in case.backends.items()
    ]
    return to_csv(["case", "config", "backend", *keys], rows)


def _tables(result: DeconvCheck, by_backend: dict[str, list[Verdict]]) -> Iterator[Block]:
    shown, names = list(enumerate(result.cases, 1)), list(by_backend)
    if len(shown) > _LISTED:
        shown = [(number, case) for number, case in shown if case.fails(result.required)][:_LISTED]
    yield [f"Case {number}: {_describe(case.config)}" for number, case in shown]
    for group in (names[start : start + 4] for start in range(0, len(names), 4)):
        cells = [[str(number), *(_cell(case.backends[name]) for name in group)] for number, case in shown]
        yield Grid(["Case", *group], cells, len(group) + 1)
    if len(result.cases) > _LISTED:
        counts = {name: Counter(verdict.status for verdict in verdicts) for name, verdicts in by_backend.items()}
        yield Grid(["Backend", *_STATUSES], [[name, *(str(counts[name][s]) for s in _STATUSES)] for name in names])


def _reasons(by_backend: dict[str, list[Verdict]]) -> Iterator[Block]:
    reasons = Counter(
        (name, verdict.status, textwrap.shorten(verdict.reason, 200))
        for name, verdicts in by_backend.items()
        for verdict in verdicts
        if verdict.reason
    )
    lines = [f"{name}, {status} ({count}×): {reason}" for (name, status, reason), count in reasons.most_common()]
    yield lines if len(lines) <= _LISTED else [*lines[:_LISTED], "Further reasons are in --format json."]
    for name, verdicts in by_backend.items():
        if repeats := {verdict.repeat: None for verdict in verdicts if verdict.repeat}:
            yield [f"{name} differs from the float64 reference. The smallest cases that show it:"]
            yield Verbatim(sorted(repeats, key=len)[:3])


def _outcome(result: DeconvCheck) -> str:
    counts = Counter(verdict.status for case in result.cases for verdict in case.backends.values())
    not_run = counts["refused"] + counts["unavailable"]
    summary = f"{counts['agree']:,} results agree, {counts['differ']:,} differ, and {not_run:,} did not run"
    if result.passed:
        return f"Passed: {summary}."
    return f"Failed: {summary}." if counts["differ"] else f"Failed: {summary}. {result.failures[0].message}"


def _cell(verdict: Verdict) -> str:
    return verdict.status if verdict.max_abs_error is None else f"{verdict.status} {verdict.max_abs_error:.1e}"


def _describe(layer: Layer) -> str:
    shape = shape_text((layer.batch, layer.in_channels, *layer.size))
    parts = [layer.node] if layer.node else []
    parts += [f"{shape} {layer.dtype} to {layer.out_channels} ch.", f"kernel {shape_text(layer.kernel)}"]
    for name, default in (("stride", 1), ("dilation", 1), ("padding", 0), ("output_padding", 0), ("target_shape", 0)):
        numbers = getattr(layer, name)
        if numbers and set(numbers) != {default}:
            parts.append(f"{name.replace('_', ' ')} {per_axis(numbers).replace('x', ',')}")
    if layer.auto_pad != "NOTSET":
        parts.append(layer.auto_pad)
    if layer.groups > 1:
        parts.append(f"{layer.groups} groups")
    if layer.bias:
        parts.append("bias")
    return ", ".join(parts)


DECONV_CHECK_FORMATS = Formats(blocks=_blocks, csv=_csv)
