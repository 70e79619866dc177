"""Measure a request, by a generation loop in a child process."""

from statistics import median

from onnxscan.commands.llm.passes import Passes
from onnxscan.commands.llm.stage import Stage
from onnxscan.errors import RunError
from onnxscan.findings import Finding
from onnxscan.report.llm import MeasuredRequest
from onnxscan.runtime import tasks
from onnxscan.runtime.device import Device
from onnxscan.runtime.measure import fallback_notes
from onnxscan.runtime.runner import runner_on
from onnxscan.support.progress import Progress


def measure(passes: Passes, device: Device) -> tuple[MeasuredRequest, list[Finding]]:
    """Run the request and time it. Raises RunError if that fails."""
    model, schedule = passes.model, passes.schedule
    job: tasks.GenerationJob = {
        "encoder": _described(model.encoder) if model.encoder else None,
        "first": _described(model.first),
        "later": _described(model.later),
        "companions": [_described(stage) for stage in model.companions],
        "prefill": list(schedule.prefill),
        "prompt": schedule.steps.start,
        "steps": len(schedule.steps),
        "vocabulary": (passes.prefill.result.type.dims or (1,))[-1] or 1,
        "logits": model.later.logits,
        "timeout": device.timeout,
    }
    with Progress("Generating", 1), runner_on(device) as runner:
        found = runner.run(tasks.GENERATE, job)
    tokens = passes.request.batch * len(schedule.steps)
    return _summary(found, runner.provider.label, tokens), fallback_notes(runner)


def _summary(found: tasks.Generated, device: str, tokens: int) -> MeasuredRequest:
    """Sum up the timed runs. `tokens` is how many the steps of one request make."""
    first = [1000 * each for each in found["first"]]
    steps = [1000 * each for each in found["steps"]]
    return MeasuredRequest(
        device=device,
        runtime=found["runtime"],
        method=found["method"],
        runs=len(first),
        first_token_ms=round(median(first), 4),
        first_token_range_ms=_spread(first, 4),
        tokens_per_s=round(1000 * tokens / median(steps), 3) if tokens else None,
        tokens_per_s_range=_spread([1000 * tokens / each for each in steps], 3) if tokens else None,
        request_ms=round(median(first) + median(steps), 4),
        request_range_ms=_spread([a + b for a, b in zip(first, steps, strict=True)], 4),
        peak_bytes=found["peak"],
    )


def _spread(figures: list[float], digits: int) -> tuple[float, float] | None:
    return (round(min(figures), digits), round(max(figures), digits)) if len(figures) > 1 else None


def _described(stage: Stage) -> tasks.StageJob:
    if reason := stage.model.why_weights_are_missing:
        raise RunError(f"the weights cannot be read: {reason}")
    return {"model": str(stage.path.absolute()), "ports": stage.ports}
