"""Give some nodes of a widened model narrow types and weights."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from onnx import TensorProto

from onnxscan.edit.editor import Builder, Change, Editor, Scope, Step
from onnxscan.edit.passes.narrow_operands import Ends, Narrow
from onnxscan.edit.weights import Weight

FLOAT = TensorProto.FLOAT
_TAKE_ANY_TYPE = "Shape", "Size"


def narrow_nodes(editor: Editor, narrow: Narrow, ends: Ends) -> None:
    """Give these nodes their narrow types. A value is cast only where its reader wants another type."""
    steps, main = editor.steps(), editor.main
    types = {(main, name): ends[name] for name in editor.model.inputs if name in ends}
    for node, operands in narrow.items():
        types |= {(steps[node].scope, node.outputs[place]): dtype for place, dtype in operands.outputs.items()}
        if node.key == "Cast" and operands.outputs:
            next(each for each in steps[node].proto.attribute if each.name == "to").i = operands.outputs[0]
    wanted = {step: narrow[node].inputs if node in narrow else {} for node, step in steps.items()}
    types |= _narrow_in_place(editor, wanted, ends)
    for node, step in steps.items():
        for place, name in enumerate(node.inputs):
            found = types.get((step.scope.home_of(name), name), FLOAT)
            dtype = wanted[step].get(place, FLOAT)
            if not name or found == dtype or node.key in _TAKE_ANY_TYPE or (node.key == "Cast" and found != FLOAT):
                continue
            if weight := editor.weight_of(step, place):
                editor.change_weight(step, place, _in_type(weight, dtype))
            else:
                editor.change_input(step, place, dtype, partial(_cast, dtype))
    for scope in main.walk():
        _declare(editor, scope, {name: dtype for (home, name), dtype in types.items() if home is scope}, ends)


def _narrow_in_place(editor: Editor, wanted: dict[Step, Mapping[int, int]], ends: Ends) -> dict[tuple[Scope, str], int]:
    """Narrow each weight that all its readers want in one narrow type, under its own name."""
    asked: dict[tuple[Scope, str], set[int]] = defaultdict(set)
    for step, own in wanted.items():
        for place, name in enumerate(step.proto.input):
            if editor.weight_of(step, place) and step.proto.op_type not in _TAKE_ANY_TYPE:
                asked[step.scope.home_of(name), name].add(own.get(place, FLOAT))
    for scope in editor.main.walk():
        for name in [value.name for value in scope.proto.output if value.name in scope.weights]:
            asked[scope, name] = {ends.get(name, FLOAT) if scope is editor.main else FLOAT}
    narrowed = {place: min(dtypes) for place, dtypes in asked.items() if len(dtypes) == 1 and FLOAT not in dtypes}
    for (scope, name), dtype in narrowed.items():
        editor.set_weight(scope, name, _in_type(scope.weights[name], dtype))
    return narrowed


def _in_type(weight: Weight, dtype: int) -> Weight:
    is_exact = dtype in (weight.stored.dtype, FLOAT)
    return weight._replace(dtype=dtype, rounded_to=None if is_exact else dtype)


def _declare(editor: Editor, scope: Scope, types: dict[str, int], ends: Ends) -> None:
    """Declare the narrow types of a graph's values. The results of a subgraph stay in float32."""
    outer_ends = ends if scope is editor.main else {}
    for value in scope.proto.output:
        found = types.pop(value.name, FLOAT)
        dtype = outer_ends.get(value.name, FLOAT)
        if found != dtype and scope is editor.main:
            change_only_the_output(editor, value.name, partial(_cast, dtype))
        elif found != dtype:
            types[value.name] = found
            value.name = _cast(dtype, Builder(editor, value.name, scope.last), value.name)
    for value in (*scope.proto.input, *scope.proto.output, *scope.proto.value_info):
        if narrow_type := outer_ends.get(value.name) or types.get(value.name):
            value.type.tensor_type.elem_type = narrow_type


def _cast(dtype: int, build: Builder, value: str) -> str:
    return build("Cast", value, to=dtype)


def change_only_the_output(editor: Editor, name: str, change: Change) -> None:
    """Change an output of the model. The nodes that read it go on reading it as it was."""
    main = editor.main
    nodes = [node for step in main.all_steps() for node in (*step.before, step.proto, *step.after)]
    maker = next((node for node in nodes if name in node.output), None)
    if maker is None:
        return
    build = Builder(editor, name, main.last)
    as_it_was = build.new_name("inside")
    for names in (maker.output, *(node.input for node in nodes)):
        if name in names:
            names[:] = [as_it_was if each == name else each for each in names]
    change(build, as_it_was)
    main.last[-1].output[0] = name
