"""The times and the memory of a request on a target, and the largest request that fits there."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from onnxscan.analyses.predict.latency import BOUNDS
from onnxscan.analyses.predict.notes import gaps_in, notes_on
from onnxscan.analyses.predict.predictor import Predictor, fits, in_ms
from onnxscan.report.llm import PredictedRequest
from onnxscan.targets.options import PredictionOptions
from onnxscan.tools.llm.language_model import RequestSize
from onnxscan.tools.llm.largest import largest_within
from onnxscan.tools.llm.memory import peak_of
from onnxscan.tools.llm.passes import Passes
from onnxscan.tools.llm.stage import Pass, Stage
from onnxscan.tools.llm.steps import samples_of

_MOST_SEQUENCES, _MOST_TOKENS = 1 << 16, 1 << 20
"""Where the searches end."""

Predictors = Mapping[Stage, Predictor]


class _Time(NamedTuple):
    """In seconds."""

    by_bound: dict[str, float]
    floor: float

    @property
    def seconds(self) -> float:
        return sum(self.by_bound.values())

    @property
    def bound(self) -> str:
        return max(self.by_bound, key=self.by_bound.__getitem__)

    def range_ms(self, predictor: Predictor, complete: bool) -> tuple[float, float | None]:
        return predictor.range_of(self.seconds, self.by_bound["launch"] / self.seconds, self.floor, complete)


def predict(passes: Passes, prediction: PredictionOptions) -> PredictedRequest:
    model, schedule, request = passes.model, passes.schedule, passes.request
    examples = [*filter(None, [schedule.encoder]), passes.prefill]
    if model.later is not model.first:
        examples.append(passes.step_at(schedule.prefill.new))
    predictors = {each.stage: Predictor(prediction, each.graph) for each in examples}
    memory, set_by, has_all_sizes = peak_of(model, request, predictors)
    gaps = list(dict.fromkeys(gap for each in examples for gap in gaps_in(each.graph)))
    complete = passes.complete and has_all_sizes and not gaps
    capacity, predictor = prediction.target.memory_bytes, predictors[model.first]

    opening = {"encoder": schedule.encoder, "prefill": passes.prefill}
    phases = {name: _time_of([(each, 1)], predictors) for name, each in opening.items() if each}
    first = _one_after_the_other(list(filter(None, phases.values())))
    samples = [(passes.step_at(past), count) for piece in passes.pieces for past, count in samples_of(piece)]
    steps = phases["decode"] = _time_of(samples, predictors)
    tokens = request.batch * len(schedule.steps)
    shortest, longest = steps.range_ms(predictor, complete) if steps else (0, 0)

    def most_bytes(other: RequestSize) -> int:
        return memory.high if other == request else peak_of(model, other, predictors).memory.high

    return PredictedRequest(
        target=prediction.target.name,
        method=predictor.method,
        complete=complete,
        dtype=prediction.dtype,
        engine=prediction.engine,
        first_token_ms=first and in_ms(first.seconds),
        first_token_range_ms=first and first.range_ms(predictor, complete),
        first_token_floor_ms=first and in_ms(first.floor),
        tokens_per_s=steps and round(tokens / steps.seconds, 3),
        tokens_per_s_range=steps
        and (longest and round(1000 * tokens / longest, 3), round(1000 * tokens / shortest, 3)),
        step_floor_ms=steps and in_ms(steps.floor / len(schedule.steps)),
        request_ms=first and in_ms(first.seconds + (steps.seconds if steps else 0)),
        bounds={name: time.bound for name, time in phases.items() if time},
        peak_bytes=memory.peak,
        peak_range_bytes=(memory.low, memory.high if complete else None),
        causes=memory.causes,
        peak_set_by=set_by,
        capacity_bytes=capacity,
        fits=fits(memory, capacity, complete),
        max_batch=_largest_batch(passes, capacity, most_bytes) if complete and capacity is not None else None,
        max_context=_longest_context(passes, capacity, most_bytes) if complete and capacity is not None else None,
        notes=(*gaps, *notes_on(prediction)),
    )


def _time_of(passes: list[tuple[Pass, float]], predictors: Predictors) -> _Time | None:
    """Each pass counts so many times. None if there is none, or the target has no rates."""
    times = []
    for found, count in passes:
        predictor = predictors[found.stage]
        if timing := predictor.timing_of(predictor.plan_of(found.graph), found.costs):
            by_bound = {bound: count * share * timing.seconds for bound, share in timing.shares.items()}
            times.append(_Time(by_bound, count * timing.floor))
    return _one_after_the_other(times)


def _one_after_the_other(times: list[_Time]) -> _Time | None:
    by_bound = {bound: sum(time.by_bound[bound] for time in times) for bound in BOUNDS}
    return _Time(by_bound, sum(time.floor for time in times)) if any(by_bound.values()) else None


def _largest_batch(passes: Passes, capacity: int, most_bytes: Callable[[RequestSize], int]) -> int:
    request, most = passes.request, _MOST_SEQUENCES if passes.model.takes_a_batch else 1
    return largest_within(capacity, lambda batch: most_bytes(request._replace(batch=batch)), request.batch, most)


def _longest_context(passes: Passes, capacity: int, most_bytes: Callable[[RequestSize], int]) -> int:
    """The prompt grows, as that takes the most memory. After an encoder, the generated text does."""
    model, request = passes.model, passes.request

    def bytes_at(tokens: int) -> int:
        if model.has_source:
            return most_bytes(request._replace(generate=tokens))
        generate = min(request.generate, max(1, tokens - 1))
        return most_bytes(request._replace(prompt=max(1, tokens - generate), generate=generate))

    most = model.context.tokens if model.context else _MOST_TOKENS
    return most if bytes_at(most) <= capacity else largest_within(capacity, bytes_at, passes.schedule.length, most)
