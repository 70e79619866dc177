"""A prediction as labelled lines."""

from collections.abc import Iterator, Mapping

from onnxscan.render.text import byte_size, counted, milliseconds
from onnxscan.report.predict import Placement, Predicted, PredictedMemory

_METHODS = {
    "session": "from a session that was started but not run",
    "static": "from the graph alone",
}
_CAUSES = {"weight_copies": "their copies from loading", "arena_slack": "the arena's slack"}
_LIMITS = {
    "compute": "Arithmetic limits this model: {} of the time is in kernels that wait for it.",
    "memory": "Memory bandwidth limits this model: {} of the time is in kernels that wait for it.",
    "launch": "Starting kernels limits this model: {} of the time is in kernels that take longer to start than to run.",
    "fallback": "The fallback limits this model: {} of the time is in nodes on the CPU and their copies.",
}


def prediction_lines(predicted: Predicted) -> Iterator[tuple[str, str]]:
    yield "Predicted for", setting_of(predicted)
    scopes = {"tile": ", for one tile", "input": ", for the whole input" if predicted.memory_for == "tile" else ""}
    yield "Predicted memory", memory_text(predicted) + scopes[predicted.memory_for]
    yield "Made up of", causes_text(predicted.causes)
    yield from fit_lines(predicted)
    if predicted.latency_ms is not None and predicted.latency_range_ms and predicted.floor_ms is not None:
        time = time_text(predicted.latency_ms, *predicted.latency_range_ms)
        floor = f" The hardware's peaks allow {milliseconds(predicted.floor_ms)}." if predicted.floor_ms else ""
        yield "Predicted time", f"{time}{scopes[predicted.time_for]}.{floor}"
        if limit := limit_text(predicted):
            yield "Limit", limit


def limit_text(predicted: Predicted) -> str | None:
    """Says what most of the time goes to, unless a part that is not counted could take more."""
    if not (predicted.latency_ms and predicted.complete):
        return None
    bound = max(predicted.bounds, key=predicted.bounds.__getitem__)
    return _LIMITS[bound].format(f"{predicted.bounds[bound]:.0%}")


def setting_of(predicted: PredictedMemory) -> str:
    engine, runtime, dtype = predicted.engine, predicted.runtime, predicted.dtype
    how = (runtime and f"in {runtime}") if engine == "onnxruntime" else f"times as {engine}"
    return ", ".join(filter(None, [predicted.target, dtype and f"as {dtype}", how, _METHODS[predicted.method]]))


def device_text(predicted: Predicted) -> str:
    """The target and the type, even where that is the model's own."""
    engine = "" if predicted.engine == "onnxruntime" else f" with {predicted.engine}"
    return f"{predicted.target}{engine}, in {predicted.dtype or 'the types of the file'}"


def ranged_figures(predicted: Predicted) -> dict[str, str]:
    """The memory and then the time, by their names among a model's figures."""
    texts = {"predicted_peak_bytes": memory_text(predicted)}
    if predicted.latency_ms is not None and predicted.latency_range_ms:
        texts["predicted_latency_ms"] = time_text(predicted.latency_ms, *predicted.latency_range_ms)
    return texts


def placement_text(placement: Placement) -> str:
    """A sentence without its full stop."""
    share, verb = placement.cpu_flops_share, "runs" if placement.cpu_nodes == 1 else "run"
    work = "an unknown share" if share is None else "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
    copies = f"{placement.copies:,} {'copy' if placement.copies == 1 else 'copies'}"
    size = f" ({byte_size(placement.copied_bytes)})" if placement.copied_bytes else ""
    return f"{counted(placement.cpu_nodes, 'node')} {verb} on the CPU, with {work} of the FLOPs and {copies}{size}"


def fit_lines(predicted: PredictedMemory) -> Iterator[tuple[str, str]]:
    if predicted.refusal:
        yield "Fits", "not known, as it does not run"
    elif predicted.capacity_bytes is not None:
        yield "Fits", _verdict(predicted.fits, predicted.complete, predicted.capacity_bytes)
    if predicted.placement:
        yield "Fallback", f"{placement_text(predicted.placement)}. onnxscan check gives the fix."


def memory_text(predicted: PredictedMemory) -> str:
    figure, (low, high) = predicted.peak_bytes, predicted.peak_range_bytes
    if high is None:
        return f"≥ {byte_size(figure)} (a lower bound)"
    return f"{byte_size(figure)} (from {byte_size(low)} to {byte_size(high)})"


def time_text(figure: float, low: float, high: float | None) -> str:
    if high is None:
        return f"≥ {milliseconds(figure)} (a lower bound)" if figure else "unknown"
    return f"{milliseconds(figure)} (from {milliseconds(low)} to {milliseconds(high)})"


def causes_text(causes: Mapping[str, int]) -> str:
    return ", ".join(
        f"{_CAUSES.get(name, name.replace('_', ' '))} {byte_size(size)}" for name, size in causes.items() if size
    )


def _verdict(fits: bool | None, complete: bool, capacity: int) -> str:
    room = byte_size(capacity)
    if fits is not None:
        return f"yes, in {room}" if fits else f"no, there are {room}"
    if complete:
        return f"perhaps: the top of the range is above the {room} that there are"
    return f"not known, as the figure is a lower bound. There are {room}"
