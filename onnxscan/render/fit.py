"""The result of `onnxscan fit` in each format."""

from collections.abc import Mapping

from onnxscan.render.columns import assumption
from onnxscan.render.formats import Block, Formats, Labelled
from onnxscan.render.grid import dimension_headings, to_csv
from onnxscan.render.prediction import prediction_lines
from onnxscan.render.text import byte_size, milliseconds
from onnxscan.render.tiling import per_axis, tiling_lines
from onnxscan.report.fit import Fit

_WHY_NO_MORE = {
    "memory": "At the next size, the top of the predicted memory is over the limit.",
    "latency": "At the next size, the top of the predicted time is over the limit.",
    "model": "The model takes no larger size.",
    "kernel": "At the next size, a kernel of the runtime fails.",
    "unknown": "At the next size, the prediction is only a lower bound.",
    None: "The memory and time do not grow with it, so the search ended there.",
}
_WHY_NOTHING = {
    "memory": "the top of the predicted memory is over the limit",
    "latency": "the top of the predicted time is over the limit",
    "unknown": "the prediction is only a lower bound, which never fits",
}


def _blocks(result: Fit) -> list[Block]:
    lines = [*(tiling_lines(result.tiling) if result.tiling else ()), *prediction_lines(result.predicted)]
    if result.next_refusal:
        lines.insert(0, ("At a larger size", result.next_refusal))
    if result.gpu_mem_limit:
        why = "Without this option of the CUDA provider, the arena may grow beyond the limit."
        lines.append(("Needs", f"gpu_mem_limit={result.gpu_mem_limit}. {why}"))
    if measured := result.measured:
        most = measured.loop_peak_bytes
        peak = "unknown memory" if most is None else f"{byte_size(most)} in a plain loop"
        outcome = "within the limits" if result.verified else "NOT within the limits"
        lines.append(("Measured", f"{peak} and {milliseconds(measured.latency_ms)} on {measured.device}, {outcome}"))
    notes = [*result.predicted.notes, *(str(note) for note in result.diagnostics)]
    return [[answer(result), *_rising(result), *assumption(result.assumed_dims)], Labelled(lines), notes]


def answer(result: Fit) -> str:
    if result.dims_if_open is None:
        return _for_this_file(result)
    if result.tiling:
        return f"This file is fixed at another size, so export it again for this plan. {_for_this_file(result)}"
    if_open = f"An export with its sizes open would allow {_sizes(result.dims_if_open)}."
    return f"{_for_this_file(result)} {if_open}"


def _rising(result: Fit) -> list[str]:
    if result.dims is None or result.varying_dims in (None, result.dims):
        return []
    return [
        "That is for a session at one size. "
        f"One that meets rising sizes takes up to {_sizes(result.varying_dims or {})}, "
        "since its arena never shrinks. Running the largest size first earns the larger answer."
    ]


def _sizes(dims: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in dims.items())


def _for_this_file(result: Fit) -> str:
    if result.predicted.refusal:
        return result.predicted.refusal
    sizes = _sizes(result.predicted_at)
    limits = []
    if result.memory_limit_bytes is not None:
        limits.append(byte_size(result.memory_limit_bytes))
    if result.latency_limit_ms is not None:
        limits.append(milliseconds(result.latency_limit_ms))
    room = f"{' and '.join(limits)} on {result.predicted.target}"
    if result.dims is None:
        return f"Nothing fits {room}: even at {sizes}, {_WHY_NOTHING[result.limited_by or 'unknown']}."
    if result.tiling:
        return f"Of the tiles that fit {room}, those of {per_axis(result.tiling.tile)} take the least work."
    if result.dims_if_open:
        return f"This file takes only {sizes}, which fits {room}."
    why = _WHY_NO_MORE[result.limited_by]
    return f"{sizes} is the largest size up to which every size fits {room}, for inference. {why}"


def _csv(result: Fit) -> str:
    predicted, measured = result.predicted, result.measured
    figures = {
        "fits": result.dims is not None,
        "limited_by": result.limited_by,
        "target": predicted.target,
        "predicted_peak_bytes": predicted.peak_bytes,
        "predicted_peak_top_bytes": predicted.peak_range_bytes[1],
        "predicted_latency_ms": predicted.latency_ms,
        "measured_peak_bytes": measured and measured.peak_bytes,
        "measured_latency_ms": measured and measured.latency_ms,
    }
    if tiling := result.tiling:
        figures |= {"tile": per_axis(tiling.tile), "halo": per_axis(tiling.halo), "tiles": tiling.tiles}
        figures |= {"work_ratio": tiling.work_ratio, "predicted_total_ms": tiling.total_ms}
    return to_csv(
        [*dimension_headings(result.predicted_at, list(figures)), *figures],
        [[*result.predicted_at.values(), *figures.values()]],
    )


FIT_FORMATS = Formats(blocks=_blocks, csv=_csv)
