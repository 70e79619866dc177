"""What an error of onnxruntime means: the user's node, the cause in plain words, and a fix."""

import re
from typing import NamedTuple

from onnxscan.backends.backend import Refusal
from onnxscan.backends.onnxruntime.damage import EXPORT_AGAIN
from onnxscan.backends.onnxruntime.dimension_names import misnaming
from onnxscan.graph.ir import ABSENT, Graph, Operation, show
from onnxscan.graph.model import Node
from onnxscan.infer.inference import fault_of
from onnxscan.runtime.causes import tidy

_NODE_NAMES = (
    r"Name:'(.*?)' Status|Node \((.*?)\) Op \(|[io][nf] node \((.*?)\)|with name '(.*?)'|In Node, \(\"(.*?)\""
    r"|[Nn]ode:? ?'(.*?)'|Node:(\S+) |Name: (\S+) OpType"
)
_OPERATORS = r"while running (\w+) node|Op \((\w+)\)"
_FRAMES = (
    r"Failed to load model with error: "
    r"|Exception during initialization: |Node \(.*?\) Op \(\w+\) |\[\w+InferenceError\] |\S+\.(cc|h|cu):\d+ \w+ "
)
_SHORT_BUFFER = "attempting to re-use buffer"
_NOT_SUPPORTED = r"(?i)NOT_IMPLEMENTED|not (yet )?(supported|implemented)|unsupported|only supports"


class _Meaning(NamedTuple):
    pattern: str
    cause: str
    """It follows the node in a sentence."""
    fix: str = EXPORT_AGAIN


_MEANINGS = (
    _Meaning(
        r"does not match expected type|Type Error",
        "has another type than is declared or allowed",
        "Correct the declared type, or add a Cast.",
    ),
    _Meaning(
        r"(?i)out of (data )?(bounds|range)|invalid indice",
        "is given an index or a setting that is out of range",
        "Keep the indices within the tensor that they point into.",
    ),
    _Meaning(
        r"Cannot parse data from external tensors",
        "takes a shape or a setting from the file of weights, which onnxruntime does not read for that",
        "Save the model with small tensors inside it, as with size_threshold=1024 in onnx.save.",
    ),
    _Meaning(r"NCHWc", "was optimised for another CPU", "Use the original file, and not one that onnxruntime saved."),
    _Meaning(r"(?i)broadcast", "has inputs that cannot be broadcast together"),
    _Meaning(r"cannot be reshaped", "cannot give its input the shape that it asks for"),
    _Meaning(
        r"k argument|[Aa]xis has less than",
        "asks for more elements than there are",
        "Limit k to the length of the axis, with a Min of the two.",
    ),
    _Meaning(r"(?i)(division|modulo) by zero", "divides an integer by zero", "Keep the divisor from being zero."),
    _Meaning(
        _NOT_SUPPORTED,
        "asks for something that onnxruntime does not compute",
        "Write that step with other attributes, types or operators.",
    ),
)
_ANY_OTHER = _Meaning("", "fails")


def has_no_cause_in_the_values(error: str) -> bool:
    return _SHORT_BUFFER in error or re.search(_NOT_SUPPORTED, error) is not None


def node_named_in(error: str, graph: Graph) -> Node | None:
    """Find the node that an error names: the innermost, where an If or a loop passes the error on."""
    nodes = [node for body in graph.model.body.walk() for node in body.nodes]
    for match in reversed(list(re.finditer(_NODE_NAMES, error))):
        name = "".join(match.groups(""))
        named = [node for node in nodes if name and _is_called(node, name)]
        if named:
            return named[0]
    operators = ["".join(match) for match in re.findall(_OPERATORS, error)]
    alike = [node for node in nodes if [node.op_type] == operators[-1:]]
    return alike[0] if len(alike) == 1 else None


def _is_called(node: Node, name: str) -> bool:
    """Whether the runtime calls a node so. It puts a prefix before names inside a function, and may number them."""
    own = node.label or str(next(filter(None, node.config.proto.output if node.calls else node.outputs), ""))
    if node.calls:
        return re.fullmatch(rf"_inlfunc_{re.escape(node.calls[-1][1])}_{re.escape(own)}(_token_\d+)?", name) is not None
    return own == name


def op_of(node: Node | None, graph: Graph) -> Operation | None:
    return next((op for op in graph.every_op if op.node is node), None)


def explained(error: str, node: Node | None, graph: Graph) -> Refusal:
    op = op_of(node, graph)
    names = (node.name,) if node else ()
    if _SHORT_BUFFER in error and node:
        return misnaming(graph, node.name)
    if op and (fault := fault_of(op)):
        return Refusal(fault, EXPORT_AGAIN, names, is_damage=True)
    meaning = next((each for each in _MEANINGS if re.search(each.pattern, error)), _ANY_OTHER)
    if node is None:
        return Refusal(in_its_words(error), meaning.fix)
    shapes = [show(tensor.type.dims) for tensor in op.inputs[: len(node.inputs)] if tensor is not ABSENT] if op else []
    inputs = f", with inputs of {', '.join(shapes)}," if set(shapes) - {"?"} else ""
    return Refusal(
        f"{node.op_type} node {node.name}{inputs} {meaning.cause} ({in_its_words(error)})", meaning.fix, names
    )


def in_its_words(error: str) -> str:
    """Trim an error of what leads up to the cause, and of the C++ condition where a sentence follows it."""
    innermost = error.rpartition("Status Message: ")[2].rpartition(" failed:")[2]
    words = " ".join(re.sub(_FRAMES, "", tidy(innermost)).split())
    return words.rpartition(" was false. ")[2] or words
