"""Measure a request, by a generation loop in a child process."""

from onnxscan.errors import RunError
from onnxscan.report import Diagnostic
from onnxscan.report.llm import MeasuredRequest
from onnxscan.runtime import tasks
from onnxscan.runtime.device import Device
from onnxscan.runtime.measure import fallback_notes
from onnxscan.runtime.runner import runner_on
from onnxscan.support.progress import Progress
from onnxscan.tools.llm.passes import Passes
from onnxscan.tools.llm.stage import Stage


def measure(passes: Passes, device: Device) -> tuple[MeasuredRequest, list[Diagnostic]]:
    """Raises RunError."""
    model, schedule = passes.model, passes.schedule
    job: tasks.Generation = {
        "encoder": _described(model.encoder) if model.encoder else None,
        "first": _described(model.first),
        "later": _described(model.later),
        "prefill": list(schedule.prefill),
        "steps": len(schedule.steps),
        "vocabulary": (passes.prefill.result.type.dims or (1,))[-1] or 1,
    }
    with Progress("Generating", 1), runner_on(device) as runner:
        found = runner.run(tasks.GENERATE, job)
    measured = MeasuredRequest(
        device=runner.provider.label,
        runtime=found["runtime"],
        method=found["method"],
        first_token_ms=round(1000 * found["first"], 4),
        tokens_per_s=round(passes.request.batch * len(schedule.steps) / found["steps"], 3) if schedule.steps else None,
        request_ms=round(1000 * (found["first"] + found["steps"]), 4),
        peak_bytes=found["peak"],
    )
    return measured, fallback_notes(runner)


def _described(stage: Stage) -> tasks.Stage:
    if reason := stage.model.why_weights_are_missing:
        raise RunError(f"the weights cannot be read: {reason}")
    return {"model": str(stage.path.absolute()), "ports": stage.ports}
