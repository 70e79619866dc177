"""A comparison in each format."""

from collections.abc import Iterator, Sequence
from dataclasses import fields

from onnxscan.render.columns import assumption
from onnxscan.render.formats import Block, Formats
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.text import first_few, shape_text
from onnxscan.report.comparison import Comparison, Difference, Match, OutputDifference

_STEPS, _OUTPUTS = 12, 8


def _csv(comparison: Comparison) -> str:
    rows = [[shape_text(v) if isinstance(v, tuple) else v for v in vars(x).values()] for x in comparison.outputs]
    return to_csv([field.name for field in fields(OutputDifference)], rows)


def _blocks(comparison: Comparison) -> Iterator[Block]:
    outputs = comparison.outputs
    yield [
        " against ".join(comparison.sides),
        *assumption(comparison.assumed_dims),
        *_matching("Inputs", comparison.inputs),
        *_matching("Outputs", outputs),
    ]
    headings = ["Max abs", "Max rel", "Cosine"]
    worst = sorted(outputs, key=lambda x: (x.agree, -(x.max_abs_error or 0)))
    shown, others = (outputs, []) if len(outputs) <= _OUTPUTS else (worst[:_OUTPUTS], worst[_OUTPUTS:])
    rows = [[str(x.name), shape_text(x.shape), *_errors(x), _odd(x), "agree" if x.agree else "DIFFER"] for x in shown]
    yield Grid(["Output", "Shape", *headings, "NaN/inf", "Result"], rows, 2)
    if others:
        differing = sum(not x.agree for x in others)
        yield [f"These are the worst. Of the other {len(others):,}, {differing:,} differ. --format csv lists them all."]
    yield [f"{x.name}: {x.reason}{_tolerance(x)}." for x in shown if x.reason]
    yield [f"{x.name}: the best class changes at {x.changed_best:.1%} of the places." for x in shown if x.changed_best]
    if steps := comparison.error_growth:
        other = f" ({steps[0].other_node} on the other side)" if steps[0].other_node != steps[0].node else ""
        spread = sorted({round(index * (len(steps) - 1) / (_STEPS - 1)) for index in range(_STEPS)})
        some = f", at {len(spread)} of {len(steps):,} nodes" if len(spread) < len(steps) else ""
        yield [f"The graphs part at {steps[0].op_type} node {steps[0].node}{other}. The error from there on{some}:"]
        yield Grid(
            ["Node", "Type", *headings], [[steps[i].node, steps[i].op_type, *_errors(steps[i])] for i in spread], 2
        )
    yield [*filter(None, [comparison.error]), *comparison.notes]
    loosest = max(outputs, key=lambda x: x.atol or 0, default=None)
    within = _tolerance(loosest) if loosest else ""
    if comparison.error:
        yield ["Nothing was compared."]
        return
    yield [f"The outputs agree{within}." if comparison.agree else "The sides do not agree."]


def _matching(what: str, matches: Sequence[Match]) -> Iterator[str]:
    if placed := [f"{pair.name} with {pair.other_name}" for pair in matches if pair.matched_by == "position"]:
        yield f"{what} matched by position: {first_few(placed, 4)}."
    elif any(pair.matched_by for pair in matches):
        yield f"{what} matched by name."


def _errors(found: Difference) -> list[str]:
    figures = ((found.max_abs_error, ".2e"), (found.max_rel_error, ".2e"), (found.cosine, ".6f"))
    return ["-" if figure is None else format(figure, style) for figure, style in figures]


def _odd(found: Difference) -> str:
    return "-" if found.nan_mismatches is None else f"{found.nan_mismatches:,}/{found.inf_mismatches:,}"


def _tolerance(found: Difference) -> str:
    return "" if found.atol is None else f" (atol {found.atol:.2g}, rtol {found.rtol:.2g})"


COMPARISON_FORMATS = Formats(blocks=_blocks, csv=_csv)
