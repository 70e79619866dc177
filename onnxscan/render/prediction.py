"""A prediction as labelled lines."""

from collections.abc import Iterator, Mapping

from onnxscan.render.text import byte_size, milliseconds
from onnxscan.report.predict import Predicted

_METHODS = {
    "session": "from a session that was started but not run",
    "static": "from the graph alone",
}
_CAUSES = {"weight_copies": "their copies from loading", "arena_slack": "the arena's slack"}
_LIMITS = {
    "compute": "Arithmetic limits this model: {} of the time is in kernels that wait for it.",
    "memory": "Memory bandwidth limits this model: {} of the time is in kernels that wait for it.",
    "launch": "Starting kernels limits this model: {} of the time is in kernels that take longer to start than to run.",
}


def prediction_lines(predicted: Predicted) -> Iterator[tuple[str, str]]:
    yield "Predicted for", setting(predicted.target, predicted.dtype, predicted.engine, predicted.method)
    yield (
        "Predicted memory",
        memory_text(predicted.peak_bytes, predicted.peak_range_bytes[0], predicted.peak_range_bytes[1]),
    )
    yield "Made up of", causes_text(predicted.causes)
    if predicted.capacity_bytes is not None:
        yield "Fits", verdict(predicted.fits, predicted.complete, predicted.capacity_bytes)
    if predicted.latency_ms is not None and predicted.latency_range_ms and predicted.floor_ms is not None:
        time = time_text(predicted.latency_ms, *predicted.latency_range_ms)
        floor = f" The hardware's peaks allow {milliseconds(predicted.floor_ms)}." if predicted.floor_ms else ""
        yield "Predicted time", f"{time}.{floor}"
        if predicted.latency_ms:
            bound = max(predicted.bounds, key=predicted.bounds.__getitem__)
            yield "Limit", _LIMITS[bound].format(f"{predicted.bounds[bound]:.0%}")


def setting(target: str, dtype: str | None, engine: str, method: str) -> str:
    parts = [
        target,
        dtype and f"as {dtype}",
        None if engine == "onnxruntime" else f"times as {engine}",
        _METHODS[method],
    ]
    return ", ".join(filter(None, parts))


def memory_text(figure: int, low: int, high: int | None) -> str:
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


def verdict(fits: bool | None, complete: bool, capacity: int) -> str:
    room = byte_size(capacity)
    if fits is not None:
        return f"yes, in {room}" if fits else f"no, there are {room}"
    if complete:
        return f"perhaps: the top of the range is above the {room} that there are"
    return f"not known, as the figure is a lower bound. There are {room}"
