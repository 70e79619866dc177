"""What only served the constants and nodes that a pass has replaced."""

from collections import Counter

from onnxscan.edit.editor import Editor, Scope, Step
from onnxscan.edit.protos import remove_from, with_inner_nodes


def drop_orphans(editor: Editor) -> None:
    """Drop the nodes and weights that have lost their readers. What the user's model did not read either stays."""
    for scope in reversed(list(editor.main.walk())):
        was_read = {*scope.body.outputs, *(name for node in scope.body.nodes for name in node.reads)}
        dropped = _drop_steps(scope, was_read)
        is_read = scope.reads()
        for name in [each for each in scope.body.initializers if each in was_read and each not in is_read]:
            editor.remove_stored(scope, name)
            dropped.add(name)
            if scope.outer is None and name in scope.body.inputs and editor.proto.ir_version >= 4:
                editor.note("declarations", f"The input {name} is gone. Its default value is now part of a node.")
        _undeclare(scope, dropped)


def _undeclare(scope: Scope, names: set[str]) -> None:
    remove_from(scope.proto.value_info, lambda value: value.name in names)
    if scope.outer is None:  # Old exporters list the weights as inputs too.
        remove_from(scope.proto.input, lambda value: value.name in names)


def _drop_steps(scope: Scope, was_read: set[str]) -> set[str]:
    """Drop the steps that have lost their readers, and give the names that are gone."""
    reads = Counter(value.name for value in scope.proto.output)
    reads.update(name for node in (*scope.first, *scope.last) for name in node.input)
    kept: list[Step] = []
    dropped: set[str] = set()
    for step in reversed(scope.steps):
        made = {name for node in (*step.before, step.proto, *step.after) for name in node.output if name}
        if made & was_read and not any(reads[name] for name in made):
            dropped |= made
            continue
        _drop_unread_helpers(step, reads)
        reads.update(step.reads())
        kept.append(step)
    scope.steps = kept[::-1]
    return dropped


def _drop_unread_helpers(step: Step, later_reads: Counter[str]) -> None:
    """Drop the unread nodes before a step. A pass may have worked out a size that it then did not need."""
    helpers = step.before
    step.before = []
    needed = step.reads()
    for node in reversed(helpers):
        if any(name in needed or later_reads[name] for name in node.output):
            step.before.insert(0, node)
            needed.update(name for inner in with_inner_nodes([node]) for name in inner.input)
