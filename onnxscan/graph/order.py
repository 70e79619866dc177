"""Put the nodes of a graph in an order in which they can run."""

import heapq

from onnxscan.errors import ModelError
from onnxscan.graph.model import Node


def in_order(nodes: list[Node], given: set[str], outputs: list[str]) -> tuple[list[Node], tuple[str, ...]]:
    """The nodes in an order as close to the file's as possible, and the names that they take from outside."""
    written = set(given)
    early: list[str] = []  # Read before any node has written them.
    for node in nodes:
        if node.bodies or not written.issuperset(node.inputs):
            early += [name for name in node.reads if name not in written]
        written.update(node.outputs)
    captures = tuple(dict.fromkeys(name for name in (*outputs, *early) if name not in written))
    return nodes if written.isdisjoint(early) else _sorted(nodes, given), captures


def _sorted(nodes: list[Node], given: set[str]) -> list[Node]:
    writer: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for name in node.outputs:
            if name not in given:
                writer.setdefault(name, index)
    needs = [{writer[name] for name in node.reads if name in writer} for node in nodes]
    waiting: list[list[int]] = [[] for _ in nodes]
    for index, needed in enumerate(needs):
        for other in needed:
            waiting[other].append(index)
    ready = [index for index, needed in enumerate(needs) if not needed]
    ordered = []
    while ready:
        done = heapq.heappop(ready)
        ordered.append(nodes[done])
        for index in waiting[done]:
            needs[index].remove(done)
            if not needs[index]:
                heapq.heappush(ready, index)
    if len(ordered) < len(nodes):
        name = nodes[_on_a_cycle(needs)].name
        raise ModelError(f"the graph has a cycle through node {name}, so it cannot run. Export it again")
    return ordered


def _on_a_cycle(needs: list[set[int]]) -> int:
    """Go from a node that still waits to one that it waits for, until some node comes up again."""
    seen: set[int] = set()
    index = next(index for index, needed in enumerate(needs) if needed)
    while index not in seen:
        seen.add(index)
        index = min(needs[index])
    return index
