"""How to cut a large input into tiles whose outputs join up to the output of the whole."""

from dataclasses import replace
from math import ceil, lcm

from onnxscan.report import Diagnostic, NodeReport, Report
from onnxscan.report.receptive_field import Phases, ReceptiveField
from onnxscan.report.sizes import Tiling


def with_tiling(report: Report, tile: int) -> Report:
    if report.receptive_field and report.receptive_field._phases:
        return replace(report, tiling=_tiling(report, report.receptive_field, tile))
    message = "The halo of a tile is unknown, since the receptive field is not known along every spatial axis."
    return replace(report, diagnostics=(*report.diagnostics, Diagnostic(code="unknown_tiling", message=message)))


def _tiling(report: Report, field: ReceptiveField, tile: int) -> Tiling:
    maps = [(node, each) for node in report.nodes if (each := node.receptive_field) and each.input == field.input]
    aligns, halos, follows_size = [], [], False
    for axis, phases in enumerate(field._phases):
        # Every stride on the way must find the tile at the phase that it has in the whole input.
        align = lcm(
            *(abs(each._phases[axis].advance) or 1 for _, each in maps if each._phases), abs(phases.advance) or 1
        )
        aligns.append(align)
        halos.append(_rounded_up(_reach(phases), align))
        follows_size |= phases.advance <= 0 or len(phases.intervals) > max(phases.length, 64)
    reason = _why_inexact(report, maps, field)
    if reason is None and (
        follows_size or any(align > each.input_length for align, each in zip(aligns, field._phases, strict=True))
    ):
        reason = "the positions that some node reads depend on the size of the whole input, as with align_corners"
    return Tiling(
        tile=tuple(_rounded_up(tile, align) for align in aligns),
        halo=tuple(halos),
        align=tuple(aligns),
        exact=reason is None,
        reason=reason,
    )


def _reach(phases: Phases) -> int:
    """How far the field of any output position goes beyond the part of the input that the position stands for."""
    stride = phases.advance / len(phases.intervals)
    beyond = [
        max(phase * stride - ends[0], ends[1] + 1 - (phase + 1) * stride)
        for phase, ends in enumerate(phases.intervals)
        if ends
    ]
    return ceil(max([0, *beyond]))


def _why_inexact(report: Report, maps: list[tuple[NodeReport, ReceptiveField]], field: ReceptiveField) -> str | None:
    output = report.outputs[0].name
    last = next((each for node, each in maps if any(tensor.name == output for tensor in node.outputs)), field)
    if not (last.global_ or field.global_):
        return None
    mixing = next((f"{node.op_type} node {node.name}" for node, each in maps if each.global_), "an attention")
    return f"{mixing} mixes all positions, and sees only those of the tile"


def _rounded_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
