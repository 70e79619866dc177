"""The result of `onnxscan llm` in each format."""

from collections.abc import Iterator

from onnxscan.render.formats import Block, Formats, Labelled
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.prediction import causes_text, fit_lines, memory_text, setting_of, time_text
from onnxscan.render.text import byte_size, counted, milliseconds, scaled
from onnxscan.report.llm import Generation, MeasuredRequest, Phase, PredictedRequest, Work

_LISTED = 5
_CACHES = {
    "shared": "one buffer that all steps share",
    "sliding": "a sliding window in a shared buffer",
    "paged": "pages that all steps share",
    "ring": "a sliding window in a ring of pages",
    "copied": "copied at every step, so it is held twice",
    "state": "a recurrent state",
    "cross": "the encoder's keys and values, made once",
}
_BOUNDS = {
    "compute": "arithmetic",
    "memory": "memory bandwidth",
    "launch": "starting kernels",
    "fallback": "the fallback to the CPU",
}
_PEAKS = {
    "logits": "The prefill's logits set the peak, as the model gives them for every token of the prompt. "
    "Export it to give only the last, or read the prompt in chunks.",
    "attention_scores": "The prefill's attention scores set the peak, and they grow with the square of the prompt. "
    "Read the prompt in chunks.",
}


def _blocks(result: Generation) -> Iterator[Block]:
    refusal = [result.predicted.refusal] if result.predicted and result.predicted.refusal else []
    yield [_title(result), *refusal]
    yield Labelled(list(_facts(result)))
    yield _grid(result)
    if result.predicted:
        yield Labelled(list(_predicted(result.predicted)))
    if result.measured:
        yield Labelled(list(_measured(result.measured)))
    yield list(_notes(result))


def _title(result: Generation) -> str:
    prompt = "the encoder's fixed input" if result.prompt is None else f"a prompt of {counted(result.prompt, 'token')}"
    files = f" ({', '.join(result.files)})" if result.files != (result.model,) else ""
    return f"{result.model}{files}: {prompt}, {result.generate:,} generated, batch {result.batch:,}"


def _facts(result: Generation) -> Iterator[tuple[str, str]]:
    active = f", of which {scaled(result.active_params)} are active for a token"
    yield "Parameters", f"{scaled(result.params)} ({result.params:,}){active * (result.active_params < result.params)}"
    yield "Weights", byte_size(result.weight_bytes)
    state = f", and a fixed {byte_size(result.state_bytes)} a sequence" if result.state_bytes else ""
    per_token = f"{result.kv_bytes_per_token:,} bytes a token"
    yield "Cache", f"{per_token}{state}; {byte_size(result.cache_bytes)} for this request"
    yield "Kept as", "; ".join(_CACHES[kind] for kind in result.caches)
    if result.chunk_size:
        yield "Prompt read in", f"chunks of {counted(result.chunk_size, 'token')}"
    yield "Longest context", counted(result.max_context, "token") if result.max_context else "no limit is known"


def _phases(result: Generation) -> dict[str, Phase]:
    phases = {"encoder": result.encoder, "prefill": result.prefill, "decode": result.decode, "totals": result.totals}
    return {name: phase for name, phase in phases.items() if phase}


def _grid(result: Generation) -> Grid:
    labels = {"encoder": "Encoder", "prefill": "Prefill", "decode": "Decode step", "totals": "Request"}
    mark = "" if result.complete else "≥"

    def cell(work: Work, figure: str) -> str:
        value = getattr(work, figure)
        if not (value or result.complete):
            return "?"
        return mark + (byte_size(value) if figure == "bytes_moved" else scaled(value))

    rows = [
        [labels[name] if figure == "macs" else "", label, *(cell(x, figure) for x in (phase, *phase.parts.values()))]
        for name, phase in _phases(result).items()
        for figure, label in (("macs", "MACs"), ("flops", "FLOPs"), ("bytes_moved", "Bytes"))
    ]
    parts = ["MLP" if part == "mlp" else part.capitalize() for part in result.totals.parts]
    return Grid(["Phase", "", "Total", *parts], rows, 2, spare=("Rest",))


