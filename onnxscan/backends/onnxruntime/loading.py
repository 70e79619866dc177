"""Whether a release of onnxruntime loads a model, and if not, why."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from onnxscan.backends.backend import Refusal
from onnxscan.backends.kernels.fused_graph import is_removed
from onnxscan.backends.onnxruntime.refusals import refusal_of
from onnxscan.backends.onnxruntime.releases.table import Release, releases
from onnxscan.backends.onnxruntime.support import Outcome, Support
from onnxscan.backends.onnxruntime.usage import Usage, untyped_usage, usage_of
from onnxscan.graph import dtypes
from onnxscan.graph.ir import Graph, Operation
from onnxscan.graph.model import Node
from onnxscan.graph.types import tensor_type_of
from onnxscan.runtime.provider import ProviderKind

_EXPORT_AGAIN = "Export the model again, or repair the step that changed it."


class Loading(NamedTuple):
    loads: bool | None
    refusals: tuple[Refusal, ...] = ()
    """The gravest first."""


class Loader:
    """Judges one model, in any release."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._answers: dict[tuple[Release, ProviderKind], Loading] = {}

    def in_release(self, release: Release, provider: ProviderKind) -> Loading:
        """What the newest tables refuse, a later release may load, unless the file is damaged."""
        if (release, provider) not in self._answers:
            self._answers[release, provider] = self._by_its_tables(release, provider)
        loading = self._answers[release, provider]
        if loading.loads is False and release.is_newer_than_the_tables:
            lasting = tuple(each for each in loading.refusals if each.is_damage or each.needs_a_library)
            return Loading(False if lasting else None, lasting)
        return loading

    def _by_its_tables(self, release: Release, provider: ProviderKind) -> Loading:
        """Without a table for the provider, only what comes before the kernels can be told."""
        if refusals := (*self._too_new(release), *self._damage):
            return Loading(False, refusals)
        knows_kernels = provider in release.providers
        support, is_sure = Support(release, provider), knows_kernels
        found: dict[Refusal, list[Node]] = defaultdict(list)
        for usage, (op, nodes) in self._usages.items():
            verdict = support.verdict(usage, op)
            is_sure &= verdict.outcome is not Outcome.UNKNOWN
            needs_no_kernel = not knows_kernels or (op and is_removed(op) and op.inputs[0].producer)
            if verdict.is_refusal and not (verdict.outcome is Outcome.NO_KERNEL and needs_no_kernel):
                found[refusal_of(verdict, usage, support)] += nodes
        named = [each._replace(nodes=tuple(node.name for node in nodes)) for each, nodes in found.items()]
        if named:
            return Loading(False, tuple(sorted(named, key=lambda each: each.needs_a_library)))
        return Loading(True if is_sure else None)

    @cached_property
    def _usages(self) -> dict[Usage, tuple[Operation | None, list[Node]]]:
        """Each with one of its ops, and all its nodes. A branch that never runs is loaded too."""
        ops = {op.node: op for op in self.graph.every_op}
        found: dict[Usage, tuple[Operation | None, list[Node]]] = {}
        for body in self.graph.model.body.walk():
            for node in [each for each in body.nodes if not each.stored]:
                op = ops.get(node)
                found.setdefault(usage_of(op) if op else untyped_usage(node), (op, []))[1].append(node)
        return found

    def _too_new(self, release: Release) -> Iterator[Refusal]:
        model = self.graph.model
        if (version := model.proto.ir_version) > release.ir_version:
            fix = f"Save it with ir_version = {release.ir_version}"
            later = [each for each in releases().values() if each.ir_version >= version]
            yield Refusal(
                f"its IR version is {version}, and the highest that loads is {release.ir_version}", _or_use(fix, later)
            )
        for domain, highest in release.opsets.items():
            if (opset := model.opsets.get(domain, 0)) > highest:
                which = f"opset of {domain}" if domain else "opset"
                later = [each for each in releases().values() if each.opsets[domain] >= opset]
                fix = _or_use(f"Export it with an {which} of {highest} or lower", later)
                yield Refusal(f"its {which} is {opset}, and the highest that loads is {highest}", fix)

    @cached_property
    def _damage(self) -> list[Refusal]:
        """What no release loads. The first of each kind is enough."""
        kinds = self._missing_tensors(), self._repeated_names(), self._wrong_declared_types()
        return [first for kind in kinds if (first := next(kind, None))]

    def _missing_tensors(self) -> Iterator[Refusal]:
        body = self.graph.model.body
        for name in body.captures:
            readers = tuple(node.name for node in body.nodes if name in node.reads)
            yield Refusal(f"nothing in the graph provides the tensor {name}", _EXPORT_AGAIN, readers, is_damage=True)

    def _repeated_names(self) -> Iterator[Refusal]:
        for body in self.graph.model.body.walk():
            written = Counter(name for node in body.nodes for name in node.outputs if name)
            for name in [name for name, count in written.items() if count > 1]:
                writers = tuple(node.name for node in body.nodes if name in node.outputs)
                yield Refusal(f"the tensor {name} is written more than once", _EXPORT_AGAIN, writers, is_damage=True)
            labels = Counter(node.label for node in body.nodes if node.label and not node.calls and not node.stored)
            for label in [label for label, count in labels.items() if count > 1]:
                twins = tuple(node.name for node in body.nodes if node.label == label)
                fix = "Give each node a name of its own."
                yield Refusal(f"several nodes have the name {label}", fix, twins, is_damage=True)

    def _wrong_declared_types(self) -> Iterator[Refusal]:
        """A conversion to float16 often leaves these behind."""
        body = self.graph.model.body
        main = set(body.nodes)
        for op in self.graph.ops if body.declared else ():
            for tensor in op.outputs if op.node in main else ():
                if tensor.name in body.declared and tensor.type.kind == "tensor" and tensor.dtype in dtypes.NAMES:
                    declared = tensor_type_of(body.declared[tensor.name]).dtype
                    if declared != tensor.dtype and declared in dtypes.NAMES:
                        types = f"{dtypes.NAMES[tensor.dtype]}, and the file declares it as {dtypes.NAMES[declared]}"
                        fix = "Correct the declared type, or delete the graph's value_info."
                        yield Refusal(f"the tensor {tensor.name} is {types}", fix, (op.node.name,), is_damage=True)


def _or_use(fix: str, later: list[Release]) -> str:
    return f"{fix}, or use onnxruntime {later[0].name} or later." if later else f"{fix}."
