"""Whether a release of onnxruntime loads a model, and if not, why."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from onnxscan.backends.backend import Refusal
from onnxscan.backends.kernels.fused_graph import is_removed
from onnxscan.backends.onnxruntime.damage import damage_in, refused_by_inference
from onnxscan.backends.onnxruntime.refusals import refusal_of
from onnxscan.backends.onnxruntime.releases.table import Release
from onnxscan.backends.onnxruntime.support import KernelMatch, Outcome, Support
from onnxscan.backends.onnxruntime.usage import Usage, untyped_usage, usage_of
from onnxscan.graph.ir import Graph, Operation
from onnxscan.graph.model import Node
from onnxscan.runtime.provider import ProviderKind


class Loading(NamedTuple):
    loads: bool | None
    refusals: tuple[Refusal, ...] = ()
    """The gravest first. Those whose fix depends on the rest of the model have none yet. See `advice.py`."""


class Users(NamedTuple):
    """The nodes of one usage."""

    op: Operation | None
    """Of any one of them. None if the walk for shapes reached none."""
    nodes: list[Node]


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
            return Loading(False, (*refusals, *self._refused_by_inference))
        support, is_sure = Support(release, provider), provider in release.providers
        found: dict[Refusal, list[Node]] = defaultdict(list)
        for usage, (op, nodes) in self.usages.items():
            verdict = support.verdict(usage, op)
            is_sure &= verdict.outcome is not Outcome.UNKNOWN
            if blocks_loading(verdict, op, support):
                found[refusal_of(verdict, usage)] += nodes
        named = [each._replace(nodes=tuple(node.name for node in nodes)) for each, nodes in found.items()]
        refused = {name for each in named for name in each.nodes}
        named += [each for each in self._refused_by_inference if refused.isdisjoint(each.nodes)]
        if named:
            return Loading(False, tuple(sorted(named, key=lambda each: each.needs_a_library)))
        return Loading(True if is_sure else None)

    @cached_property
    def usages(self) -> dict[Usage, Users]:
        """A branch that never runs is loaded too."""
        ops = {op.node: op for op in self.graph.every_op}
        found: dict[Usage, Users] = {}
        for body in self.graph.model.body.walk():
            for node in [each for each in body.nodes if not each.stored]:
                op = ops.get(node)
                found.setdefault(usage_of(op) if op else untyped_usage(node), Users(op, [])).nodes.append(node)
        return found

    def _too_new(self, release: Release) -> Iterator[Refusal]:
        model = self.graph.model
        if (version := model.proto.ir_version) > release.ir_version:
            yield Refusal(f"its IR version is {version}, and the highest that loads is {release.ir_version}", "")
        for domain, highest in release.opsets.items():
            if (opset := model.opsets.get(domain, 0)) > highest:
                which = f"opset of {domain}" if domain else "opset"
                yield Refusal(f"its {which} is {opset}, and the highest that loads is {highest}", "")

    @cached_property
    def _damage(self) -> list[Refusal]:
        return damage_in(self.graph)

    @cached_property
    def _refused_by_inference(self) -> list[Refusal]:
        return [] if self._damage else refused_by_inference(self.graph)


def blocks_loading(verdict: KernelMatch, op: Operation | None, support: Support) -> bool:
    """A node that the optimiser removes needs no kernel."""
    if verdict.outcome is not Outcome.NO_KERNEL:
        return verdict.is_refusal
    is_gone = op is not None and is_removed(op) and op.inputs[0].producer is not None
    return support.provider in support.release.providers and not is_gone