def _predicted(predicted: PredictedRequest) -> Iterator[tuple[str, str]]:
    yield "Predicted for", setting_of(predicted)
    if predicted.first_token_ms is not None and predicted.first_token_range_ms:
        yield "First token", time_text(predicted.first_token_ms, *predicted.first_token_range_ms)
    if predicted.tokens_per_s is not None and predicted.tokens_per_s_range:
        least, most = predicted.tokens_per_s_range
        speed = _speed(predicted.tokens_per_s)
        yield (
            "Tokens a second",
            f"≤ {speed} (an upper bound)" if least is None else f"{speed} (from {_speed(least)} to {_speed(most)})",
        )
    if predicted.request_ms is not None:
        yield "Whole request", ("" if predicted.complete else "≥ ") + milliseconds(predicted.request_ms)
    if predicted.request_ms is not None and predicted.complete:
        yield "Bound by", "; ".join(f"{_BOUNDS[bound]} in the {phase}" for phase, bound in predicted.bounds.items())
    yield "Peak memory", memory_text(predicted)
    yield "Made up of", causes_text(predicted.causes)
    yield from fit_lines(predicted)
    if predicted.max_batch is not None and predicted.max_context is not None:
        batch = f"a batch of {predicted.max_batch:,}" if predicted.max_batch else "no batch"
        context = f"a context of {predicted.max_context:,}" if predicted.max_context else "no context"
        yield "Largest that fits", f"{batch} at this length; {context} at this batch"


def _speed(tokens_per_s: float) -> str:
    return f"{tokens_per_s:,.0f}" if tokens_per_s >= 100 else f"{tokens_per_s:.3g}"


def _measured(measured: MeasuredRequest) -> Iterator[tuple[str, str]]:
    figures = [f"first token in {milliseconds(measured.first_token_ms)}"]
    if measured.tokens_per_s is not None:
        figures.append(f"{_speed(measured.tokens_per_s)} tokens a second")
    figures.append("unknown memory" if measured.peak_bytes is None else f"peak memory {byte_size(measured.peak_bytes)}")
    yield f"Measured on {measured.device}", ", ".join(figures)
    if measured.first_token_range_ms is None:
        yield "Spread", "unknown, as there was time for only one request"
        return
    ranges = [f"first token in {' to '.join(map(milliseconds, measured.first_token_range_ms))}"]
    if measured.tokens_per_s_range:
        ranges.append(f"{' to '.join(map(_speed, measured.tokens_per_s_range))} tokens a second")
    yield "Spread", f"{', '.join(ranges)}, over {measured.runs} requests"


def _notes(result: Generation) -> Iterator[str]:
    if not result.complete:
        yield "The counts are lower bounds, as a part of the model could not be counted."
    if result.predicted:
        if result.predicted.peak_set_by:
            yield _PEAKS[result.predicted.peak_set_by]
        yield from result.predicted.notes
    failures = [note for note in result.diagnostics[_LISTED:] if note.code == "measure_failed"]
    yield from (str(note) for note in (*result.diagnostics[:_LISTED], *failures))
    if more := len(result.diagnostics[_LISTED:]) - len(failures):
        yield f"And {more:,} more, which --format json lists."


def _csv(result: Generation) -> str:
    """One row, so that the rows of several requests make a table."""
    facts = "model prompt generate batch complete params active_params weight_bytes kv_bytes_per_token state_bytes"
    figures = {name: getattr(result, name) for name in (*facts.split(), "cache_bytes", "max_context")}
    for name in ("encoder", "prefill", "decode", "totals"):
        phase = getattr(result, name)
        figures |= {f"{name}_{each}": phase and getattr(phase, each) for each in ("macs", "flops", "bytes_moved")}
    for name, found in (("predicted", result.predicted), ("measured", result.measured)):
        if found:
            figures |= {f"{name}_{x}": getattr(found, x) for x in ("first_token_ms", "tokens_per_s", "peak_bytes")}
    return to_csv(list(figures), [list(figures.values())])


GENERATION_FORMATS = Formats(blocks=_blocks, csv=_csv, caveats=_notes)
