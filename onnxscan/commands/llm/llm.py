"""Count, predict and measure one request."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from operator import index
from pathlib import Path

from onnxscan.commands.llm.counts import as_phase, bytes_of, counts_of, embedding_copies
from onnxscan.commands.llm.experts import idle_params
from onnxscan.commands.llm.files import ModelFiles, find_files
from onnxscan.commands.llm.language_model import LanguageModel, RequestSize
from onnxscan.commands.llm.passes import Passes
from onnxscan.commands.llm.predict import predict
from onnxscan.commands.llm.steps import exact_sum
from onnxscan.errors import RunError, UsageError
from onnxscan.findings import Finding
from onnxscan.predict.options import prediction_options
from onnxscan.report.llm import Generation
from onnxscan.runtime.device import Device
from onnxscan.runtime.ports import GROWING, Position
from onnxscan.support.arguments import FilePath, TargetName, public

_LARGEST = {"prompt": 1 << 31, "generate": 1 << 31, "batch": 1 << 20}


@public
def llm(
    model: FilePath,
    prompt: int = 128,
    generate: int = 128,
    batch: int = 1,
    *,
    target: TargetName | None = None,
    dtype: str | None = None,
    engine: str | None = None,
    host: TargetName | None = None,
    measure: bool = False,
    device: str = "auto",
    provider_options: Mapping[str, object] | None = None,
    timeout: float | None = None,
    threads: int | None = None,
) -> Generation:
    """Count what it costs to read a prompt and generate so many tokens, for each sequence of a batch.

    `model` is a folder from onnxruntime-genai or optimum, or a decoder's file. `target` adds predicted times and
    memory, and `measure` those of a real generation loop.
    """
    request = RequestSize(_whole(prompt, "prompt"), _whole(generate, "generate"), _whole(batch, "batch"))
    prediction = prediction_options(target, dtype, engine, host)
    place = Device(device, provider_options or {}, timeout, threads)
    language_model = LanguageModel(find_files(model, needs_weights=measure))
    with ExitStack() as stack:
        for stage in language_model.stages:
            stack.enter_context(stage.model.files.unchanged())
        passes = Passes(language_model, request)
        result = _counted(Path(model).expanduser().absolute().name, passes)
        if prediction:
            result = replace(result, predicted=predict(passes, prediction))
        return _measured(result, passes, place) if measure else result


def _whole(number: int, name: str) -> int:
    if isinstance(number, bool) or not hasattr(number, "__index__") or not 1 <= index(number) <= _LARGEST[name]:
        raise UsageError(f"{name} must be a whole number from 1 to {_LARGEST[name]:,}, not {number!r}")
    return index(number)


def _counted(name: str, passes: Passes) -> Generation:
    model, request, schedule = passes.model, passes.request, passes.schedule
    encoder = [counts_of(schedule.encoder, is_decoder=False)] if schedule.encoder else []
    prefill = [counts_of(passes.prefill), *(exact_sum(passes.counts_at, piece) for piece in passes.chunk_pieces)]
    steps = [exact_sum(passes.counts_at, piece) for piece in passes.pieces]
    weights = [each.evaluation.structure.weights for each in passes.one_per_file]
    params = sum(held.params for held in weights)
    growing = [port for port in model.later.caches if port.cache_kind in GROWING]
    fixed = [port for port in model.later.caches if port.cache_kind not in GROWING]
    end = schedule.step(schedule.length)
    block = model.later.caches[0].block
    return Generation(
        model=name,
        files=tuple(stage.name for stage in model.stages),
        prompt=request.prompt if model.takes_a_prompt else None,
        generate=request.generate,
        batch=request.batch,
        chunk_size=schedule.prefill.new if schedule.chunks else None,
        complete=passes.complete,
        params=params,
        active_params=params - sum(map(idle_params, passes.one_per_file)),
        weight_bytes=sum(held.nbytes for held in weights),
        kv_bytes_per_token=bytes_of(growing, Position(1, past=block, new=0)) // block,
        state_bytes=bytes_of(fixed, end._replace(batch=1)),
        cache_bytes=bytes_of(model.later.caches, end._replace(new=0)),
        caches=tuple(dict.fromkeys(str(port.cache_kind) for port in model.later.caches)),
        max_context=model.context.tokens if model.context else None,
        encoder=as_phase(*encoder) if encoder else None,
        prefill=as_phase(*prefill),
        decode=as_phase(passes.counts_at(schedule.steps[0])) if schedule.steps else None,
        totals=as_phase(*encoder, *prefill, *steps),
        diagnostics=tuple(_diagnostics(passes)),
    )


def _diagnostics(passes: Passes) -> Iterable[Finding]:
    notes = list(_part_notes(passes.model.files))
    notes += [note for each in passes.seen for note in (*each.graph.diagnostics, *each.costs.diagnostics)]
    if passes.model.has_source and passes.schedule.encoder is None:
        message = "No encoder was found beside the decoder, so it is left out, and its output is as long as the prompt."
        notes.append(Finding(code="no_encoder", message=message))
    notes += _tied_notes(passes)
    return {(note.code, note.node): note for note in notes if note.code != "weights_missing"}.values()


def _part_notes(files: ModelFiles) -> Iterable[Finding]:
    if found := ", ".join(f"{each.part} ({each.name})" for each in files.companions if each.path):
        message = (
            f"The work and the time of these parts are left out: {found}. Their weights are counted, and the "
            "predicted memory has one pass of each at the sizes that a scan assumes. Scan each file for its work."
        )
        yield Finding(code="work_left_out", message=message)
    if missing := ", ".join(each.name for each in files.companions if not each.path):
        message = f"genai_config.json names files that are missing, so nothing of them is counted: {missing}."
        yield Finding(code="part_missing", message=message)
    if drafts := ", ".join(files.genai.drafts):
        message = f"The request is counted without speculative decoding, so nothing of {drafts} is counted."
        yield Finding(code="draft_left_out", message=message)


def _tied_notes(passes: Passes) -> Iterable[Finding]:
    """Note a tied embedding that is stored more than once.

    transformers leaves the key out of a config where the weights are tied, as they are by default.
    """
    files = passes.model.files
    is_tied, _ = files.config("tie_word_embeddings") or (files.config("model_type") is not None, "")
    if is_tied and (copies := embedding_copies(passes.prefill, passes.one_per_file)):
        message = f"The files store the tied embedding {len(copies) + 1} times, which adds {sum(copies):,} parameters."
        yield Finding(code="tied_weights", message=message)


def _measured(result: Generation, passes: Passes, device: Device) -> Generation:
    from onnxscan.commands.llm.measure import measure  # It takes a while to import.

    try:
        measured, notes = measure(passes, device)
    except RunError as error:
        failure = Finding(code="measure_failed", message=f"The measurement failed: {error}.")
        return replace(result, diagnostics=(*result.diagnostics, failure))
    return replace(result, measured=measured, diagnostics=(*result.diagnostics, *notes))
