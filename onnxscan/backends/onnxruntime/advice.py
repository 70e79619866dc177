"""The changes after which a model loads and stays on its provider. They are worked out for the model as a whole."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property

from onnx import TensorProto

from onnxscan.backends.backend import Rejection
from onnxscan.backends.kernels.fused_graph import is_removed
from onnxscan.backends.onnxruntime.attribute_limits import refused_by
from onnxscan.backends.onnxruntime.loading import Loader, blocks_loading
from onnxscan.backends.onnxruntime.opsets import can_be_written_out, keeps_its_meaning
from onnxscan.backends.onnxruntime.refusals import known_rejection, what_is_rejected
from onnxscan.backends.onnxruntime.releases.table import Release, releases
from onnxscan.backends.onnxruntime.support import FLOAT, FLOAT16, KernelMatch, Outcome, Support
from onnxscan.backends.onnxruntime.usage import Usage, plain_name, tensor_of
from onnxscan.graph.ir import Operation
from onnxscan.runtime.provider import CPU, CUDA

_INT32, _INT64 = tensor_of(TensorProto.INT32), tensor_of(TensorProto.INT64)
_LOWEST_EXPORTED = 11
"""Before it, Resize, Pad and others could say much less."""


class _State(IntEnum):
    """What becomes of a node, the best first."""

    FINE = 0
    WRITTEN_OUT = 1
    """The opset lacks its operator, and an exporter writes the function body in its place."""
    LEFT_TO_THE_CPU = 2
    REFUSED = 3
    IMPOSSIBLE = 4
    """The opset cannot say what the node does."""


class Adviser:
    def __init__(self, loader: Loader, support: Support) -> None:
        self._loader, self._support, self._release = loader, support, support.release
        self._model, self._usages = loader.graph.model, loader.usages

    def for_loading(self) -> str:
        """All that it takes in this release, or else the later release that loads the file as it is."""
        steps, later = list(self._steps_to_load()), self._loading_from
        if later is None and None in steps and self._loader.in_release(self._release, CUDA).loads:
            return "It has the kernels only on CUDA. Run it on a GPU, and check it with that as the --target."
        if later is None:
            return " ".join(step or "Export the model with other operators in their place." for step in steps)
        if not steps or None in steps:
            return f"Use onnxruntime {later.name} or later."
        return f"{' '.join(filter(None, steps))} Or use onnxruntime {later.name} or later, with the file as it is."

    def for_fallback(self, verdict: KernelMatch, usage: Usage) -> Rejection:
        """`usage` is that of the model's node. The verdict may be on a node of its function body."""
        if known := known_rejection(verdict, self._support):
            return known
        what, op = what_is_rejected(verdict, self._support), self._usages[usage].op if usage in self._usages else None
        if self.opset and self._state(usage, op, self._support, self.opset) < _State.LEFT_TO_THE_CPU:
            return Rejection(what, self.to_change_the_opset)
        if change := self._other_type(verdict, _State.FINE):
            return Rejection(what, f"Use {change} there.")
        later = self._placing_most
        if later and self._state(usage, op, later, self.opset) is _State.FINE:
            with_opset = f", with the model at opset {self.opset}" if self.opset else ""
            return Rejection(what, f"Use onnxruntime {later.release.name} or later{with_opset}.")
        return Rejection(what)

    @property
    def to_change_the_opset(self) -> str:
        return f"Export the model at opset {self.opset}."

    @property
    def loads_with_other_versions(self) -> bool:
        """Whether another opset or IR version is all that it takes."""
        has_an_opset = self.opset or self._model.opsets[""] <= self._release.opsets[""]
        states = self._states(self._support, self.opset).values()
        return bool(has_an_opset) and all(state < _State.REFUSED for state in states)

    def _steps_to_load(self) -> Iterator[str | None]:
        """None stands for a blocker that no change of the file is known to remove."""
        release, opsets = self._release, self._model.opsets
        if self.opset:
            yield self.to_change_the_opset
        elif opsets[""] > release.opsets[""]:
            yield None
            return
        for domain, highest in release.opsets.items():
            if domain and opsets.get(domain, 0) > highest:
                yield f"Export it with an opset of {domain} of {highest} or lower."
        if self._model.proto.ir_version > release.ir_version:
            yield f"Save it with ir_version = {release.ir_version}."
        refused = [usage for usage, state in self._states(self._support, self.opset).items() if state >= _State.REFUSED]
        yield from dict.fromkeys(map(self._step_for, refused))

    def _step_for(self, usage: Usage) -> str | None:
        op = self._usages[usage].op
        if op and (limit := refused_by(self._support.provider, op)):
            return limit.fix
        verdict = self._verdict(usage, op, self._support, self.opset)
        change = verdict and self._other_type(verdict, _State.LEFT_TO_THE_CPU)
        return f"Use {change} in {usage.config.key}." if change else None

    @cached_property
    def _loading_from(self) -> Release | None:
        """The first later release from which on none has a refusal that this advice is for."""
        first = None
        for release in reversed([each for each in releases().values() if each.minor > self._release.minor]):
            loading = self._loader.in_release(release, self._support.provider)
            if loading.loads is None or any(not refusal.fix for refusal in loading.refusals):
                break
            first = release
        return first

    @cached_property
    def opset(self) -> int | None:
        """The one that leaves the least trouble, and brings none of its own. None if none is better than the file's."""
        own, highest = self._model.opsets[""], self._release.opsets[""]
        now = self._states(self._support, None) if own <= highest else None
        best: tuple[list[int], int] | None = None
        for opset in sorted(range(_LOWEST_EXPORTED, highest + 1), key=lambda each: (abs(each - own), each)):
            states = self._states(self._support, opset)
            if _State.IMPOSSIBLE in states.values() or (now is not None and not self._is_better(states, now)):
                continue
            if best is None or self._trouble(states) < best[0]:
                best = self._trouble(states), opset
        return best[1] if best else None

    @cached_property
    def _placing_most(self) -> Support | None:
        """The first later release that leaves the fewest nodes to the CPU, with the opset that is advised."""
        provider, now = self._support.provider, self._states(self._support, self.opset)
        later = [each for each in releases().values() if each.minor > self._release.minor]
        supports = [self._support.in_release(release) for release in later if provider in release.providers]
        states = {support: self._states(support, self.opset) for support in supports}
        better = [support for support in supports if self._is_better(states[support], now)]
        return min(better, key=lambda support: self._trouble(states[support]), default=None)

    def _is_better(self, states: dict[Usage, _State], now: dict[Usage, _State]) -> bool:
        """A new fallback is a fair price only for a model that then loads."""
        harmless = _State.LEFT_TO_THE_CPU if max(now.values()) >= _State.REFUSED else _State.WRITTEN_OUT
        has_new_trouble = any(state > max(harmless, now[usage]) for usage, state in states.items())
        return not has_new_trouble and self._trouble(states)[:2] < self._trouble(now)[:2]

    def _trouble(self, states: dict[Usage, _State]) -> list[int]:
        """The number of nodes in each state, the worst first."""
        counted = _State.REFUSED, _State.LEFT_TO_THE_CPU, _State.WRITTEN_OUT
        return [sum(len(self._usages[x].nodes) for x in states if states[x] is state) for state in counted]

    def _states(self, support: Support, opset: int | None) -> dict[Usage, _State]:
        return {usage: self._state(usage, users.op, support, opset) for usage, users in self._usages.items()}

    def _state(self, usage: Usage, op: Operation | None, support: Support, opset: int | None) -> _State:
        """With the model exported at this opset, or as it is."""
        verdict = self._verdict(usage, op, support, opset)
        if verdict is None:
            is_written_out = opset and can_be_written_out(op, support.release, opset)
            return _State.WRITTEN_OUT if is_written_out else _State.IMPOSSIBLE
        return _state_of(verdict, op, support)

    def _verdict(self, usage: Usage, op: Operation | None, support: Support, opset: int | None) -> KernelMatch | None:
        """None if that opset has no such node. A node whose operator is the same in both opsets stays as it is."""
        if opset is None or usage.config.domain:
            return support.verdict(usage, op)
        moved, schema = usage._replace(opset=opset), support.release.schema(usage.config.key, opset)
        own = support.release.schema(usage.config.key, usage.opset)
        if schema is None or schema.is_deprecated:
            return None
        if own and own.since == schema.since and usage.opset <= support.release.opsets[""]:
            return support.verdict(moved, op)
        return support.in_any_form(moved, op, schema) if keeps_its_meaning(usage, op, schema, opset) else None

    def _other_type(self, verdict: KernelMatch, good_enough: _State) -> str | None:
        """Such as "float32 in place of float64". Only a number can take another type."""
        usage, as_written = verdict.usage, Support(self._release, self._support.provider)
        schema = self._release.schema(usage.config.key, usage.opset)
        if not schema:
            return None
        for old in usage.types:
            for new in _types_in_place_of(old):
                other = usage.retyped([old], new, schema)
                if other != usage and _state_of(as_written.verdict(other, verdict.op), None, as_written) <= good_enough:
                    return f"{plain_name(new)} in place of {plain_name(old)}"
        return None


def _state_of(verdict: KernelMatch, op: Operation | None, support: Support) -> _State:
    """An operator of the user's own has a fix of its own. Arithmetic on shapes is meant to stay on the CPU."""
    if verdict.outcome is not Outcome.NEEDS_A_LIBRARY and blocks_loading(verdict, op, support):
        return _State.REFUSED
    is_left = verdict.outcome is Outcome.ON_THE_CPU and support.provider is not CPU and not (op and _is_trivial(op))
    return _State.LEFT_TO_THE_CPU if is_left else _State.FINE


def _is_trivial(op: Operation) -> bool:
    return op.free or is_removed(op)


def _types_in_place_of(old: str) -> tuple[str, ...]:
    if old.startswith(("tensor(int", "tensor(uint", "tensor(bool")):
        return _INT32, _INT64, FLOAT
    return (FLOAT, FLOAT16) if old.startswith(("tensor(float", "tensor(bfloat", "tensor(double")) else ()
