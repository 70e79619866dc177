"""The few modules that stand for a model in an audit."""

from onnxscan.render.repeats import with_repeats_folded
from onnxscan.render.rows import branches_of
from onnxscan.report import Report
from onnxscan.report.audit import TopModule


def top_modules(report: Report, most: int = 6) -> tuple[TopModule, ...]:
    """The largest parts of the model, where none has more than half of its FLOPs unless it cannot be split."""
    parts = branches_of(report)
    while large := [
        x for x in parts if x.is_module and x.children and 2 * (x.row.counts.flops or 0) > report.totals.flops
    ]:
        inside = with_repeats_folded(large[0].children, report.analyses)
        parts = [*(part for part in parts if part is not large[0]), *inside]
    rows = sorted((part.row for part in parts), key=lambda row: -(row.counts.flops or 0))[:most]
    return tuple(TopModule(x.name, x.counts.params, x.counts.macs, x.counts.flops, x.counts.complete) for x in rows)
