"""The times and the memory of a request on a target, and the largest request that fits there."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from onnxscan.commands.llm.language_model import RequestSize
from onnxscan.commands.llm.memory import Peak, peak_of
from onnxscan.commands.llm.passes import Passes
from onnxscan.commands.llm.stage import ForwardPass
from onnxscan.commands.llm.steps import samples_of
from onnxscan.predict.latency import Duration, in_ms, one_after_the_other
from onnxscan.predict.options import PredictionOptions
from onnxscan.predict.predictor import Predictor
from onnxscan.report.llm import PredictedRequest
from onnxscan.report.sizes import ValidSizes
from onnxscan.sizing.largest import Trend, largest_that_fits, up_to_the_first_gap

_MOST_SEQUENCES, _MOST_TOKENS = 1 << 16, 1 << 20
"""Where the searches end."""


def predict(passes: Passes, prediction: PredictionOptions) -> PredictedRequest:
    model, schedule, request = passes.model, passes.schedule, passes.request
    examples = [*filter(None, [schedule.encoder]), passes.prefill]
    if model.later is not model.first:
        examples.append(passes.step_at(schedule.prefill.new))
    predictor = Predictor(prediction)
    capacity = prediction.target.memory_bytes
    peak = peak_of(model, request, predictor)
    placement = predictor.placement_of(passes.prefill.graph, passes.prefill.costs)
    common = predictor.memory_figures(peak.memory, [each.graph for each in examples], placement, passes.complete)

    def range_ms(duration: Duration) -> tuple[float, float | None]:
        return predictor.range_ms(duration.seconds, duration.shares, duration.floor, common.complete)

    def samples(pieces: list[range]) -> list[tuple[ForwardPass, float]]:
        return [(passes.step_at(past), count) for piece in pieces for past, count in samples_of(piece)]

    phases = {"encoder": _duration_of([(schedule.encoder, 1)], predictor)} if schedule.encoder else {}
    phases["prefill"] = _duration_of([(passes.prefill, 1), *samples(passes.chunk_pieces)], predictor)
    first = one_after_the_other(list(filter(None, phases.values())))
    steps = phases["decode"] = _duration_of(samples(passes.pieces), predictor)
    tokens = request.batch * len(schedule.steps)
    shortest, longest = range_ms(steps) if steps else (0, 0)

    @cache
    def peak_at(other: RequestSize) -> Peak:
        return peak if other == request else peak_of(model, other, predictor)

    max_batch = max_context = None
    if common.complete and capacity is not None and not common.refusal:
        batch = _largest_batch(passes, capacity, peak_at)
        context = _longest_context(passes, capacity, peak_at)
        max_batch, max_context = batch.size, context.size
        limits = {f"a batch of {batch.size:,}": batch.refusal, f"{context.size:,} tokens": context.refusal}
        notes = [f"Beyond {size}, a kernel fails. {refusal}" for size, refusal in limits.items() if refusal]
        common = replace(common, notes=(*notes, *common.notes))
    return PredictedRequest(
        **vars(common),
        first_token_ms=first and in_ms(first.seconds),
        first_token_range_ms=first and range_ms(first),
        first_token_floor_ms=first and in_ms(first.floor),
        tokens_per_s=steps and round(tokens / steps.seconds, 3),
        tokens_per_s_range=steps
        and (longest and round(1000 * tokens / longest, 3), round(1000 * tokens / shortest, 3)),
        step_floor_ms=steps and in_ms(steps.floor / len(schedule.steps)),
        request_ms=first and in_ms(first.seconds + (steps.seconds if steps else 0)),
        bounds={name: time.bound for name, time in phases.items() if time},
        peak_set_by=peak.set_by,
        max_batch=max_batch,
        max_context=max_context,
    )


def _duration_of(passes: list[tuple[ForwardPass, float]], predictor: Predictor) -> Duration | None:
    """Add up the time of passes, each so many times. It is None if there are none, or the target has no rates."""
    timings = [(predictor.timing_of(found.graph, found.costs), count) for found, count in passes]
    return one_after_the_other([timing.repeated(count) for timing, count in timings if timing])


class _Most(NamedTuple):
    size: int
    """0 if no size fits."""
    refusal: str | None = None
    """Why a kernel fails at the next size, if that is the limit."""


def _largest_within(capacity: int, peak_at: Callable[[int], Peak], start: int, most: int) -> _Most:
    """Find the largest size up to which every size fits."""

    def fits(size: int) -> bool:
        return peak_at(size).memory.high <= capacity and not peak_at(size).refusal

    def is_even(smaller: int, larger: int) -> bool:
        return peak_at(smaller).memory.rises_evenly_to(peak_at(larger).memory, capacity)

    sizes = ValidSizes(minimum=1, maximum=most, step=1)
    trend = Trend(lambda size: peak_at(size).memory.high, capacity, start)
    size, beyond = up_to_the_first_gap(largest_that_fits(fits, sizes, trend), fits, sizes, is_even)
    is_refused = beyond and peak_at(beyond).memory.high <= capacity
    return _Most(size or 0, peak_at(beyond).refusal if beyond and is_refused else None)


def _largest_batch(passes: Passes, capacity: int, peak_at: Callable[[RequestSize], Peak]) -> _Most:
    request = passes.request
    most = _MOST_SEQUENCES if passes.model.takes_a_batch else 1
    return _largest_within(capacity, lambda batch: peak_at(request._replace(batch=batch)), request.batch, most)


def _longest_context(passes: Passes, capacity: int, peak_at: Callable[[RequestSize], Peak]) -> _Most:
    """Find the most tokens that fit.

    The prompt grows, as that takes the most memory. After an encoder, the generated text does.
    """
    model, request = passes.model, passes.request

    def peak_with(tokens: int) -> Peak:
        if model.has_source:
            return peak_at(request._replace(generate=tokens))
        generate = min(request.generate, max(1, tokens - 1))
        return peak_at(request._replace(prompt=max(1, tokens - generate), generate=generate))

    most = model.context.tokens if model.context else _MOST_TOKENS
    if peak_with(most).memory.high <= capacity and not peak_with(most).refusal:
        return _Most(most)
    return _largest_within(capacity, peak_with, passes.schedule.length, most)
