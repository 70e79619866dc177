"""What a request to a language model costs: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass

from onnxscan.findings import Finding
from onnxscan.report.predict import PredictedMemory
from onnxscan.report.serial import Result
from onnxscan.support.part import part


@dataclass(frozen=True)
class Work:
    macs: int
    flops: int
    bytes_moved: int


@dataclass(frozen=True)
class Phase(Work):
    parts: Mapping[str, Work]
    """`attention`, `mlp`, `head` and `rest`. They add up to the phase."""


@part
class PredictedRequest(PredictedMemory):
    """A time is None if the target has no rates, and a figure of the steps if there are none.

    The placement is that of the prefill. If it is not complete, the tokens a second are an upper bound.
    """

    first_token_ms: float | None
    first_token_range_ms: tuple[float, float | None] | None
    first_token_floor_ms: float | None
    tokens_per_s: float | None
    tokens_per_s_range: tuple[float | None, float] | None
    step_floor_ms: float | None
    """The least that the peak rates of the hardware allow for the mean step."""
    request_ms: float | None
    bounds: Mapping[str, str]
    """For each phase, what bounds most of its time: `compute`, `memory`, `launch` or `fallback`."""
    peak_set_by: str | None
    """`logits` or `attention_scores`, if those of the prefill take more than the cache and much of the peak."""
    max_batch: int | None
    """For requests of this length. 0 if not even one fits, and None if it is not known."""
    max_context: int | None
    """The same for the prompt and the generated tokens together, at this batch."""


@dataclass(frozen=True, kw_only=True)
class MeasuredRequest:
    """The times are medians over the timed requests."""

    device: str
    runtime: str
    method: str
    first_token_ms: float
    tokens_per_s: float | None
    request_ms: float
    peak_bytes: int | None
    runs: int = 1
    first_token_range_ms: tuple[float, float] | None = None
    tokens_per_s_range: tuple[float, float] | None = None
    request_range_ms: tuple[float, float] | None = None
    """These three are the least and the most of any run. They are None after a single run."""


@dataclass(frozen=True, kw_only=True)
class Generation(Result):
    model: str
    files: tuple[str, ...]
    prompt: int | None
    """None if the encoder takes only one length."""
    generate: int
    batch: int
    chunk_size: int | None = None
    """The most tokens in one pass of the prefill, if the prompt takes several."""
    complete: bool
    params: int
    active_params: int
    weight_bytes: int
    kv_bytes_per_token: int
    """What each further token adds to the caches of one sequence."""
    state_bytes: int
    """For one sequence, the caches that do not grow: sliding windows, recurrent states, the encoder's keys."""
    cache_bytes: int
    """All caches of the whole batch at the end of the request."""
    caches: tuple[str, ...]
    """The kinds that there are: `shared`, `sliding`, `paged`, `ring`, `copied`, `state`, `cross`."""
    max_context: int | None
    encoder: Phase | None
    prefill: Phase
    decode: Phase | None
    """The first step after the prefill."""
    totals: Phase
    predicted: PredictedRequest | None = None
    measured: MeasuredRequest | None = None
    diagnostics: tuple[Finding, ...]
