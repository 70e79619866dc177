"""The result of `onnxscan precision` in each format."""

from collections.abc import Iterator

from onnxscan.render.columns import assumption
from onnxscan.render.formats import Block, Formats, Labelled
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.prediction import placement_text, ranged_figures
from onnxscan.render.text import counted, first_few
from onnxscan.report.precision import Precision

_ROWS = 8


def verdict(result: Precision) -> str:
    outcome = "the result is not finite" if result.error is None else f"the error is {_percent(result.error)}"
    safe = "Safe" if result.safe else "Not safe"
    return f"{safe} in {result.dtype}: {outcome}, and the tolerance is {_percent(result.tolerance)}."


def _blocks(result: Precision) -> Iterator[Block]:
    yield [verdict(result), *assumption(result.assumed_dims)]
    if result.layers:
        rows = [[layer.node, _percent(layer.error)] for layer in result.layers]
        yield Grid(["Quantised alone", "Error"], rows[:_ROWS])
    else:
        rows = [[x.node, x.module or "-", x.kind, _number(x.magnitude), _number(x.limit)] for x in result.causes]
        yield Grid(["Harm starts at", "Module", "Kind", "Magnitude", "Limit"], rows[:_ROWS], 3, spare=["Module"])
    if len(rows) > _ROWS:
        yield [f"And {len(rows) - _ROWS:,} more, which --format json lists."]
    yield list(_fix(result))
    nearest = [[x.node, _number(x.magnitude), f"{_number(x.factor)}×"] for x in result.headroom]
    yield Grid(["Nearest to the limit", "Magnitude", "Headroom"], nearest)
    yield Labelled(list(_predictions(result)))
    yield [*result.notes, *(result.narrow_predicted.notes if result.narrow_predicted else ())]


def _fix(result: Precision) -> Iterator[str]:
    if result.keep and result.narrow_macs_share is not None:
        yield (
            f"With {counted(len(result.keep), 'node')} kept in float32, the error is {_percent(result.kept_error)}, "
            f"and {result.narrow_macs_share:.1%} of the MACs are {result.dtype}."
        )
        yield f"Keep: {first_few(result.keep, 4)}"
    if result.written:
        yield f"Written to {result.written}. Loaded again, its error is {_percent(result.kept_error)}."
    elif result.narrow_macs_share is not None and not result.layers:
        yield "--write OUT.onnx saves that model." if result.keep else "--write OUT.onnx saves the converted model."


def _predictions(result: Precision) -> Iterator[tuple[str, str]]:
    for label, predicted in (("as it is", result.predicted), (f"in {result.dtype}", result.narrow_predicted)):
        if predicted is None:
            continue
        figures = " and ".join(reversed(ranged_figures(predicted).values()))
        fallback = f" {placement_text(predicted.placement)}." if predicted.placement else ""
        yield f"Predicted on {predicted.target}, {label}", predicted.refusal or f"{figures}.{fallback}"


def _csv(result: Precision) -> str:
    """A row for each node that is a cause, is kept, or is a layer."""
    causes, errors = {x.node: x for x in result.causes}, {x.node: x.error for x in result.layers}
    rows = [
        [
            node,
            node in result.keep,
            *(getattr(causes.get(node), x, None) for x in ("kind", "magnitude", "limit")),
            errors.get(node),
        ]
        for node in dict.fromkeys([*errors, *causes, *result.keep])
    ]
    return to_csv(["node", "keep", "kind", "magnitude", "limit", "error"], rows)


def _percent(share: float | None) -> str:
    if share is None:
        return "not finite"
    return f"{share:,.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if 100 <= value < 1e7 else f"{value:.3g}"


PRECISION_FORMATS = Formats(blocks=_blocks, csv=_csv, caveats=lambda result: [verdict(result)])
