"""If and the loops. Their bodies are walked, and their outputs found, by `infer/control.py`.

After the node's own inputs, such an op also reads the results of its body.
"""

from dataclasses import replace

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import BIND, Operation, Tensor
from onnxscan.graph.signature import Signature, data, optional, repeated
from onnxscan.ops.entry import CostRule, Kind, Moves, Operator, define
from onnxscan.ops.families.views import first_input, reshaped_stream
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.traffic import NOTHING


def _branch_result(op: Operation, output: int) -> tuple[Tensor, ...]:
    return op.inputs[output + 1 : output + 2]


def _branch_field(op: Operation, flow: Flow, index: int, output: int) -> Flow | None:
    if any(note.code == "worst_case_branch" for note in op.notes):
        raise Unknown
    return flow if index == output + 1 else None


_MORE = repeated(optional(data("inputs")))
_LOOP = Operator(
    inputs=Signature(optional(data("M")), optional(data("cond")), _MORE),
    kind=Kind.CONTROL_FLOW,
    cost=CostRule("free itself; the nodes of its branch or body count, once for each pass", lambda op: NOTHING),
    reusable=False,
)

define("If", replace(_LOOP, inputs=Signature(data("cond")), aliases=_branch_result, field=_branch_field))
define("Loop", _LOOP)
define("Scan", replace(_LOOP, inputs=Signature(_MORE)))
define("SequenceMap", replace(_LOOP, inputs=Signature(data("input_sequence"), _MORE)))
define(
    BIND,
    Operator(
        inputs=Signature(data("outer")),
        cost=None,
        aliases=first_input,
        moves=Moves.REPEATS,
        stream=reshaped_stream,
        computable=False,
    ),
)
