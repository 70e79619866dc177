"""How large each figure can get where the conditions of some Ifs are not known.

A report counts one branch of each, so that its rows add up. Another may have fewer MACs, and yet more FLOPs or memory.
"""

from collections.abc import Iterator
from dataclasses import replace

from onnxscan.analyses.prepared import Evaluation, PreparedModel
from onnxscan.graph.ir import Graph
from onnxscan.graph.limits import MAX_COURSES
from onnxscan.graph.model import Node
from onnxscan.infer.inputs import Sizes
from onnxscan.report import Report
from onnxscan.report.catalogue import MODEL_FIGURES, value_of

_BOUNDED_BY = {"sparse_macs": "macs", "sparse_flops": "flops"}
"""The weights of other branches are not read, so these are taken to be as large as the dense figures."""


def first_guess(graph: Graph) -> Node | None:
    """An If comes after its branch, so the last op with this note is in no other such If."""
    guessed = (op.node for op in reversed(graph.ops) if any(note.code == "worst_case_branch" for note in op.notes))
    return next(guessed, None) if any(note.code == "worst_case_branch" for note in graph.diagnostics) else None


def other_branches(prepared: PreparedModel, sizes: Sizes, static: Graph, report: Report) -> dict[str, int | None]:
    """The figures of the report that some choice of branches exceeds, each with its most. None: not known."""
    codes = {note.code for note in report.diagnostics}
    # Whoever runs a model on data asks for the branches of that run. Others are then named only as far as is known.
    must_be_sure = "from_run" not in codes or "seeded_value" in codes
    watched = [name for name in MODEL_FIGURES if _varies(name) and value_of(report, name) is not None]
    counted = {node.name for node in report.nodes}
    most: dict[str, int] = {}
    unknown: set[str] = set()
    for number, structure in enumerate(_courses(prepared, sizes, static, report.convention)):
        if number == MAX_COURSES:
            # A scan without a run picks each branch by its MACs, so those alone are known to be the most.
            unknown.update(name for name in watched if must_be_sure and (name != "macs" or "from_run" in codes))
            break
        if counted == {node.name for node in structure.costs.of_nodes}:
            continue
        if must_be_sure and not structure.costs.complete:
            unknown.update(watched)
        totals = structure.totals
        for name in watched:
            found = getattr(totals, _BOUNDED_BY.get(name, name), None)
            if found is None:  # It is measured, and cannot be told for a branch that did not run.
                if totals.peak_activation_bytes > report.totals.peak_activation_bytes:
                    unknown.add(name)
            elif found > most.get(name, value_of(report, name)):
                most[name] = found
    return {name: None if name in unknown else most[name] for name in watched if name in unknown or name in most}


def _varies(name: str) -> bool:
    """The weights of all branches count anyway."""
    return MODEL_FIGURES[name].budget and name not in ("params", "weight_bytes", "latency_ms")


def _courses(prepared: PreparedModel, sizes: Sizes, graph: Graph, convention: str) -> Iterator[Evaluation]:
    """The model for each choice of branches."""
    guess = first_guess(graph)
    if guess is None:
        yield prepared.evaluate(graph, convention)
        return
    for condition in (True, False):
        chosen = replace(sizes, branches={**sizes.branches, guess: condition})
        yield from _courses(prepared, chosen, prepared.graph_at(chosen), convention)
