"""Searches that generate text. Their subgraphs are walked for the sake of their weights, and never counted."""

from onnxscan.graph.ir import DATA, Operation, Tensor
from onnxscan.graph.model import Body
from onnxscan.graph.types import tensor_type_of
from onnxscan.infer.walk import ControlRule, Frame, Walker, set_types
from onnxscan.ops.entry import entry_of
from onnxscan.ops.families.generation import SEARCHES


def search_rules() -> dict[str, ControlRule]:
    return dict.fromkeys(SEARCHES, _search)


def _search(walker: Walker, op: Operation, frame: Frame) -> None:
    passes = [walker.walk(body, _arguments(body), frame, None) for body in op.node.bodies.values()]
    walker.idle[op] = [inner for made in passes for inner in made.ops]
    op.failed = True
    op.note(
        "open_generation",
        f"{op} runs its decoder once for each new token, on a growing cache, until the data make it stop. "
        "So its cost is not counted, though its parameters are. Scan the decoder's own file for the cost of one step.",
    )
    set_types(op, walker.types(op, entry_of(op.node), frame))


def _arguments(body: Body) -> dict[str, Tensor]:
    """The search makes the inputs of a subgraph itself, so only what the file declares is known of them."""
    fed = [name for name in body.inputs if name not in body.initializers]
    return {name: Tensor(name, tensor_type_of(body.declared[name]), DATA, after_gap=True) for name in fed}
