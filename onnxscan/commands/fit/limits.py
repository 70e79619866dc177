"""What a size must keep to."""

from dataclasses import replace
from typing import NamedTuple

from onnxscan.errors import UsageError
from onnxscan.predict.options import PredictionOptions
from onnxscan.predict.predictor import Prediction
from onnxscan.support.notation import parse_count, parse_milliseconds

_MOST_BYTES = 10**15


class Limits(NamedTuple):
    memory: int | None
    latency: float | None
    caps_the_arena: bool
    """Whether the memory is a limit on a GPU that the GPU itself does not set."""

    def broken_by(self, prediction: Prediction) -> str | None:
        predicted = prediction.whole
        if predicted.refusal:
            return "kernel" if prediction.loads else "does_not_load"
        memory, latency = predicted.peak_range_bytes[1], (predicted.latency_range_ms or (0, 0))[1]
        if memory is None or latency is None:
            return "unknown"
        if self.memory is not None and memory > self.memory:
            return "memory"
        return "latency" if self.latency is not None and latency > self.latency else None

    def for_the_arena(self, prediction: Prediction) -> int | None:
        """The gpu_mem_limit with which the prediction holds. None if it needs none."""
        return self.memory - prediction.memory.overheads[1] if self.caps_the_arena and self.memory else None


def options_and_limits(
    prediction: PredictionOptions | None, memory: object, latency: object
) -> tuple[PredictionOptions, Limits]:
    assert prediction is not None
    target = prediction.target
    if memory is not None:
        limit = parse_count(memory, "the memory", in_bytes=True)
        if isinstance(memory, str) and not memory.strip()[-1:].isalpha() and limit < 1 << 20:
            raise UsageError(f"the memory {memory} has no unit. Write it as in {memory}GB")
        if limit >= _MOST_BYTES:
            raise UsageError(f"the memory {memory} is beyond any device. Give less than 1,000 TB")
        target = replace(target, memory_gb=limit / 1e9, usable_memory_gb=None)
    milliseconds = None if latency is None else parse_milliseconds(latency, "the latency")
    limits = Limits(target.memory_bytes, milliseconds, caps_the_arena=memory is not None and target.kind == "gpu")
    if limits.latency is not None and not target.has_rates:
        raise UsageError(f"no time can be predicted for {target.name}. Run onnxscan calibrate there, or drop --latency")
    if limits.memory is None and limits.latency is None:
        raise UsageError(f"the target {target.name} has no memory_gb. Add it, or give --memory or --latency")
    return prediction._replace(target=target), limits
