"""A greedy generation loop. It does not stop at the end of a text, so that it always makes as many tokens as asked."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime as ort

from onnxscan.runtime.ports import IN_PLACE, CacheKind, Content, Port, Position
from onnxscan.runtime.provider import Context, Provider
from onnxscan.runtime.tasks import Generated, GenerationJob, StageJob
from onnxscan.runtime.worker import session
from onnxscan.runtime.worker.measure import meter_for

_FEWEST_RUNS, _MOST_RUNS, _SECONDS = 3, 20, 2.0
_MOST_SECONDS = 60.0
"""A request is not repeated beyond this time, even if that leaves fewer runs than the fewest."""


class _StageSession:
    def __init__(self, provider: Provider, described: StageJob, logits: str = "logits") -> None:
        chosen = session.options()
        chosen.enable_mem_pattern = False  # Real requests seldom repeat a shape, as these do.
        self.running = session.start({"model": described["model"]}, provider, chosen)
        self.ports = [Port(*port) for port in described["ports"]]
        self.outputs = [output.name for output in self.running.get_outputs()]
        self.result = logits if logits in self.outputs else self.outputs[0]


class _GenerationLoop:
    """One request. The caches stay on the device, and the logits come to the CPU."""

    def __init__(self, provider: Provider, job: GenerationJob, later: _StageSession, start: Position) -> None:
        self.device = provider.device
        self.random = np.random.default_rng(0)
        self.vocabulary = job["vocabulary"]
        self.prompt = job["prompt"]
        self.encoded: Any = None
        self.tokens: Any = None
        self.ports = [port for port in later.ports if port.cache_kind]
        self.end = start._replace(past=self.prompt + job["steps"], new=0)
        self.caches = {
            port.name: self._zeros(port, self.end if port.cache_kind in IN_PLACE else start) for port in self.ports
        }

    def _zeros(self, port: Port, at: Position) -> Any:
        return ort.OrtValue.ortvalue_from_numpy(np.zeros(port.shape_at(at), port.dtype), *self.device)

    def encode(self, stage: _StageSession, at: Position) -> None:
        outputs = self._run(stage, at)
        self.encoded = outputs[stage.result]
        self._renew(outputs, at)

    def decode(self, stage: _StageSession, at: Position) -> None:
        outputs = self._run(stage, at)
        logits = outputs[stage.result].numpy()
        self.tokens = logits.reshape(at.batch, -1, logits.shape[-1])[:, -1].argmax(-1)
        self._renew(outputs, at)

    def _renew(self, outputs: dict[str, Any], at: Position) -> None:
        """Take the new caches from a pass.

        A merged decoder gives empty tensors for the encoder's keys at all but its first pass.
        """
        for port in self.ports:
            name = port.output or port.name.replace("past_key_values", "past").replace("past", "present")
            if (
                name in outputs
                and port.cache_kind not in IN_PLACE
                and not (port.cache_kind == CacheKind.CROSS and at.past)
            ):
                self.caches[port.name] = outputs[name]

    def _run(self, stage: _StageSession, at: Position) -> dict[str, Any]:
        binding = stage.running.io_binding()
        for port in stage.ports:
            if port.cache_kind or (port.content == Content.ENCODED and self.encoded is not None):
                binding.bind_ortvalue_input(port.name, self.caches.get(port.name, self.encoded))
            else:
                binding.bind_cpu_input(port.name, self._value(port, at))
        shared = {port.output: self.caches[port.name] for port in stage.ports if port.cache_kind in IN_PLACE}
        for name in stage.outputs:
            if name in shared:
                binding.bind_ortvalue_output(name, shared[name])
            else:
                binding.bind_output(name, *(("cpu", 0) if name == stage.result else self.device))
        stage.running.run_with_iobinding(binding)
        binding.synchronize_outputs()
        return dict(zip(stage.outputs, binding.get_outputs(), strict=True))

    def _value(self, port: Port, at: Position) -> Any:
        shape = port.shape_at(at)
        if port.content in (Content.FEATURES, Content.ENCODED):
            return self.random.random(shape, np.float32).astype(port.dtype)
        if port.content == Content.TOKENS:
            tokens = self.tokens if at.past >= self.prompt else self.random.integers(0, self.vocabulary, shape)
            return tokens.reshape(shape).astype(port.dtype)
        if port.content == Content.BLOCK_TABLE:  # Each sequence keeps its blocks for the whole request.
            return port.value_at(self.end)
        return port.value_at(at)


def generate(job: GenerationJob, context: Context) -> Generated:
    provider = context.provider
    meter = meter_for(provider)
    encoder = _StageSession(provider, job["encoder"]) if job["encoder"] else None
    first = _StageSession(provider, job["first"], job["logits"])
    later = first if job["later"] == job["first"] else _StageSession(provider, job["later"], job["logits"])
    companions = [_StageSession(provider, each) for each in job["companions"]]
    start = Position(*job["prefill"])
    prompt = job["prompt"]

    def request() -> tuple[float, float]:
        loop = _GenerationLoop(provider, job, later, start)
        began = time.perf_counter()
        if encoder:
            loop.encode(encoder, start)
        loop.decode(first, start)
        for past in range(start.new, prompt, start.new):
            loop.decode(later, start._replace(past=past, new=min(start.new, prompt - past)))
        has_token = time.perf_counter()
        for past in range(prompt, prompt + job["steps"]):
            loop.decode(later, start._replace(past=past, new=1))
        ended = time.perf_counter()
        meter.sample()
        return has_token - began, ended - has_token

    to_first_token, of_steps = map(list, zip(*_repeated(request, job["timeout"]), strict=True))
    reading = meter.reading()
    del companions  # They take memory up to here.
    return {**reading, "first": to_first_token, "steps": of_steps, "runtime": session.RUNTIME}


def _repeated(request: Callable[[], tuple[float, float]], timeout: float | None) -> list[tuple[float, float]]:
    """Time all requests but the first, which warms up. Half of a time-out is left for loading."""
    limit = min(_MOST_SECONDS, timeout / 2) if timeout else _MOST_SECONDS
    warm_up = sum(request())
    times = [request()]
    while len(times) < _MOST_RUNS:
        spent = sum(map(sum, times))
        if warm_up + spent + sum(times[-1]) > limit or (len(times) >= _FEWEST_RUNS and spent >= _SECONDS):
            break
        times.append(request())
    return times
