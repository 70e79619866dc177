"""The predicted peak memory of a request."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from onnxscan.analyses.predict.memory import Cache, Memory
from onnxscan.analyses.predict.plan import Plan
from onnxscan.analyses.predict.predictor import Predictor
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Tensor
from onnxscan.ops.entry import Kind, kind_of
from onnxscan.ops.kernels.scratch import attention_scores
from onnxscan.runtime.ports import IN_PLACE
from onnxscan.tools.llm.language_model import LanguageModel, RequestSize, Schedule
from onnxscan.tools.llm.parts import mixing_tokens
from onnxscan.tools.llm.stage import Pass, Stage

_NOTABLE_SHARE = 0.1
"""Of the peak. Less is not worth pointing out."""


class Peak(NamedTuple):
    memory: Memory
    set_by: str | None
    complete: bool


def peak_of(model: LanguageModel, request: RequestSize, predictors: Mapping[Stage, Predictor]) -> Peak:
    """Each file has a session with an arena of its own, which stays as large as its largest pass made it."""
    schedule = model.schedule_of(request)
    prefill = model.first.pass_at(schedule.prefill)
    passes = [*filter(None, [schedule.encoder]), prefill]
    if schedule.steps and any(port.cache_kind not in IN_PLACE for port in model.later.caches):
        passes.append(model.later.pass_at(schedule.step(schedule.steps[-1])))
    plans = {each: predictors[each.stage].plan_of(each.graph) for each in passes}
    memories = {each: _memory_of(each, plans[each], schedule, predictors[each.stage]) for each in passes}
    largest = {each.stage: each for each in sorted(passes, key=lambda each: memories[each].peak)}
    memory = _together([memories[each] for each in largest.values()])
    on_gpu = predictors[model.first].target.is_gpu
    set_by = _set_by(prefill, plans[prefill], memory, on_gpu) if prefill in largest.values() else None
    return Peak(memory, set_by, not any(plan.has_unknown_sizes for plan in plans.values()))


def _memory_of(found: Pass, plan: Plan, schedule: Schedule, predictor: Predictor) -> Memory:
    """A shared buffer has its full size from the start. Of any other cache, the pass holds the old and the new one."""
    end = schedule.step(schedule.length)._replace(new=0)
    held, names = 0, set()
    for port in found.stage.caches:
        cache = found.inputs[port.name]
        names.add(port.name)
        if port.cache_kind in IN_PLACE:
            names.add(port.output or "")
            cache = Tensor(port.name, cache.type._replace(dims=port.shape_at(end)), cache.origin)
        held += plan.nbytes(cache)
    memory = predictor.memory_of(plan, Cache(held, frozenset(names)))
    renewed = [x for name, x in found.outputs.items() if name not in names and x is not found.result]
    copies = min(sum(map(plan.nbytes, renewed)), memory.causes["activations"])
    moved = {"cache": held + copies, "activations": memory.causes["activations"] - copies}
    return memory._replace(causes=memory.causes | moved)


def _set_by(prefill: Pass, plan: Plan, memory: Memory, on_gpu: bool) -> str | None:
    scores = 0
    with suppress(*NO_RESULT):
        for op in mixing_tokens(prefill):
            if kind_of(op) is not Kind.ATTENTION:
                scores = max(scores, 2 * plan.nbytes(op.output))  # Before the softmax and after it.
            elif not on_gpu:  # There, a fused attention keeps no scores.
                scores = max(scores, 4 * attention_scores(op))
    sizes = {"logits": plan.nbytes(prefill.result), "attention_scores": scores}
    largest = max(sizes, key=sizes.__getitem__)
    return largest if sizes[largest] > max(memory.causes["cache"], _NOTABLE_SHARE * memory.peak) else None


def _together(sessions: Sequence[Memory]) -> Memory:
    """They share one process, whose overhead counts once."""
    repeated = sum(sorted(each.causes["overhead"] for each in sessions)[:-1])
    causes: Counter[str] = Counter()
    for each in sessions:
        causes.update(each.causes)
    causes["overhead"] -= repeated
    return sessions[0]._replace(
        peak=sum(each.peak for each in sessions) - repeated,
        low=sum(each.low for each in sessions) - repeated,
        high=sum(each.high for each in sessions) - repeated,
        causes=dict(causes),
    )
