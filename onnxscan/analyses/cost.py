"""Apply the operators' cost rules to a graph."""

from collections.abc import Hashable, Iterable, Set
from typing import NamedTuple

from onnxscan.errors import UsageError
from onnxscan.findings import Finding
from onnxscan.graph.faults import BAD_NUMBERS, NO_RESULT, Invalid, Mismatch, Unknown
from onnxscan.graph.ir import BIND, CONSTANT, Graph, Operation
from onnxscan.graph.model import Node
from onnxscan.infer.control import Price
from onnxscan.infer.walk import expand
from onnxscan.ops.entry import DetailedCost, entry_of
from onnxscan.ops.traffic import AtFullLength, reads, traffic_bytes, writes


class NodeCost(NamedTuple):
    """A cost with nothing left to defaults."""

    macs: int = 0
    flops: int = 0
    dmas: int = 0
    bytes_moved: int = 0
    weight_macs: int = 0


class Costs(NamedTuple):
    of_nodes: dict[Node, NodeCost | None]
    """For each node that runs, over all its executions. None if some execution cannot be counted."""
    diagnostics: list[Finding]
    convention: str

    @property
    def complete(self) -> bool:
        return all(self.of_nodes.values())

    @property
    def total(self) -> NodeCost:
        """Of the nodes that are counted."""
        return _sum(filter(None, self.of_nodes.values()))


class _NoRule(Exception):
    pass


FREE = NodeCost()


def check_convention(convention: str) -> str:
    if convention not in ("standard", "rigl"):
        raise UsageError(f"the convention must be standard or rigl, not {convention!r}")
    return convention


def count(graph: Graph, convention: str, in_place: Set[int]) -> Costs:
    """`in_place` has the places in `graph.ops` of the ops that write over their input."""
    counter = _Counter(convention)
    of_nodes: dict[Node, NodeCost | None] = {}
    for place, op in enumerate(graph.ops):
        node = op.node
        work = FREE if op.origin is CONSTANT else counter.work_of(op, place in in_place)
        if node in of_nodes:
            earlier = of_nodes[node]
            work = _sum([earlier, work]) if earlier and work else None
        if node.config.key != BIND:
            of_nodes[node] = work
    return Costs(of_nodes, counter.diagnostics(), convention)


def price(ops: list[Operation]) -> Price:
    """What a branch of an If costs."""
    known = []
    for op in ops:
        try:
            known.append(_repeated(op, _once(op, "standard")))
        except (_NoRule, *NO_RESULT):
            continue
    return Price(_sum(known), complete=len(known) == len(ops))


class _Counter:
    """Runs a rule once for all ops that are alike, and collects the reasons for those without a cost."""

    def __init__(self, convention: str) -> None:
        self.convention = convention
        self.known: dict[Hashable, NodeCost] = {}
        self.notes: list[Finding] = []
        self.without_rule: dict[str, dict[Node, None]] = {}
        self.at_full_length: list[Operation] = []

    def work_of(self, op: Operation, in_place: bool) -> NodeCost | None:
        try:
            once = self.known.get((op.memo_key, in_place))
            if once is None:
                once = _once(op, self.convention, in_place, self.at_full_length)
                if op.memo_key:
                    self.known[op.memo_key, in_place] = once
            return once if op.repeat == 1 else _repeated(op, once)
        except Unknown:
            if not (op.failed or op.repeat is None or any(tensor.after_gap for tensor in (*op.inputs, *op.outputs))):
                message = f"The cost of {op} depends on sizes or values that are not known."
                self.notes.append(Finding(code="unknown_shape", nodes=(op.node.name,), message=message))
        except _NoRule:
            self.without_rule.setdefault(op.key, {})[op.node] = None
        except (Mismatch, Invalid) as error:
            self.notes.append(
                Finding(code="invalid_graph", nodes=(op.node.name,), message=f"{op} is invalid: {error}.")
            )
        except BAD_NUMBERS as error:
            message = f"The attributes of {op} make no sense for its inputs ({type(error).__name__}: {error})."
            self.notes.append(Finding(code="invalid_graph", nodes=(op.node.name,), message=message))
        return None

    def diagnostics(self) -> list[Finding]:
        found = list(self.notes)
        for key, nodes in self.without_rule.items():
            first = next(iter(nodes)).name
            which = f"node {first} is" if len(nodes) == 1 else f"{len(nodes)} nodes, from {first} on, are"
            message = f"There is no cost rule for {key}, so {which} not counted. Add one with onnxscan.rule."
            found.append(Finding(code="no_cost_rule", nodes=(first,), message=message))
        for op in {op.key: op for op in reversed(self.at_full_length)}.values():
            message = (
                f"The lengths of the sequences in {op} and its like are data, "
                "so each counts as long as the shapes of the inputs allow. A real pass may cost less."
            )
            found.append(Finding(code="worst_case_lengths", nodes=(op.node.name,), message=message))
        return found


def _sum(parts: Iterable[NodeCost]) -> NodeCost:
    return NodeCost(*map(sum, zip(*parts, strict=True)))


def _repeated(op: Operation, once: NodeCost) -> NodeCost:
    if once == FREE:
        return once
    if op.repeat is None:
        raise Unknown
    return NodeCost(*(figure * op.repeat for figure in once))


def _once(
    op: Operation, convention: str, in_place: bool = False, at_full_length: list[Operation] | None = None
) -> NodeCost:
    """The op is added to `at_full_length` if its rule had to assume the lengths of its sequences."""
    if op.free or op.key == BIND:
        return FREE
    if op.failed:
        raise Unknown
    rule = entry_of(op.node).cost
    if rule is None:
        if expansion := expand(op):
            return _sum(_once(inner, convention) for inner in expansion.ops)
        raise _NoRule
    cost = rule.apply(op)
    if isinstance(cost, AtFullLength) and at_full_length is not None:
        at_full_length.append(op)
    flops = 2 * cost.macs if cost.flops is None else cost.flops
    weight_macs = cost.macs
    if isinstance(cost, DetailedCost):
        if convention == "rigl" and cost.rigl_flops is not None:
            flops = cost.rigl_flops
        if cost.weight_macs is not None:
            weight_macs = cost.weight_macs
    dmas = cost.dmas
    if dmas is None:
        dmas = reads(op) if in_place else reads(op) + writes(op)
    moved = traffic_bytes(op) if cost.bytes_moved is None else cost.bytes_moved
    return NodeCost(cost.macs, flops, dmas, moved, weight_macs)


def attention_scores(op: Operation) -> int:
    """One for each head and pair of a query and a key."""
    rule = entry_of(op.node).cost
    cost = rule.apply(op) if rule else None
    return cost.scores if isinstance(cost, DetailedCost) else 0
