"""The predicted peak memory of a request."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from onnxscan.analyses.cost import attention_scores
from onnxscan.commands.llm.language_model import LanguageModel, RequestSize, Schedule
from onnxscan.commands.llm.parts import mixing_tokens
from onnxscan.commands.llm.stage import ForwardPass
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Tensor
from onnxscan.ops.entry import Kind, kind_of
from onnxscan.predict.memory import KeptCache, Memory
from onnxscan.predict.predictor import Predictor
from onnxscan.runtime.ports import IN_PLACE

_NOTABLE_SHARE = 0.1
"""A smaller share of the peak is not worth pointing out."""


class Peak(NamedTuple):
    memory: Memory
    set_by: str | None
    refusal: str | None
    """Why one of its passes does not run."""


def peak_of(model: LanguageModel, request: RequestSize, predictor: Predictor) -> Peak:
    """Predict the peak memory of a request.

    Each file has a session with an arena of its own, which stays as large as its largest pass made it.
    """
    schedule = model.schedule_of(request)
    prefills = [model.first.pass_at(schedule.prefill)]
    prefills += [model.later.pass_at(schedule.after(past)) for past in schedule.chunks[-2:]]  # The last may be short.
    passes = [*filter(None, [schedule.encoder]), *prefills]
    if schedule.steps and any(port.cache_kind not in IN_PLACE for port in model.later.caches):
        passes.append(model.later.pass_at(schedule.step(schedule.steps[-1])))
    memories = {each: _memory_of(each, schedule, predictor) for each in passes}
    memories |= {stage.usual_pass: predictor.memory_of(stage.usual_pass.graph) for stage in model.companions}
    largest = {each.stage: each for each in sorted(memories, key=lambda each: memories[each].peak)}
    prefill = max(reversed(prefills), key=lambda each: memories[each].peak)
    memory = _together([memories[each] for each in largest.values()])._replace(
        method=memories[prefill].method, has_all_sizes=all(each.has_all_sizes for each in memories.values())
    )
    set_by = _set_by(prefill, memory, predictor) if prefill in largest.values() else None
    return Peak(memory, set_by, predictor.refusal([each.graph for each in passes]))


def _memory_of(found: ForwardPass, schedule: Schedule, predictor: Predictor) -> Memory:
    """Predict the memory of one pass, with its caches.

    A shared buffer has its full size from the start. Of any other cache, the pass holds the old and the new one.
    """
    end = schedule.step(schedule.length)._replace(new=0)
    held = 0
    names = set()
    for port in found.stage.caches:
        cache = found.inputs[port.name]
        names.add(port.name)
        if port.cache_kind in IN_PLACE:
            names.add(port.output or "")
            cache = Tensor(port.name, cache.type._replace(dims=port.shape_at(end)), cache.origin)
        held += predictor.nbytes(cache)
    memory = predictor.memory_of(found.graph, KeptCache(held, frozenset(names)))
    renewed = [x for name, x in found.outputs.items() if name not in names and x is not found.result]
    copies = min(sum(map(predictor.nbytes, renewed)), memory.causes["activations"])
    moved = {"cache": held + copies, "activations": memory.causes["activations"] - copies}
    return memory._replace(causes=memory.causes | moved)


def _set_by(prefill: ForwardPass, memory: Memory, predictor: Predictor) -> str | None:
    scores = 0
    with suppress(*NO_RESULT):
        for op in mixing_tokens(prefill):
            if kind_of(op) is not Kind.ATTENTION:
                scores = max(scores, 2 * predictor.nbytes(op.output))  # Before the softmax and after it.
            elif predictor.backend.memory_backend.keeps_attention_scores:
                scores = max(scores, 4 * attention_scores(op))
    sizes = {"logits": predictor.nbytes(prefill.result), "attention_scores": scores}
    largest = max(sizes, key=sizes.__getitem__)
    return largest if sizes[largest] > max(memory.causes["cache"], _NOTABLE_SHARE * memory.peak) else None


def _passed_before_running(sessions: Sequence[Memory]) -> int:
    """Tell how much less the sessions take than the sum of their peaks, since all load before any arena grows."""
    phases = [each.phases for each in sessions if each.phases]
    if len(phases) < len(sessions):
        return 0
    loading = sum(each.loaded for each in phases) + max(each.loading - each.loaded for each in phases)
    return max(0, sum(each.peak for each in sessions) - max(loading, sum(each.running for each in phases)))


def _together(sessions: Sequence[Memory]) -> Memory:
    """Add up the memory of sessions. They share one process, whose overhead counts once."""
    repeated = sum(sorted(each.causes["overhead"] for each in sessions)[:-1])
    repeated_low = sum(sorted(each.overheads[0] for each in sessions)[:-1])
    repeated_high = sum(sorted(each.overheads[1] for each in sessions)[:-1])
    causes: Counter[str] = Counter()
    for each in sessions:
        causes.update(each.causes)
    causes["overhead"] -= repeated
    passed = _passed_before_running(sessions)
    causes["weight_copies"] -= passed
    return sessions[0]._replace(
        peak=sum(each.peak for each in sessions) - repeated - passed,
        low=sum(each.low for each in sessions) - repeated_low - passed,
        high=sum(each.high for each in sessions) - repeated_high - passed,
        causes=dict(causes),
        regions=tuple(size for each in sessions for size in each.regions),
    )
