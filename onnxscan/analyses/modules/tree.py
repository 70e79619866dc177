"""The modules of a model as a tree, in the order of a report."""

from dataclasses import dataclass, field

from onnxscan.analyses.modules.names import ModulePath
from onnxscan.analyses.modules.recover import recover
from onnxscan.graph.ir import DATA, Graph


@dataclass(eq=False, repr=False, slots=True)
class Module:
    """It names nodes by their places among those that run, and so serves every graph in which the same ones do."""

    path: str
    depth: int
    class_name: str | None
    start: int
    """The place of its first node that works on data. Exporters put constants first, so those tell nothing."""
    own: list[int] = field(default_factory=list)
    """The nodes that are in none of its children."""
    children: list["Module"] = field(default_factory=list)


def module_tree(graph: Graph) -> list[Module]:
    """The whole model first, and each module followed by all that is inside it."""
    found, never = recover(graph), len(graph.last_visits)
    modules: dict[ModulePath, Module] = {(): Module("", 0, found.classes.get(()), never)}

    def module_at(path: ModulePath) -> Module:
        if path not in modules:
            modules[path] = Module(".".join(path), len(path), found.classes.get(path), never)
            module_at(path[:-1]).children.append(modules[path])
        return modules[path]

    for place, (node, op) in enumerate(graph.last_visits.items()):
        path = found.paths[node]
        module = modules.get(path) or module_at(path)
        module.own.append(place)
        if module.start == never and op.origin is DATA:
            for depth in range(len(path) + 1):
                around = modules[path[:depth]]
                around.start = min(around.start, place)
    ordered, pending = [], [modules[()]]
    while pending:
        module = pending.pop()
        ordered.append(module)
        module.children.sort(key=lambda child: child.start)
        pending += reversed(module.children)
    return ordered
