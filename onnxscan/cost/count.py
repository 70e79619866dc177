"""Apply the rules to a graph."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from onnxscan.cost.registry import RULES, DetailedCost, reads, traffic_bytes, writes
from onnxscan.errors import UsageError
from onnxscan.graph.control import Price
from onnxscan.graph.ir import BIND, MALFORMED, Graph, Mismatch, Op, Unknown
from onnxscan.graph.walk import expand
from onnxscan.report import Diagnostic


class Figures(NamedTuple):
    """An op's cost over all its executions, with nothing left to defaults."""

    macs: int = 0
    flops: int = 0
    dmas: int = 0
    bytes_moved: int = 0
    weight_macs: int = 0


class Costs(NamedTuple):
    figures: dict[Op, Figures | None]
    diagnostics: list[Diagnostic]
    convention: str

    def of_all(self, ops: list[Op]) -> Figures | None:
        known = [figures for op in ops if (figures := self.figures[op]) is not None]
        return None if len(known) < len(ops) else known[0] if len(known) == 1 else _sum(known)


class _NoRule(Exception):
    pass


_FREE = Figures()


def check_convention(convention: str) -> str:
    if convention not in ("standard", "rigl"):
        raise UsageError(f"the convention must be standard or rigl, not {convention!r}")
    return convention


def count(graph: Graph, convention: str = "standard") -> Costs:
    costs = Costs({}, [], convention)
    without_rule: dict[str, Counter[str]] = {}
    for op in graph.ops:
        costs.figures[op] = None
        try:
            costs.figures[op] = _figures(op, convention)
        except Unknown:
            if not (op.failed or op.repeat is None or any(tensor.after_gap for tensor in (*op.inputs, *op.outputs))):
                message = f"The cost of {op} depends on sizes or values that are not known."
                costs.diagnostics.append(Diagnostic(code="unknown_shape", node=op.node.name, message=message))
        except _NoRule:
            without_rule.setdefault(op.key, Counter())[op.node.name] += 1
        except (Mismatch, *MALFORMED) as error:
            message = f"The cost rule fails on {op} ({type(error).__name__}: {error})."
            costs.diagnostics.append(Diagnostic(code="invalid_graph", node=op.node.name, message=message))
    for key, names in without_rule.items():
        first = next(iter(names))
        which = f"node {first} is" if len(names) == 1 else f"{len(names)} nodes, from {first} on, are"
        message = f"There is no cost rule for {key}, so {which} not counted. Add one with onnxscan.rule."
        costs.diagnostics.append(Diagnostic(code="no_cost_rule", node=first, message=message))
    return costs


def price(ops: list[Op]) -> Price:
    """What a branch of an If costs."""
    known = []
    for op in ops:
        try:
            known.append(_figures(op, "standard"))
        except (Unknown, _NoRule, Mismatch, *MALFORMED):
            continue
    return Price(_sum(known), complete=len(known) == len(ops))


def _sum(parts: Iterable[Figures]) -> Figures:
    return Figures(*map(sum, zip(*parts, strict=True)))


def _figures(op: Op, convention: str) -> Figures:
    if op.free or op.key == BIND:
        return _FREE
    if op.failed:
        raise Unknown
    once = _once(op, convention)
    if op.repeat == 1 or once == _FREE:
        return once
    if op.repeat is None:
        raise Unknown
    return Figures(*(figure * op.repeat for figure in once))


def _once(op: Op, convention: str) -> Figures:
    if op.key not in RULES:
        if expansion := expand(op):
            return _sum(_figures(inner, convention) for inner in expansion.ops)
        raise _NoRule
    cost = RULES[op.key].cost(op)
    flops, weight_macs = 2 * cost.macs if cost.flops is None else cost.flops, cost.macs
    if isinstance(cost, DetailedCost):
        flops = cost.rigl_flops if convention == "rigl" and cost.rigl_flops is not None else flops
        weight_macs = cost.macs if cost.weight_macs is None else cost.weight_macs
    dmas = reads(op) + writes(op) if cost.dmas is None else cost.dmas
    moved = traffic_bytes(op) if cost.bytes_moved is None else cost.bytes_moved
    return Figures(int(cost.macs), int(flops), int(dmas), int(moved), int(weight_macs))
