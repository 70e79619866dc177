"""The result of `onnxscan precision` in each format."""

from collections.abc import Iterator
from decimal import ROUND_CEILING, Context

from onnxscan.render.columns import assumption
from onnxscan.render.formats import Block, Formats, Labelled
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.prediction import placement_text, ranged_figures
from onnxscan.render.text import counted, first_few, milliseconds
from onnxscan.report.precision import Precision

_ROWS = 8
_AMPLE_HEADROOM = 100


def verdict(result: Precision) -> str:
    tolerance = f"the tolerance is {_percent(result.tolerance)}"
    if "not_compared" in result.failed_on:
        return (
            f"Not known to be safe in {result.dtype}: {result.reason}, which shows nothing. Give a --sample that does."
        )
    if result.error is None:
        return f"Not safe in {result.dtype}: {result.reason}."
    figures = f"the error is {_percent(result.error)}, and {tolerance}.{_changes(result.changed_best)}"
    if not result.safe and result.error <= result.tolerance:
        return f"Not safe in {result.dtype} at other sizes or on other inputs. On these, {figures}"
    return f"{'Safe' if result.safe else 'Not safe'} in {result.dtype}: {figures}"


def _changes(share: float | None) -> str:
    return f" The best class changes at {_percent(share)} of the places." if share else ""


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
    if any(x.factor <= _AMPLE_HEADROOM for x in result.headroom):
        nearest = [[x.node, _number(x.magnitude), f"{_number(x.factor)}×"] for x in result.headroom]
        yield Grid(["Nearest to the limit", "Magnitude", "Headroom"], nearest)
    yield Labelled(list(_predictions(result)))
    yield [*result.notes, *(result.narrow_predicted.notes if result.narrow_predicted else ())]


def _fix(result: Precision) -> Iterator[str]:
    if result.narrow_macs_share is None:
        return
    share = f"{result.narrow_macs_share:.1%} of the MACs are {result.dtype}"
    if result.keep:
        yield (
            f"With {counted(len(result.keep), 'node')} kept in float32, the error is {_percent(result.kept_error)}, "
            f"and {share}.{_changes(result.kept_changed_best)}"
        )
        yield f"Keep: {first_few(result.keep, 4)}"
    if found := result.quantisation:
        times = f"{milliseconds(found.latency_ms)}, where float32 takes {milliseconds(found.float32_latency_ms)}"
        yield f"The {found.form} form is the fastest that keeps to the tolerance. On this CPU it takes {times}."
    if result.written:
        yield f"Written to {result.written}. Loaded again, its error is {_percent(result.kept_error)}, and {share}."
    elif not any(note.startswith("Nothing was written") for note in result.notes):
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
    """To two digits, and never less than it is."""
    if share is None:
        return "unknown"
    rounded_up = Context(prec=2, rounding=ROUND_CEILING).create_decimal(f"{100 * share:.6g}")
    return f"{rounded_up.normalize():,f}%"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if 100 <= value < 1e7 else f"{value:.3g}"


PRECISION_FORMATS = Formats(blocks=_blocks, csv=_csv, caveats=lambda result: [verdict(result)])
